//===- OutputSet.cpp - Files that are written together --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/OutputSet.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Job.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#ifdef __linux__
#include <fcntl.h>
#include <unistd.h>
#endif

using namespace quantopt;
namespace fs = llvm::sys::fs;
using llvm::sys::Process;

#ifdef __linux__
static constexpr const char *kDescriptors = "/proc/self/fd/";

/// Returns the descriptor of a new file without a name, or else -1.
static int openUnnamed(const std::string &folder, fs::perms mode) {
  return fs::exists(kDescriptors)
             ? open(folder.c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, mode)
             : -1;
}

static std::error_code giveName(int descriptor, const std::string &name) {
  std::string self = kDescriptors + std::to_string(descriptor);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(),
                AT_SYMLINK_FOLLOW) == 0
             ? std::error_code()
             : llvm::errnoAsErrorCode();
}
#else
static int openUnnamed(const std::string &, fs::perms) { return -1; }

static std::error_code giveName(int, const std::string &) {
  llvm_unreachable("each file has a name from the start");
}
#endif

/// A file that is to take the place of another. Where the file system allows,
/// it has no name until it is complete, so that not even a kill leaves it
/// behind. LLVM's `TempFile` would also take over the host's signals.
class OutputSet::Replacement {
public:
  /// The file waits in `folder`, and `path` names it in messages.
  Replacement(StringRef path, StringRef place, StringRef folder)
      : path(path), place(place), folder(folder) {}
  Replacement(const Replacement &) = delete;
  ~Replacement() {
    if (descriptor >= 0)
      std::ignore = Process::SafelyCloseFileDescriptor(descriptor);
    if (!name.empty())
      std::ignore = fs::remove(name);
  }

  /// The file gets no permission outside `allowed`.
  std::error_code open(fs::perms allowed) {
    fs::file_status earlier;
    bool replaces = !fs::status(place, earlier, /*follow=*/false) &&
                    fs::is_regular_file(earlier);
    fs::perms mode = allowed & (replaces ? earlier.permissions()
                                         : fs::all_read | fs::all_write);
    descriptor = openUnnamed(folder, mode);
    if (descriptor < 0)
      if (std::error_code error = takeName([&](const std::string &free) {
            return fs::openFileForWrite(free, descriptor, fs::CD_CreateNew,
                                        fs::OF_None, mode);
          }))
        return error;
    // The umask is for new files only.
    if (replaces)
      std::ignore = fs::setPermissions(descriptor, mode);
    return {};
  }

  int getDescriptor() const { return descriptor; }

  /// Closes the file under a temporary name. This is the last step that needs
  /// room on the disk.
  std::error_code seal() {
    if (descriptor < 0)
      return {};
    if (name.empty())
      if (std::error_code error =
              takeName(std::bind_front(giveName, descriptor)))
        return error;
    // A network file system may report a full disk only now.
    return Process::SafelyCloseFileDescriptor(std::exchange(descriptor, -1));
  }

  std::error_code commit() {
    std::error_code error = fs::rename(name, place);
    if (!error)
      name.clear();
    return error;
  }

  const std::string path, place;

private:
  /// Calls `create` on temporary names until one is free. `create` must fail if
  /// its path is taken.
  std::error_code
  takeName(llvm::function_ref<std::error_code(const std::string &)> create) {
    static std::atomic<unsigned> attempt = 0;
    while (true) {
      std::string free = llvm::formatv("{0}/.quant-opt.{1}.{2}.tmp", folder,
                                       Process::getProcessId(), attempt++);
      std::error_code error = create(free);
      if (!error)
        name = free;
      if (error != std::errc::file_exists)
        return error;
    }
  }

  std::string folder, name;
  int descriptor = -1;
};

static Error checkWritten(StringRef path, std::error_code error) {
  if (!error)
    return Error::success();
  return makeError("cannot write '{0}': {1}", path, error.message());
}

static Error fillAndFlush(llvm::raw_fd_ostream &stream, StringRef path,
                          FileFiller fill) {
  Error error = fill(stream);
  stream.flush();
  // A stream that is destroyed with an error pending aborts the process.
  std::error_code streamError = stream.error();
  stream.clear_error();
  return error ? std::move(error) : checkWritten(path, streamError);
}

static fs::file_type getOwnType(StringRef path) {
  return fs::get_file_type(path, /*Follow=*/false);
}

OutputSet::OutputSet(StringRef folder)
    : folder(folder), folderPlace(folder.empty() ? "" : findPlace(folder)) {}

OutputSet::~OutputSet() = default;

std::string OutputSet::locate(StringRef path) const {
  if (!folder.empty())
    return folderPlace + "/" + path.drop_front(folder.size()).ltrim('/').str();
  if (isSpecialFile(path))
    return "";
  return findPlace(path);
}

Error OutputSet::claim(StringRef path, StringRef kind, StringRef writer) const {
  if (folder.empty())
    return claimOutput(path, kind, writer);
  std::string place = locate(path);
  if (getOwnType(place) == fs::file_type::directory_file)
    return makeError("cannot write '{0}': it is a folder", path);
  const std::shared_ptr<FileLedger> &ledger = getCurrentJob().files;
  return ledger ? ledger->claim(place, path, {kind.str(), writer.str()})
                : Error::success();
}

Error OutputSet::write(StringRef path, FileFiller fill, StringRef pattern) {
  QO_TRY(claim(path, /*kind=*/"", "the command"));
  std::string place = locate(path);
  if (place.empty()) {
    std::error_code error;
    llvm::raw_fd_ostream stream(path, error);
    QO_TRY(checkWritten(path, error));
    return fillAndFlush(stream, path, fill);
  }

  auto file = std::make_unique<Replacement>(
      path, place, folder.empty() ? resolveBeside(place, ".") : folderPlace);
  llvm::ErrorOr<fs::perms> allowed = fs::getPermissions(pattern);
  QO_TRY(checkWritten(
      path, file->open(allowed ? *allowed | fs::owner_write : fs::all_perms)));
  llvm::raw_fd_ostream stream(file->getDescriptor(), /*shouldClose=*/false);
  QO_TRY(fillAndFlush(stream, path, fill));
  // A process may hold only so many files open.
  constexpr size_t kMaxOpen = 100;
  if (files.size() >= kMaxOpen)
    QO_TRY(checkWritten(path, file->seal()));
  files.push_back(std::move(file));
  return Error::success();
}

Error OutputSet::makeFolders() {
  std::vector<std::string> made;
  llvm::scope_exit undo([&] {
    for (const std::string &path : llvm::reverse(made))
      std::ignore = fs::remove(path);
  });
  for (const auto &file : files) {
    StringRef place = file->place;
    for (size_t end = place.find('/', folderPlace.size() + 1);
         end != StringRef::npos; end = place.find('/', end + 1)) {
      StringRef parent = place.take_front(end);
      if (getOwnType(parent) == fs::file_type::directory_file)
        continue;
      if (getOwnType(parent) == fs::file_type::symlink_file)
        QO_TRY(checkWritten(file->path, fs::remove(parent)));
      QO_TRY(checkWritten(
          file->path,
          fs::create_directory(parent, /*IgnoreExisting=*/false, fs::all_all)));
      made.push_back(parent.str());
    }
  }
  undo.release();
  return Error::success();
}

Error OutputSet::commit() {
  for (const auto &file : files)
    QO_TRY(checkWritten(file->path, file->seal()));
  if (!folder.empty())
    QO_TRY(makeFolders());
  for (const auto &file : files)
    QO_TRY(checkWritten(file->path, file->commit()));
  files.clear();
  return Error::success();
}

Error quantopt::writeFile(StringRef path, FileFiller fill) {
  OutputSet files;
  QO_TRY(files.write(path, fill));
  return files.commit();
}

Error quantopt::writeText(StringRef path, StringRef text) {
  return writeFile(path, [&](llvm::raw_ostream &os) {
    os << text;
    return Error::success();
  });
}
