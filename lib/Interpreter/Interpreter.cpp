//===- Interpreter.cpp - Running a network --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Interpreter.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;

Interpreter::Interpreter(func::FuncOp network)
    : inputs(net::getInputSpecs(network)), program(network.front(), cache) {
  for (Value value : net::getNamedValues(network))
    if (std::string name = net::getTensorName(value); !name.empty())
      hooks.declare(name);
}

Expected<std::unique_ptr<Interpreter>>
Interpreter::create(func::FuncOp network) {
  llvm::SetVector<StringRef> unknown;
  for (Operation *op : net::getAllOps(network.front()))
    if (!op->hasTrait<OpTrait::IsTerminator>() && !hasEvaluator(op))
      unknown.insert(op->getName().getStringRef());
  if (!unknown.empty())
    return makeError(
        "the interpreter cannot run {0}; use 'net' ops, or register an "
        "evaluator for each of these with EvaluatorRegistry",
        formatNames(unknown.getArrayRef(), unknown.size()));
  return std::unique_ptr<Interpreter>(new Interpreter(network));
}

Error Interpreter::prepare(ArrayRef<Tensor> sample, unsigned threads) {
  QO_TRY(program.getPlanFor(sample).takeError());
  unsigned workers = getNumWorkers(threads, SIZE_MAX);
  return runInParallel(workers, workers, [&](size_t) {
    return [&](unsigned) { return cache.finishDeferred(); };
  });
}

Error Session::runUntil(ArrayRef<Tensor> inputs, StringRef name) {
  return executor.run(inputs, {&hooks, {}}, name).takeError();
}

Expected<std::vector<Tensor>> Session::run(ArrayRef<Tensor> inputs,
                                           const RunInfo &info) {
  QO_ASSIGN(Results results, executor.run(inputs, {&hooks, info}));
  return ArrayRef(results).vec();
}

Error quantopt::forEachSample(
    SampleSource &samples, const RunOptions &options,
    function_ref<Error(size_t, const Sample &, const RunInfo &)> consume) {
  size_t total = samples.size();
  Error error = runInParallel(
      total, getNumWorkers(options.threads, total),
      [&](size_t index) -> WorkItem {
        SampleSource::Loader loader = samples.fetch(index);
        if (!loader)
          return nullptr;
        if (options.progress)
          options.progress(options.activity, index, total);
        return [consume, index, name = samples.getName(index),
                load = std::move(loader)](unsigned worker) -> Error {
          QO_TRY(checkNotCancelled());
          QO_ASSIGN(Sample sample, load());
          return inContext(name, consume(index, sample, {worker, name}));
        };
      });
  if (error)
    total = 0;
  if (options.progress)
    options.progress(options.activity, total, total);
  return error;
}

Error quantopt::runSamples(Interpreter &interpreter, SampleSource &samples,
                           const RunOptions &options) {
  std::vector<Session> sessions(getNumWorkers(options.threads, samples.size()),
                                Session(interpreter));
  return forEachSample(
      samples, options, [&](size_t, const Sample &sample, RunInfo info) {
        if (!sample.empty() && sample[0].getRank() > 1 &&
            isDynamic(interpreter.getInputs()[0].shape[0]))
          info.batchSize = std::max<int64_t>(sample[0].getShape()[0], 1);
        return sessions[info.worker].run(sample, info).takeError();
      });
}
