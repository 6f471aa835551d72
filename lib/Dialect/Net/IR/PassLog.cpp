//===- PassLog.cpp - Traces and counts what a pass decides ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/PassLog.h"

#include "mlir/IR/Remarks.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Job.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static thread_local PassLog *currentLog = nullptr;
static thread_local PassLog::Recording *currentRecording = nullptr;

PassLog::PassLog(StringRef pass, Location loc)
    : pass{pass, loc}, outer(std::exchange(currentLog, this)),
      recording(currentRecording) {}

PassLog::~PassLog() {
  currentLog = outer;
  if (recording) {
    recording->passes.push_back(std::move(pass));
    return;
  }
  if (const auto &takeCounts = getCurrentJob().takeCounts)
    takeCounts(pass.name, counts.getArrayRef());
  auto summary = remark::analysis(
      pass.loc, remark::RemarkOpts::name("counts").category(pass.name));
  for (auto [kind, count] : counts)
    summary << remark::metric(kind, count);
}

void PassLog::add(StringRef kind, Location loc,
                  function_ref<std::string()> describe) {
  PassLog *log = currentLog;
  if (!log)
    return;
  if (log->recording) {
    log->pass.decisions.push_back({kind, loc, describe()});
    return;
  }
  ++log->counts[kind];
  if (auto trace = remark::passed(
          loc, remark::RemarkOpts::name(kind).category(log->pass.name)))
    trace << StringRef(describe());
}

Error PassLog::Recording::record(function_ref<Error()> work) {
  llvm::SaveAndRestore scope(currentRecording, this);
  return work();
}

void PassLog::Recording::playBack(StringRef name) const {
  for (const Pass &pass : passes) {
    if (pass.name != name)
      continue;
    PassLog log(pass.name, pass.loc);
    for (const Decision &decision : pass.decisions)
      add(decision.kind, decision.loc, [&] { return decision.text; });
  }
}

std::string net::describeValue(Value value) {
  value = getOrigin(value);
  std::string name = getTensorName(value);
  return name.empty() ? value.getDefiningOp()->getName().getStringRef().str()
                      : "'" + name + "'";
}
