//===- Progress.cpp - Telling users how far a job is ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Progress.h"

#include "quantopt/Support/Quoting.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>

using namespace quantopt;

ProgressCallback quantopt::makeProgressBar(llvm::raw_ostream &os) {
  using Clock = std::chrono::steady_clock;
  return [&os, start = std::make_shared<std::optional<Clock::time_point>>()](
             llvm::StringRef activity, size_t done, size_t total) {
    if (done == 0 || !*start)
      *start = Clock::now();
    double seconds =
        std::chrono::duration<double>(Clock::now() - **start).count();
    constexpr size_t kWidth = 30;
    constexpr size_t kMaxRedraws = 200;
    if (done >= total) {
      os << "\r\033[K";
      start->reset();
    } else if (total == SIZE_MAX) {
      os << '\r' << escapeName(activity) << ' ' << done;
    } else if (done % (total / kMaxRedraws + 1) == 0) {
      std::string bar(done * kWidth / total, '#');
      bar.resize(kWidth, '.');
      os << llvm::formatv("\r{0} [{1}] {2}/{3}", escapeName(activity), bar,
                          done, total)
                .str();
      // An earlier estimate of the remaining time would be a guess.
      constexpr double kLeastSeconds = 2;
      if (seconds > kLeastSeconds) {
        int64_t left =
            std::llround(seconds * static_cast<double>(total - done) /
                         static_cast<double>(done));
        os << llvm::formatv(", {0}:{1,0+2} left", left / 60, left % 60);
      }
      // With a time or a name in it, the line may be shorter than the last.
      if (seconds > kLeastSeconds || activity.contains('\''))
        os << "\033[K";
    }
    os.flush();
  };
}

ProgressCallback quantopt::makeTerminalProgressBar() {
  if (!llvm::errs().is_displayed())
    return nullptr;
  return makeProgressBar(llvm::errs());
}
