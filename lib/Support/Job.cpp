//===- Job.cpp - What a caller allows its work ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Job.h"

#include <utility>

using namespace quantopt;

static const Job kDefaultJob;
static thread_local const Job *currentJob = &kDefaultJob;

JobScope::JobScope(const Job &job) : outer(std::exchange(currentJob, &job)) {}

JobScope::~JobScope() { currentJob = outer; }

const Job &quantopt::getCurrentJob() { return *currentJob; }

Error quantopt::checkNotCancelled() {
  return currentJob->isCancelled ? makeError("cancelled") : Error::success();
}
