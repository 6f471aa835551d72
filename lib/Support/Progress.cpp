//===- Progress.cpp - Telling users how far a job is ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Progress.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"

using namespace quantopt;

ProgressCallback quantopt::makeProgressBar(llvm::raw_ostream &os) {
  return [&os](llvm::StringRef activity, size_t done, size_t total) {
    constexpr size_t kWidth = 30;
    constexpr size_t kMaxRedraws = 200;
    if (done >= total) {
      os << "\r\033[K";
    } else if (total == SIZE_MAX) {
      os << '\r' << activity << ' ' << done;
    } else if (done % (total / kMaxRedraws + 1) == 0) {
      std::string bar(done * kWidth / total, '#');
      bar.resize(kWidth, '.');
      os << llvm::formatv("\r{0} [{1}] {2}/{3}", activity, bar, done, total)
                .str();
    }
    os.flush();
  };
}

ProgressCallback quantopt::makeTerminalProgressBar() {
  if (!llvm::errs().is_displayed())
    return nullptr;
  return makeProgressBar(llvm::errs());
}
