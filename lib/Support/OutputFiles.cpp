//===- OutputFiles.cpp - Replaces files whole, or not at all --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <unistd.h>

using namespace quantopt;
namespace fs = llvm::sys::fs;

namespace {
/// A file that is to take the place of another. Where the file system allows,
/// it has no name until it is complete, so that not even a kill leaves it
/// behind. LLVM's `TempFile` would also take over the host's signals.
class Replacement {
public:
  explicit Replacement(StringRef target) : target(target) {}
  Replacement(const Replacement &) = delete;
  ~Replacement() {
    if (descriptor >= 0)
      close(descriptor);
    if (!name.empty())
      unlink(name.c_str());
  }

  std::error_code open() {
    constexpr int kFlags = O_WRONLY | O_CLOEXEC;
    if (fs::exists(kDescriptors))
      descriptor =
          ::open(resolveBeside(target, ".").c_str(), kFlags | O_TMPFILE, 0666);
    if (descriptor >= 0)
      return {};
    return takeName([&](const char *path) {
      return descriptor = ::open(path, kFlags | O_CREAT | O_EXCL, 0666);
    });
  }

  int getDescriptor() const { return descriptor; }

  std::error_code commit() {
    if (llvm::ErrorOr<fs::perms> earlier = fs::getPermissions(target))
      std::ignore = fs::setPermissions(descriptor, *earlier);
    std::string self = kDescriptors + std::to_string(descriptor);
    if (name.empty())
      if (std::error_code error = takeName([&](const char *path) {
            return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path,
                          AT_SYMLINK_FOLLOW);
          }))
        return error;
    // A network file system may report a full disk only now.
    if (close(std::exchange(descriptor, -1)) != 0 ||
        rename(name.c_str(), target.c_str()) != 0)
      return llvm::errnoAsErrorCode();
    name.clear();
    return {};
  }

private:
  static constexpr const char *kDescriptors = "/proc/self/fd/";

  /// `create` is a system call that fails if the path is taken.
  std::error_code takeName(llvm::function_ref<int(const char *path)> create) {
    for (unsigned attempt = 0;; ++attempt) {
      std::string path = resolveBeside(
          target,
          llvm::formatv(".quant-opt.{0}.{1}.tmp", getpid(), attempt).str());
      if (create(path.c_str()) >= 0) {
        name = path;
        return {};
      }
      if (errno != EEXIST)
        return llvm::errnoAsErrorCode();
    }
  }

  std::string target;
  std::string name;
  int descriptor = -1;
};
} // namespace

static Error checkWritten(StringRef path, std::error_code error) {
  if (!error)
    return Error::success();
  return makeError("cannot write '{0}': {1}", path, error.message());
}

static Error
writeAndFlush(llvm::raw_fd_ostream &stream, StringRef path,
              llvm::function_ref<Error(llvm::raw_ostream &)> write) {
  Error error = write(stream);
  stream.flush();
  // A stream that is destroyed with an error pending aborts the process.
  std::error_code streamError = stream.error();
  stream.clear_error();
  return error ? std::move(error) : checkWritten(path, streamError);
}

Error quantopt::writeFile(
    StringRef path, llvm::function_ref<Error(llvm::raw_ostream &)> write) {
  if (fs::is_directory(path))
    return makeError("cannot write '{0}': it is a folder", path);

  // Devices and pipes must not be replaced.
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    std::error_code error;
    llvm::raw_fd_ostream stream(path, error);
    QO_TRY(checkWritten(path, error));
    return writeAndFlush(stream, path, write);
  }

  // Replace the file that a link names, not the link.
  llvm::SmallString<256> target;
  if (fs::real_path(path, target))
    target = path;
  Replacement file(target);
  QO_TRY(checkWritten(path, file.open()));
  llvm::raw_fd_ostream stream(file.getDescriptor(), /*shouldClose=*/false);
  QO_TRY(writeAndFlush(stream, path, write));
  return checkWritten(path, file.commit());
}

Error quantopt::writeText(StringRef path, StringRef text) {
  return writeFile(path, [&](llvm::raw_ostream &os) {
    os << text;
    return Error::success();
  });
}
