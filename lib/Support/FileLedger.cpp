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

/// The same for all ways to spell a file, even one that does not exist yet.
static std::string identify(StringRef path) {
  llvm::SmallString<256> real;
  if (!fs::real_path(path, real))
    return real.str().str();
  if (fs::real_path(resolveBeside(path, "."), real))
    return path.str();
  llvm::sys::path::append(real, llvm::sys::path::filename(path));
  return real.str().str();
}

Error FileLedger::claim(StringRef path, StringRef kind, StringRef writer) {
  // Nothing replaces a stream, a device or a folder.
  if (path.empty() || path == "-" ||
      (fs::exists(path) && !fs::is_regular_file(path)))
    return Error::success();
  std::scoped_lock lock(mutex);
  SmallVector<Claim, 1> &earlier = claims[identify(path)];
  Claim next{kind.str(), writer.str()};
  for (const Claim &other : earlier) {
    const Claim &output = writer.empty() ? other : next;
    const Claim &victim = writer.empty() ? next : other;
    bool areRivals = !victim.writer.empty() && victim.writer != output.writer;
    if (!output.writer.empty() && (victim.kind != output.kind || areRivals))
      return makeError(
          "{0} would write {1} over {2}{3} in '{4}'; name another file",
          output.writer, output.kind, victim.kind,
          areRivals ? " of " + victim.writer : "", path);
  }
  if (earlier.empty() || earlier.back().kind != kind ||
      earlier.back().writer != writer)
    earlier.push_back(std::move(next));
  return Error::success();
}

Error quantopt::claimFile(StringRef path, StringRef kind, StringRef writer) {
  const std::shared_ptr<FileLedger> &files = getCurrentJob().files;
  return files ? files->claim(path, kind, writer) : Error::success();
}
