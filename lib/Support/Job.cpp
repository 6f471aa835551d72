//===- Job.cpp - What a caller allows its work ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Job.h"

#include "ThreadPool.h"

#include <utility>

using namespace quantopt;

static const Job kDefaultJob;
static thread_local const JobScope *currentScope = nullptr;

JobScope::JobScope(const Job &job)
    : job(job), outer(currentScope),
      threads(outer ? outer->threads : std::make_shared<ThreadPool>()) {
  currentScope = this;
}

JobScope::JobScope(const JobScope *other)
    : job(other->job), outer(std::exchange(currentScope, this)),
      threads(other->threads) {}

JobScope::~JobScope() { currentScope = outer; }

const Job &quantopt::getCurrentJob() {
  return currentScope ? currentScope->job : kDefaultJob;
}

Error quantopt::checkNotCancelled() {
  return getCurrentJob().isCancelled ? makeError("cancelled")
                                     : Error::success();
}
