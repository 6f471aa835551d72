//===- RuntimeLibraries.cpp - Finds a runtime's library -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Loading a library runs its code, so only the folders that the user or the
// system has set up are searched. No bare name is left to the loader, which
// takes an empty entry of its search path for the working folder.

#include "RuntimeLibraries.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;
using Paths = std::vector<std::string>;

static bool isTrusted(StringRef folder) {
  return path::is_absolute(folder) && !fs::equivalent(folder, ".");
}

/// Returns the absolute folders that an environment variable lists.
static Paths readFolders(StringRef variable) {
  std::string value = llvm::sys::Process::GetEnv(variable).value_or("");
  Paths folders;
  for (StringRef folder : llvm::split(value, llvm::sys::EnvPathSeparator))
    if (path::is_absolute(folder))
      folders.push_back(folder.rtrim('/').str());
  return folders;
}

/// Lists the entries of `folder` whose names begin with `start`, with the
/// highest version first.
static Paths listNewestFirst(const std::string &folder, StringRef start) {
  Paths found = llvm::expectedToOptional(listFolder(folder)).value_or(Paths());
  std::erase_if(found, [&](StringRef entry) {
    return !path::filename(entry).starts_with(start);
  });
  std::ranges::reverse(found);
  return found;
}

/// Lists the folders that hold `bin` and `lib` of the user's Python.
static Paths listPythonPrefixes() {
  Paths prefixes = readFolders("VIRTUAL_ENV");
  llvm::append_range(prefixes, readFolders("CONDA_PREFIX"));
  // The link to Python is not followed, since it leads out of a virtual
  // environment.
  for (StringRef folder : readFolders("PATH")) {
    if (!fs::can_execute(folder + "/python3") &&
        !fs::can_execute(folder + "/python"))
      continue;
    prefixes.push_back(path::parent_path(folder).str());
    if (fs::exists(prefixes.back() + "/pyvenv.cfg"))
      return prefixes;
    break;
  }
  // Outside a virtual environment, pip installs into these two prefixes.
  for (const std::string &home : readFolders("HOME"))
    prefixes.push_back(home + "/.local");
  prefixes.emplace_back("/usr/local");
  return prefixes;
}

static Paths listPackageFolders(const Paths &prefixes) {
  Paths folders = readFolders("PYTHONPATH");
  for (const std::string &prefix : prefixes)
    for (const std::string &python : listNewestFirst(prefix + "/lib", "python"))
      llvm::append_values(folders, python + "/site-packages",
                          python + "/dist-packages");
  return folders;
}

static Paths listSystemFolders() {
  Paths files = listNewestFirst("/etc/ld.so.conf.d", "");
  files.emplace_back("/etc/ld.so.conf");
  Paths folders;
  for (const std::string &name : llvm::reverse(files))
    if (auto file = llvm::MemoryBuffer::getFile(name))
      for (StringRef line : llvm::split((*file)->getBuffer(), '\n'))
        folders.push_back(line.split('#').first.trim().str());
  llvm::append_values(folders, "/usr/local/lib", "/usr/lib64", "/usr/lib");
  return folders;
}

/// Lists the folders that may hold the library. The folders that the user has
/// chosen come before those of the system.
static Paths listLibraryFolders() {
  Paths folders = readFolders("LD_LIBRARY_PATH");
  Paths prefixes = listPythonPrefixes();
  for (const std::string &packages : listPackageFolders(prefixes))
    if (isTrusted(packages))
      folders.push_back(packages + "/onnxruntime/capi");
  for (const std::string &prefix : prefixes)
    folders.push_back(prefix + "/lib");
  llvm::append_range(folders, listSystemFolders());
  std::erase_if(folders, std::not_fn(isTrusted));
  return folders;
}

Expected<InstalledRuntime> quantopt::findRuntimeLibrary(StringRef name,
                                                        StringRef library) {
  if (auto *findPackage = getCurrentJob().findPackage; name != "onnxruntime")
    return findPackage ? findPackage(name)
                       : makeError("only the wheel's commands and the Python "
                                   "module can run {0}",
                                   name);
  if (!library.empty())
    return loadOnnxRuntime(resolveBeside("", library));
  std::string firstFault;
  for (const std::string &folder : listLibraryFolders()) {
    for (const std::string &file :
         listNewestFirst(folder, "libonnxruntime.so")) {
      Expected<InstalledRuntime> runtime = loadOnnxRuntime(file);
      if (runtime)
        return runtime;
      std::string fault = toString(runtime.takeError());
      if (firstFault.empty())
        firstFault = fault;
    }
  }
  return llvm::createStringError(
      firstFault.empty() ? "ONNX Runtime's library is neither in the Python "
                           "environment nor on the loader's path"
                         : firstFault);
}
