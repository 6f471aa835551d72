//===- FileLedger.cpp - What each file is used for ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;
using Claim = FileLedger::Claim;

std::string quantopt::findPlace(StringRef path) {
  llvm::SmallString<256> real;
  if (!fs::real_path(path, real))
    return real.str().str();
  if (fs::real_path(resolveBeside(path, "."), real))
    return resolveBeside("", path);
  llvm::sys::path::append(real, llvm::sys::path::filename(path));
  return real.str().str();
}

bool quantopt::isSpecialFile(StringRef path) {
  return path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
}

/// An output may replace an input of its own kind, and nothing else.
static Error checkClash(const Claim &output, const Claim &victim,
                        StringRef path) {
  bool areRivals = !victim.writer.empty() && victim.writer != output.writer;
  if (output.writer.empty() ||
      (!victim.kind.empty() && victim.kind == output.kind && !areRivals))
    return Error::success();
  return makeError(
      "{0} would write {1} over {2}{3} in '{4}'; name another file",
      output.writer, output.kind.empty() ? "a file" : output.kind,
      victim.kind.empty() ? "an input" : victim.kind,
      areRivals ? " of " + victim.writer : "", path);
}

Error FileLedger::claim(StringRef place, StringRef path, Claim next) {
  std::scoped_lock lock(mutex);
  std::vector<Claim> &earlier = claims[place];
  bool isInput = next.writer.empty();
  auto isAlike = [&](const Claim &other) {
    return other.writer.empty() == isInput;
  };
  if (next.kind.empty() ? llvm::any_of(earlier, isAlike)
                        : llvm::is_contained(earlier, next))
    return Error::success();
  if (isInput)
    llvm::erase(earlier, Claim());
  for (const Claim &other : earlier)
    QO_TRY(isInput ? checkClash(other, next, path)
                   : checkClash(next, other, path));
  earlier.push_back(std::move(next));
  return Error::success();
}

std::vector<Claim> FileLedger::getClaims(StringRef place) {
  std::scoped_lock lock(mutex);
  return claims.lookup(place);
}

std::string FileLedger::findWriter(StringRef except) {
  std::scoped_lock lock(mutex);
  std::string found;
  for (const auto &entry : claims)
    for (const Claim &claim : entry.second)
      if (claim.writer != except)
        found = std::max(found, claim.writer);
  return found;
}

Error quantopt::claimFile(StringRef path, StringRef kind, StringRef writer) {
  const std::shared_ptr<FileLedger> &files = getCurrentJob().files;
  if (!files || path.empty() || isSpecialFile(path))
    return Error::success();
  return files->claim(findPlace(path), path, {kind.str(), writer.str()});
}

Error quantopt::claimInput(StringRef path, StringRef kind, StringRef key) {
  if (path.empty() || path == "-")
    return Error::success();
  if (std::error_code error = fs::access(path, fs::AccessMode::Exist)) {
    const std::shared_ptr<FileLedger> &files = getCurrentJob().files;
    if (!files ||
        llvm::all_of(files->getClaims(findPlace(path)),
                     [](const Claim &claim) { return claim.writer.empty(); }))
      return makeError("cannot read '{0}': {1}; correct {2}", path,
                       error.message(), key);
  }
  return claimFile(path, kind);
}

Error quantopt::claimOutput(StringRef path, StringRef kind, StringRef writer) {
  if (fs::is_directory(path))
    return makeError("cannot write '{0}': it is a folder; give {1} a file",
                     path, writer);
  if (path.empty() || isSpecialFile(path))
    return Error::success();
  std::string folder = resolveBeside(findPlace(path), ".") + "/";
  if (std::error_code error = fs::access(folder, fs::AccessMode::Write))
    return makeError("cannot write '{0}': {1}; make its folder, or give {2} "
                     "another path",
                     path, error.message(), writer);
  return claimFile(path, kind, writer);
}
