//===- InstalledRuntime.cpp - A real runtime on this machine --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/InstalledRuntime.h"
#include "quantopt/Support/Job.h"
#include <algorithm>
#include <chrono>
#include <cmath>

using namespace quantopt;

bool quantopt::isLibraryPath(StringRef value) {
  return value.contains('/') || value.contains('.');
}

Expected<std::vector<double>>
quantopt::timeInTurn(ArrayRef<RuntimeSession> sessions, const Sample &sample,
                     double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLeastRounds = 2;
  constexpr int kMostRounds = 50;
  // A run this short depends on whether its weights are in the caches. The
  // other sessions have evicted them, so it is run twice.
  constexpr double kShortRun = 0.005;
  auto end = Clock::now() + std::chrono::duration<double>(seconds);
  std::vector<double> least(sessions.size(), HUGE_VAL);
  for (int round = 0;
       round < kLeastRounds || (round < kMostRounds && Clock::now() < end);
       ++round) {
    for (auto [session, best] : llvm::zip_equal(sessions, least)) {
      QO_TRY(checkNotCancelled());
      for (int runs = best < kShortRun ? 2 : 1; runs > 0; --runs) {
        QO_ASSIGN(double time, session.time(sample));
        best = std::min(best, time);
      }
    }
  }
  return least;
}
