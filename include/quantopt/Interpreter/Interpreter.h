//===- Interpreter.h - Running a network ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_INTERPRETER_H
#define QUANTOPT_INTERPRETER_INTERPRETER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Interpreter/Program.h"
#include "quantopt/Support/Hooks.h"
#include "quantopt/Support/Progress.h"
#include "quantopt/Support/Samples.h"

#include <list>

namespace quantopt {

/// Owns what all runs of a network share: plans, packed weights and hooks.
/// The network must not change while this exists.
class Interpreter {
public:
  /// Fails with a list of the ops that have no evaluator, if there are any. The
  /// `skipped` nodes are not run, so their readers must be skipped too. Their
  /// results are empty, and their hooks are never called.
  static Expected<std::unique_ptr<Interpreter>>
  create(mlir::func::FuncOp network, NodeSet skipped = NodeSet());

  ArrayRef<InputSpec> getInputs() const { return inputs; }

  /// A hook is registered under the name of an input or a node.
  HookRegistry &getHooks() { return hooks; }

  Program &getProgram() { return program; }

  /// Plans for inputs like `sample`, and packs the weights on `threads`.
  /// Otherwise the first run would pack them on its own thread.
  Error prepare(ArrayRef<Tensor> sample, unsigned threads);

private:
  Interpreter(mlir::func::FuncOp network, NodeSet skipped);

  std::vector<InputSpec> inputs;
  HookRegistry hooks;
  NodeCache cache;
  Program program;
};

/// The working memory of one thread's runs.
class Session {
public:
  explicit Session(Interpreter &interpreter)
      : hooks(interpreter.getHooks()), executor(interpreter.getProgram()) {}

  /// Takes and returns stored elements. The results are row-major and own
  /// their memory.
  Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs,
                                    const RunInfo &info = {});

  /// Stops once the hooks of the tensor `name` have been called.
  Error runUntil(ArrayRef<Tensor> inputs, StringRef name);

private:
  const HookRegistry &hooks;
  Executor executor;
};

struct RunOptions {
  /// The value 0 uses every core.
  unsigned threads = 0;
  StringRef activity = "Running";
  ProgressCallback progress;
};

/// Loads each sample and hands it to `consume`, in parallel. `RunInfo::worker`
/// is below `getNumWorkers(options.threads, samples.size())`.
Error forEachSample(
    SampleSource &samples, const RunOptions &options,
    llvm::function_ref<Error(size_t index, const Sample &, const RunInfo &)>
        consume);

/// Runs each sample for the sake of the hooks, one sample to a thread.
Error runSamples(Interpreter &interpreter, SampleSource &samples,
                 const RunOptions &options = {});

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_INTERPRETER_H
