//===- ControlEvaluators.cpp - Branches and loops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "Pullbacks.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Interpreter/Program.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Limits.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

template <typename T>
static Expected<T> readScalar(const Tensor &tensor) {
  if (tensor.getNumElements() != 1)
    return makeError("expected one number, but got shape {0}",
                     formatShape(tensor.getShape()));
  return *tensor.getData<T>();
}

static Error planIf(IfOp op, PlanBuilder &builder) {
  if (Tensor known = builder.getConstant(op.getCondition())) {
    QO_ASSIGN(bool holds, readScalar<bool>(known));
    return builder.inlineNet(op->getRegion(holds ? 0 : 1).front());
  }
  return builder.addOpaqueStep(
      [programs =
           std::array{getProgram(op.getThenNet().front(), builder.getCache()),
                      getProgram(op.getElseNet().front(), builder.getCache())}](
          ArrayRef<Tensor> operands,
          const RunContext &context) -> Expected<Results> {
        QO_ASSIGN(bool holds, readScalar<bool>(operands.front()));
        return Executor(*programs[holds ? 0 : 1])
            .run(operands.drop_front(), context);
      });
}

static Expected<Tensor> stack(ArrayRef<Tensor> parts, RankedTensorType type) {
  TensorDesc desc{getStorageType(type),
                  Shape(parts.empty() ? type.getShape().drop_front()
                                      : parts.front().getShape())};
  llvm::replace(desc.shape, kDynamic, int64_t(0));
  desc.shape.insert(desc.shape.begin(), std::ssize(parts));
  QO_ASSIGN(Tensor all, Tensor::allocate(desc));
  char *next = all.getData();
  for (const Tensor &part : parts) {
    if (part.getShape() != all.getShape().drop_front())
      return makeError("a result changes its shape from trip to trip");
    next = llvm::copy(part.getBytes(), next);
  }
  return all;
}

/// Whether nothing but the trip count can end the loop, once it has started.
static bool runsAllTrips(LoopOp op) {
  Block &body = op.getBody().front();
  Value condition = body.getTerminator()->getOperand(0);
  return condition == body.getArgument(1) || getSplat(condition) == 1.0;
}

/// Adds the arguments of each trip to `trace`, if that is given.
static Expected<Results>
runLoop(LoopOp op, Program &body, ArrayRef<Tensor> operands,
        const RunContext &context,
        std::vector<SmallVector<Tensor>> *trace = nullptr) {
  QO_ASSIGN(int64_t trips, readScalar<int64_t>(operands[0]));
  size_t numCarried = op.getCarried();
  Executor executor(body);
  SmallVector<Tensor> arguments(operands);
  std::vector<std::vector<Tensor>> scans(op.getNumResults() - numCarried);
  bool isCounted = runsAllTrips(op);
  int64_t keptBytes = 0;
  for (int64_t trip = 0; trip < trips; ++trip) {
    QO_ASSIGN(bool goesOn, readScalar<bool>(arguments[1]));
    if (!goesOn)
      break;
    QO_TRY(checkLimit(Limit::LoopTrips, isCounted ? trips : trip + 1));
    QO_TRY(checkNotCancelled());
    arguments[0] = Tensor::copyOf<int64_t>({}, trip);
    arguments[1] = arguments[1].reshape({});
    if (trace)
      trace->push_back(arguments);
    QO_ASSIGN(Results results, executor.run(arguments, context));
    std::copy_n(results.begin(), 1 + numCarried, arguments.begin() + 1);
    for (auto [scan, part] :
         llvm::zip_equal(scans, llvm::drop_begin(results, 1 + numCarried))) {
      scan.push_back(part);
      keptBytes += std::ssize(part.getBytes());
    }
    // Stacking the kept results will double their memory.
    QO_TRY(checkLimit(Limit::Memory, 2 * keptBytes));
  }
  auto results = Results(ArrayRef(arguments).slice(2, numCarried));
  for (auto [scan, result] :
       llvm::zip_equal(scans, op.getResults().drop_front(numCarried))) {
    QO_ASSIGN(results.emplace_back(), stack(scan, getTensorType(result)));
  }
  return results;
}

Expected<std::vector<SmallVector<Tensor>>>
quantopt::traceLoop(const NodeRun &run, NodeCache &cache) {
  std::vector<SmallVector<Tensor>> trace;
  QO_TRY(runLoop(cast<LoopOp>(run.node),
                 *getProgram(run.node->getRegion(0).front(), cache),
                 run.operands, {}, &trace)
             .takeError());
  return trace;
}

static Error planLoop(LoopOp op, PlanBuilder &builder) {
  return builder.addOpaqueStep(
      [op, body = getProgram(op.getBody().front(), builder.getCache())](
          ArrayRef<Tensor> operands, const RunContext &context) {
        return runLoop(op, *body, operands, context);
      });
}

void quantopt::attachControlEvaluators(MLIRContext &context) {
  attachEvaluator<planIf, IfOp>(context);
  attachEvaluator<planLoop, LoopOp>(context);
}
