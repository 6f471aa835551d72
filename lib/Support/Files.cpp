//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;

Expected<std::unique_ptr<llvm::MemoryBuffer>>
quantopt::readFile(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return makeError("cannot read '{0}': {1}", path,
                     buffer.getError().message());
  return std::move(*buffer);
}

static Error cannotWrite(StringRef path, const std::string &reason) {
  return makeError("cannot write '{0}': {1}", path, reason);
}

static Error
writeAndFlush(llvm::raw_fd_ostream &stream, StringRef path,
              llvm::function_ref<Error(llvm::raw_ostream &)> write) {
  Error error = write(stream);
  stream.flush();
  // A stream that is destroyed with an error pending aborts the process.
  std::error_code streamError = stream.error();
  stream.clear_error();
  if (error || !streamError)
    return error;
  return cannotWrite(path, streamError.message());
}

Error quantopt::writeFile(
    StringRef path, llvm::function_ref<Error(llvm::raw_ostream &)> write) {
  if (fs::is_directory(path))
    return cannotWrite(path, "it is a folder");

  // Devices and pipes must not be replaced.
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    std::error_code error;
    llvm::raw_fd_ostream stream(path, error);
    if (error)
      return cannotWrite(path, error.message());
    return writeAndFlush(stream, path, write);
  }

  // Replace the file that a link names, not the link.
  llvm::SmallString<256> target;
  if (fs::real_path(path, target))
    target = path;
  auto temporary = fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!temporary)
    return cannotWrite(path, toString(temporary.takeError()));
  llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
  if (Error error = writeAndFlush(stream, path, write)) {
    consumeError(temporary->discard());
    return error;
  }
  if (Error error = temporary->keep(target))
    return cannotWrite(path, toString(std::move(error)));
  return Error::success();
}

Error quantopt::writeText(StringRef path, StringRef text) {
  return writeFile(path, [&](llvm::raw_ostream &os) {
    os << text;
    return Error::success();
  });
}

bool quantopt::hasExtension(StringRef path, StringRef extension) {
  return path.ends_with_insensitive(extension);
}

std::string quantopt::resolveBeside(StringRef file, StringRef path) {
  llvm::SmallString<256> result;
  if (llvm::sys::path::is_relative(path))
    result = llvm::sys::path::parent_path(file);
  llvm::sys::path::append(result, path);
  // Without a working directory the relative path is the best there is.
  std::ignore = fs::make_absolute(result);
  llvm::sys::path::remove_dots(result);
  return result.str().str();
}

Expected<std::vector<std::string>> quantopt::listFolder(StringRef folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error))
    if (!llvm::sys::path::filename(it->path()).starts_with("."))
      paths.push_back(it->path());
  if (error)
    return makeError("cannot list '{0}': {1}", folder, error.message());
  llvm::sort(paths);
  return paths;
}

Expected<std::vector<TextLine>> quantopt::readLines(StringRef path) {
  QO_ASSIGN(auto buffer, readFile(path));
  StringRef text = buffer->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  if (text.contains('\0'))
    return makeError("'{0}' is not a text file; save it as UTF-8", path);
  std::vector<TextLine> lines;
  size_t number = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    ++number;
    line = line.trim();
    if (!line.empty() && !line.starts_with("#"))
      lines.push_back({number, line.str()});
  }
  return lines;
}
