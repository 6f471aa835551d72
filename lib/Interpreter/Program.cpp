//===- Program.cpp - Plans and runs one net -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Program.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;

Expected<Plan> Program::buildPlan(ArrayRef<TensorDesc> descs) {
  if (descs.size() != body.getNumArguments())
    return makeError("the network needs {0} inputs, but got {1}",
                     body.getNumArguments(), descs.size());
  PlanBuilder builder(cache);
  for (auto [argument, desc] : llvm::zip_equal(body.getArguments(), descs)) {
    RankedTensorType type = net::getTensorType(argument);
    if (desc.elementType != net::getStorageType(type) ||
        !areCompatible(desc.shape, type.getShape()))
      return makeError(
          "input '{0}' needs {1} of shape {2}, but got {3} of shape {4}",
          net::getTensorName(net::getOrigin(argument)),
          getName(net::getStorageType(type)), formatShape(type.getShape()),
          getName(desc.elementType), formatShape(desc.shape));
    builder.bindInput(argument, desc);
  }
  QO_TRY(builder.addNet(body, skipped));
  return std::move(builder).finish(body.getTerminator()->getOperands());
}

Expected<std::shared_ptr<const Plan>>
Program::getPlan(ArrayRef<TensorDesc> descs) {
  // This limit bounds the memory when samples come in many shapes.
  constexpr size_t kMaxPlans = 8;
  std::scoped_lock lock(mutex);
  auto found = llvm::find_if(
      plans, [&](const auto &entry) { return descs.equals(entry.first); });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
  } else {
    QO_ASSIGN(Plan plan, buildPlan(descs));
    plans.emplace_front(descs, std::make_shared<Plan>(std::move(plan)));
    if (plans.size() > kMaxPlans)
      plans.pop_back();
  }
  return plans.front().second;
}

Expected<std::shared_ptr<const Plan>>
Program::getPlanFor(ArrayRef<Tensor> arguments) {
  return getPlan(llvm::map_to_vector(arguments, std::mem_fn(&Tensor::getDesc)));
}

std::shared_ptr<Program> quantopt::getProgram(Block &body, NodeCache &cache) {
  using Entry = std::pair<Block *, std::shared_ptr<Program>>;
  return cantFail(cache.getOrCreate<Entry>(
                      body.getParentOp(),
                      [&](const Entry &old) { return old.first == &body; },
                      [&] {
                        return Entry(&body,
                                     std::make_shared<Program>(body, cache));
                      }))
      .second;
}

Error Executor::adopt(std::shared_ptr<const Plan> next, const RunInfo &info) {
  unsigned worker = info.worker;
  plan = nullptr;
  // Each worker with a lower index has an arena of this size too.
  if (Error error = checkLimit(
          Limit::Memory, static_cast<int64_t>(next->arenaSize) * (worker + 1)))
    return worker == 0 ? std::move(error)
                       : inContext("use fewer threads", std::move(error));
  QO_TRY(program.getCache().finishDeferred(info.threads));
  if (!arena || arena.getBytes().size() < next->arenaSize) {
    arena = Tensor();
    QO_ASSIGN(arena, Tensor::allocateBytes(next->arenaSize));
  }
  plan = std::move(next);
  tensors = plan->constants;
  for (auto [tensor, slot] : llvm::zip_equal(tensors, plan->slots))
    if (slot.storage == Plan::Storage::Arena)
      tensor = Tensor::borrow(slot.desc, arena.getData() + slot.offset);
  return Error::success();
}

Expected<Results> Executor::run(ArrayRef<Tensor> arguments,
                                const RunContext &context,
                                StringRef lastTensor) {
  ThreadShare share(context.info.threads);
  QO_ASSIGN(std::shared_ptr<const Plan> next, program.getPlanFor(arguments));
  if (next != plan)
    QO_TRY(adopt(std::move(next), context.info));
  Frame frame(tensors, context);
  for (auto [slot, argument] : llvm::zip_equal(plan->inputs, arguments))
    frame[slot] = argument;
  for (auto [tensor, slot] : llvm::zip_equal(tensors, plan->slots))
    if (slot.storage == Plan::Storage::View)
      tensor = frame[slot.root].viewAs(slot.desc);

  for (const Plan::Step &step : plan->steps) {
    if (!step.kernel) {
      if (context.hooks)
        context.hooks->call(step.tensorName, frame[step.uses[0]], context.info);
      if (!lastTensor.empty() && step.tensorName == lastTensor)
        return Results();
    } else if (Error error = step.kernel(frame)) {
      return step.node
                 ? inContext(net::describeNode(step.node), std::move(error))
                 : std::move(error);
    }
    for (Slot slot : step.releases)
      frame[slot] = Tensor();
  }
  Results results;
  for (Slot slot : plan->outputs) {
    results.emplace_back(frame[slot].getDesc().with(Layout::RowMajor));
    convertLayout(frame[slot], results.back());
  }
  return results;
}
