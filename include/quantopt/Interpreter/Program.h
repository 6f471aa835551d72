//===- Program.h - Plans and runs one net -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_PROGRAM_H
#define QUANTOPT_INTERPRETER_PROGRAM_H

#include "quantopt/Interpreter/PlanBuilder.h"

#include <list>

namespace quantopt {

/// Caches the plans of one net for the most recent input shapes.
class Program {
public:
  /// The `skipped` nodes, which no other node may read, give empty tensors.
  Program(mlir::Block &body, NodeCache &cache, NodeSet skipped = {})
      : body(body), cache(cache), skipped(std::move(skipped)) {}

  /// Finds or builds the plan for these arguments. This is thread-safe.
  Expected<std::shared_ptr<const Plan>> getPlan(ArrayRef<TensorDesc> descs);
  Expected<std::shared_ptr<const Plan>> getPlanFor(ArrayRef<Tensor> arguments);

  NodeCache &getCache() const { return cache; }

private:
  Expected<Plan> buildPlan(ArrayRef<TensorDesc> descs);

  mlir::Block &body;
  NodeCache &cache;
  NodeSet skipped;
  std::mutex mutex;
  /// The most recently used plan comes first.
  std::list<std::pair<std::vector<TensorDesc>, std::shared_ptr<const Plan>>>
      plans;
};

/// Returns the program that `cache` keeps for a net. Its plans outlive the plan
/// of any net around it.
std::shared_ptr<Program> getProgram(mlir::Block &body, NodeCache &cache);

/// The working memory of one thread's runs of a program.
class Executor {
public:
  explicit Executor(Program &program) : program(program) {}
  /// Reuses an earlier executor's arena, since fresh pages can cost as much as
  /// a run.
  Executor(Program &program, Tensor arena)
      : program(program), arena(std::move(arena)) {}
  Tensor takeArena() && { return std::move(arena); }

  /// Takes and returns stored elements. The results are row-major and own their
  /// memory. With `lastTensor`, the run ends after that tensor's hooks, and has
  /// no results.
  Expected<Results> run(ArrayRef<Tensor> arguments, const RunContext &context,
                        StringRef lastTensor = {});

private:
  Error adopt(std::shared_ptr<const Plan> next, const RunInfo &info);

  Program &program;
  std::shared_ptr<const Plan> plan;
  Tensor arena;
  std::vector<Tensor> tensors;
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_PROGRAM_H
