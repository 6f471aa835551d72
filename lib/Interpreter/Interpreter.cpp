//===- Interpreter.cpp - Running a network --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Interpreter.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/ADT/StringExtras.h"
#include <map>

using namespace mlir;
using namespace quantopt;

Interpreter::Interpreter(func::FuncOp network, NodeSet skipped)
    : inputs(net::getInputSpecs(network)),
      program(network.front(), cache, std::move(skipped)) {
  for (Value value : net::getNamedValues(network))
    if (std::string name = net::getTensorName(value); !name.empty())
      hooks.declare(name);
}

Expected<std::unique_ptr<Interpreter>> Interpreter::create(func::FuncOp network,
                                                           NodeSet skipped) {
  // This maps each unknown kind of op to its first node and the importer's
  // note.
  std::map<std::string, std::string> unknown;
  for (Operation *op : net::getAllOps(network.front()))
    if (!op->hasTrait<OpTrait::IsTerminator>() && !skipped.contains(op) &&
        !hasEvaluator(op)) {
      auto reason = net::isOpaque(op)
                        ? op->getAttrOfType<StringAttr>(net::kFloatReasonAttr)
                        : nullptr;
      unknown.try_emplace(net::getKindName(op),
                          "\n  " + net::describeNode(op) +
                              (reason ? ": " + reason.str() : ""));
    }
  if (!unknown.empty())
    return makeError(
        "the interpreter cannot run {0}; cut them off with 'outputs', use "
        "Python with onnxruntime installed, or register an evaluator for each "
        "with EvaluatorRegistry:{1}",
        formatNames(
            llvm::to_vector_of<StringRef>(llvm::make_first_range(unknown)),
            unknown.size()),
        llvm::join(llvm::make_second_range(unknown), ""));
  return std::unique_ptr<Interpreter>(
      new Interpreter(network, std::move(skipped)));
}

Error Interpreter::prepare(ArrayRef<Tensor> sample, unsigned threads) {
  QO_TRY(program.getPlanFor(sample).takeError());
  return cache.finishDeferred(getNumWorkers(threads, SIZE_MAX));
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
  unsigned workers = getNumWorkers(options.threads, total);
  unsigned threads = getNumWorkers(options.threads, SIZE_MAX) / workers;
  Error error = runInParallel(total, workers, [&](size_t index) -> WorkItem {
    SampleSource::Loader loader = samples.fetch(index);
    if (!loader)
      return nullptr;
    if (options.progress)
      options.progress(options.activity, index, total);
    return [consume, index, threads, name = samples.getName(index),
            load = std::move(loader)](unsigned worker) -> Error {
      QO_TRY(checkNotCancelled());
      QO_ASSIGN(Sample sample, load());
      return inContext(
          name,
          consume(index, sample,
                  {.worker = worker, .sample = name, .threads = threads}));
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
