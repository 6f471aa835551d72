//===- SampleStream.cpp - Samples from a callback -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/SampleStream.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;

namespace {

/// Keeps samples in a file without a name, so that nothing is ever left behind.
class Spool {
public:
  Spool() = default;
  Spool(const Spool &) = delete;
  ~Spool() {
    if (file)
      file->clear_error();
  }

  size_t size() const { return entries.size(); }

  Error append(const Sample &sample) {
    std::error_code error;
    if (!file) {
      llvm::SmallString<128> path;
      error = fs::createTemporaryFile("quant-opt", "samples", descriptor, path);
      if (error)
        return fail(error);
      file.emplace(descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
      std::ignore = fs::remove(path);
    }
    Entry &entry = entries.emplace_back(Entry{file->tell()});
    for (const Tensor &tensor : sample) {
      entry.descs.push_back(tensor ? std::optional(tensor.getDesc())
                                   : std::nullopt);
      if (tensor)
        file->write(tensor.getData(), tensor.getBytes().size());
    }
    return file->has_error() ? fail(file->error()) : Error::success();
  }

  Expected<Sample> read(size_t index) const {
    Sample sample;
    uint64_t offset = entries[index].offset;
    for (const std::optional<TensorDesc> &desc : entries[index].descs) {
      sample.emplace_back();
      if (!desc)
        continue;
      QO_ASSIGN(sample.back(), Tensor::allocate(*desc));
      for (llvm::MutableArrayRef<char> rest = sample.back().getBytes();
           !rest.empty();) {
        QO_ASSIGN(size_t count,
                  fs::readNativeFileSlice(descriptor, rest, offset));
        if (count == 0)
          return fail(std::make_error_code(std::errc::io_error));
        rest = rest.drop_front(count);
        offset += count;
      }
    }
    return sample;
  }

private:
  struct Entry {
    uint64_t offset;
    std::vector<std::optional<TensorDesc>> descs;
  };

  static Error fail(std::error_code error) {
    return makeError("cannot keep the samples in a temporary file: {0}; set "
                     "TMPDIR to a folder with room",
                     error.message());
  }

  int descriptor = -1;
  std::optional<llvm::raw_fd_ostream> file;
  std::vector<Entry> entries;
};

class SampleStream final : public SampleSource {
public:
  SampleStream(SampleCallbacks callbacks, ArrayRef<InputSpec> inputs)
      : callbacks(std::move(callbacks)), inputs(inputs) {}

  size_t size() const override { return count; }
  std::string getName(size_t index) const override {
    return "sample " + std::to_string(index);
  }

  void announce(size_t most, Rereads rereads) override {
    limit = most;
    // A second run through a loader may well be shuffled.
    if (position == 0)
      spools = rereads == Rereads::SameOrder ||
               (rereads == Rereads::AnyOrder && !callbacks.rewind);
  }

  size_t getNumRereadable() const override {
    return spools || callbacks.rewind ? count : head.size();
  }

  Loader fetch(size_t index) override {
    Expected<std::optional<Sample>> sample = read(index);
    if (!sample)
      return [message = toString(sample.takeError())]() -> Expected<Sample> {
        return llvm::createStringError(message);
      };
    if (!*sample)
      return nullptr;
    return
        [loaded = std::move(**sample)]() -> Expected<Sample> { return loaded; };
  }

private:
  Expected<std::optional<Sample>> read(size_t index) {
    if (index >= count)
      return std::nullopt;
    if (index < head.size() && (!callbacks.rewind || count == kUnknownSize))
      return head[index];
    if (index < spool.size())
      return spool.read(index);
    if (index < position) {
      if (!callbacks.rewind)
        return makeError("the samples can be read only once; give ones that "
                         "can be read again");
      QO_TRY(callbacks.rewind());
      position = 0;
    }
    std::optional<Sample> sample;
    do {
      QO_ASSIGN(sample, readNext());
    } while (sample && position <= index);
    return sample;
  }

  Expected<std::optional<Sample>> readNext() {
    std::optional<std::vector<NamedTensor>> arrays;
    if (position < limit) {
      QO_ASSIGN(arrays, callbacks.next());
    }
    if (!arrays && position == 0)
      return makeError("there are no samples");
    if (!arrays && count != kUnknownSize)
      return makeError("there were {0} samples, but {1} the second time", count,
                       position);
    if (!arrays) {
      count = position;
      return std::nullopt;
    }
    QO_ASSIGN(Sample sample,
              inContext(getName(position), bindSample(*arrays, inputs)));
    if (spools)
      QO_TRY(spool.append(sample));
    if (position++ == head.size())
      keep(sample);
    return sample;
  }

  void keep(const Sample &sample) {
    constexpr size_t kMaxSamples = 32;
    constexpr size_t kMaxBytes = 32 << 20;
    for (const Tensor &tensor : sample)
      headBytes += tensor.getBytes().size();
    if (head.empty() || (head.size() < kMaxSamples && headBytes <= kMaxBytes))
      head.push_back(sample);
  }

  SampleCallbacks callbacks;
  std::vector<InputSpec> inputs;
  size_t limit = SIZE_MAX;
  size_t count = kUnknownSize;
  /// The index of the sample that the callback gives next.
  size_t position = 0;
  std::vector<Sample> head;
  size_t headBytes = 0;
  bool spools = false;
  Spool spool;
};

} // namespace

SampleProvider quantopt::streamSamples(SampleCallbacks callbacks) {
  return [callbacks = std::move(callbacks)](
             ArrayRef<InputSpec> inputs) -> Expected<SampleSourcePtr> {
    return std::make_shared<SampleStream>(callbacks, inputs);
  };
}

Error quantopt::countSamples(SampleSource &samples) {
  for (size_t index = 0; samples.size() == SampleSource::kUnknownSize;
       ++index) {
    SampleSource::Loader load = samples.fetch(index);
    if (!load)
      break;
    QO_TRY(load().takeError());
  }
  return Error::success();
}
