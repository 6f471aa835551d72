//===- ArrayFile.cpp - Plain and zipped files of arrays -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/ArrayFile.h"

#include "quantopt/Support/Files.h"
#include "quantopt/Support/Limits.h"
#include "llvm/Support/FileSystem.h"

#include <deque>
#include <zip.h>

using namespace quantopt;
namespace fs = llvm::sys::fs;

namespace {

/// Reads rather than maps, as mapped pages would add up to the file's size.
class FileStream final : public ArrayReader::Stream {
public:
  FileStream(fs::file_t file, uint64_t size) : file(file), size(size) {}
  FileStream(const FileStream &) = delete;
  ~FileStream() override { std::ignore = fs::closeFile(file); }

  uint64_t getSize() const override { return size; }

  Error read(uint64_t offset, llvm::MutableArrayRef<char> into) override {
    while (!into.empty()) {
      QO_ASSIGN(size_t count, fs::readNativeFileSlice(file, into, offset));
      if (count == 0)
        return makeError("the file ends early");
      into = into.drop_front(count);
      offset += count;
    }
    return Error::success();
  }

private:
  fs::file_t file;
  uint64_t size;
};

/// A member of a zip archive. To seek backwards, it is inflated from its start.
class ZipStream final : public ArrayReader::Stream {
public:
  ZipStream(std::shared_ptr<zip_t> archive, uint64_t index, uint64_t size)
      : archive(std::move(archive)), index(index), size(size) {}

  uint64_t getSize() const override { return size; }

  Error read(uint64_t offset, llvm::MutableArrayRef<char> into) override {
    if (!member || offset < position) {
      member.reset(zip_fopen_index(archive.get(), index, 0));
      position = 0;
      if (!member)
        return makeError("{0}", zip_strerror(archive.get()));
    }
    while (position < offset) {
      char skipped[1 << 14];
      QO_TRY(readNext({skipped, std::min(sizeof(skipped), offset - position)}));
    }
    QO_TRY(readNext(into));
    // libzip compares the checksum only when a read passes the end.
    char beyond = 0;
    if (position == size && zip_fread(member.get(), &beyond, 1) < 0)
      return damaged();
    return Error::success();
  }

private:
  Error readNext(llvm::MutableArrayRef<char> into) {
    if (zip_fread(member.get(), into.data(), into.size()) !=
        static_cast<zip_int64_t>(into.size()))
      return damaged();
    position += into.size();
    return Error::success();
  }

  Error damaged() {
    return makeError("the archive is damaged ({0})",
                     zip_file_strerror(member.get()));
  }

  std::shared_ptr<zip_t> archive;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> member{nullptr,
                                                            zip_fclose};
  uint64_t index;
  uint64_t size;
  uint64_t position = 0;
};

} // namespace

static Error makeZipError(StringRef path, int code) {
  zip_error_t details;
  zip_error_init_with_code(&details, code);
  Error error =
      makeError("cannot read '{0}' as a .npz archive: {1}; save it again", path,
                zip_error_strerror(&details));
  zip_error_fini(&details);
  return error;
}

static Expected<std::vector<ArrayReader>> openNpz(StringRef path,
                                                  uint64_t fileSize) {
  int code = 0;
  zip_t *opened = zip_open(path.str().c_str(), ZIP_RDONLY, &code);
  if (!opened)
    return makeZipError(path, code);
  std::shared_ptr<zip_t> archive(opened, zip_discard);

  std::vector<ArrayReader> readers;
  for (zip_int64_t i = 0, e = zip_get_num_entries(opened, 0); i < e; ++i) {
    zip_stat_t status;
    if (zip_stat_index(opened, i, 0, &status) != 0)
      return makeError("{0}: {1}", path, zip_strerror(opened));
    StringRef name = status.name;
    // macOS adds a hidden twin to each file that it packs.
    if (!name.consume_back(".npy") || name.starts_with("__MACOSX/"))
      continue;
    std::string place = (path + ", array '" + name + "'").str();
    // Arrays are read a few rows at a time, so real data may be of any size.
    constexpr uint64_t kPlausibleRatio = 100;
    if (status.size / kPlausibleRatio >
        std::min<uint64_t>(status.comp_size, fileSize))
      QO_TRY(
          inContext(place, checkLimit(Limit::DecompressedSize,
                                      static_cast<int64_t>(std::min<uint64_t>(
                                          status.size, INT64_MAX)))));
    QO_ASSIGN(
        readers.emplace_back(),
        ArrayReader::open(std::make_unique<ZipStream>(archive, i, status.size),
                          name.str(), place));
  }
  if (readers.empty())
    return makeError("'{0}' holds no arrays; write it with numpy.savez", path);
  return readers;
}

Expected<std::vector<ArrayReader>> quantopt::openArrays(StringRef path) {
  std::string place = ("cannot read '" + path + "'").str();
  uint64_t size = 0;
  if (std::error_code error = fs::file_size(path, size))
    return makeError("{0}: {1}", place, error.message());
  QO_ASSIGN(fs::file_t file, inContext(place, fs::openNativeFileForRead(path)));
  auto stream = std::make_unique<FileStream>(file, size);

  char magic[2] = {};
  if (size >= sizeof(magic))
    QO_TRY(inContext(place, stream->read(0, magic)));
  if (StringRef(magic, sizeof(magic)) == "PK")
    return openNpz(path, size);
  QO_ASSIGN(ArrayReader reader,
            ArrayReader::open(std::move(stream), "", path.str()));
  return std::vector<ArrayReader>{std::move(reader)};
}

Expected<std::vector<NamedTensor>> quantopt::readArrays(StringRef path) {
  QO_ASSIGN(std::vector<ArrayReader> readers, openArrays(path));
  std::vector<NamedTensor> arrays;
  for (ArrayReader &reader : readers) {
    QO_ASSIGN(Tensor tensor, reader.readAll());
    arrays.push_back({reader.getName(), std::move(tensor)});
  }
  return arrays;
}

using ZipSource = std::unique_ptr<zip_source_t, void (*)(zip_source_t *)>;

/// Packs the arrays into `packed`, which is in memory.
static Error packNpz(ArrayRef<NamedTensor> arrays, zip_source_t *packed) {
  std::unique_ptr<zip_t, void (*)(zip_t *)> archive(
      zip_open_from_source(packed, ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive)
    return makeError("out of memory");
  zip_source_keep(packed);

  // These buffers must stay alive, since libzip reads them only in `zip_close`.
  std::deque<std::pair<std::string, Tensor>> members;
  for (const auto &[name, tensor] : arrays) {
    Tensor stored = toNumPyForm(tensor);
    auto &[header, plain] =
        members.emplace_back(encodeNpyHeader(stored.getDesc()), stored);
    zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<uint8_t *>(header.data()), header.size()},
        {plain.getData<uint8_t>(), plain.getBytes().size()}};
    zip_source_t *source =
        zip_source_buffer_fragment(archive.get(), parts, 2, 0);
    zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(),
                                     source, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(source);
      return makeError("array '{0}': {1}", name, zip_strerror(archive.get()));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    // A fixed date makes equal arrays give equal files.
    constexpr uint16_t kFirstDosDate = (1 << 5) | 1;
    zip_file_set_dostime(archive.get(), index, 0, kFirstDosDate, 0);
  }
  if (zip_close(archive.get()) != 0)
    return makeError("{0}", zip_strerror(archive.get()));
  std::ignore = archive.release();
  return Error::success();
}

Error quantopt::writeNpz(StringRef path, ArrayRef<NamedTensor> arrays) {
  ZipSource packed(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                   zip_source_free);
  QO_TRY(
      inContext("cannot write '" + path + "'", packNpz(arrays, packed.get())));
  if (zip_source_open(packed.get()) != 0)
    return makeError("cannot write '{0}': there are no arrays", path);
  return writeFile(path, [&](llvm::raw_ostream &os) {
    char chunk[1 << 16];
    for (zip_int64_t size = 0;
         (size = zip_source_read(packed.get(), chunk, sizeof(chunk))) > 0;)
      os.write(chunk, size);
    return Error::success();
  });
}
