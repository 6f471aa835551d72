//===- Interpreter.cpp - Running a network --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Interpreter.h"

#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Evaluator.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;

Interpreter::Interpreter(func::FuncOp network)
    : network(network), inputs(net::getInputSpecs(network)) {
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

Expected<Plan> Interpreter::buildPlan(ArrayRef<TensorDesc> descs) {
  if (descs.size() != inputs.size())
    return makeError("the network needs {0} inputs, but got {1}", inputs.size(),
                     descs.size());
  PlanBuilder builder(cache);
  for (auto [value, input, desc] :
       llvm::zip_equal(network.getArguments(), inputs, descs)) {
    if (desc.elementType != input.elementType ||
        !areCompatible(desc.shape, input.shape))
      return makeError("input '{0}' needs {1} of shape {2}, but got {3} of "
                       "shape {4}",
                       input.name, getName(input.elementType),
                       formatShape(input.shape), getName(desc.elementType),
                       formatShape(desc.shape));
    builder.bindInput(value, desc);
  }

  QO_TRY(builder.addNet(network.front()));
  return std::move(builder).finish(
      network.front().getTerminator()->getOperands());
}

Expected<std::shared_ptr<const Plan>>
Interpreter::getPlan(ArrayRef<TensorDesc> descs) {
  // Bounds the memory when samples come in many shapes.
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

Error Session::adopt(std::shared_ptr<const Plan> next) {
  plan = nullptr;
  if (!arena || arena.getBytes().size() < next->arenaSize) {
    arena = Tensor();
    QO_ASSIGN(arena,
              Tensor::allocate(
                  {ElementType::U8, {static_cast<int64_t>(next->arenaSize)}}));
  }
  plan = std::move(next);
  tensors = plan->constants;
  for (auto [tensor, slot] : llvm::zip_equal(tensors, plan->slots))
    if (slot.storage == Plan::Storage::Arena)
      tensor = Tensor::borrow(slot.desc, arena.getData() + slot.offset);
  return Error::success();
}

Expected<std::vector<Tensor>> Session::run(ArrayRef<Tensor> inputs,
                                           const RunInfo &info) {
  SmallVector<TensorDesc> descs;
  for (const Tensor &input : inputs)
    descs.push_back(input.getDesc());
  QO_ASSIGN(std::shared_ptr<const Plan> next, interpreter.getPlan(descs));
  if (next != plan)
    QO_TRY(adopt(std::move(next)));

  Frame frame(tensors);
  for (auto [slot, input] : llvm::zip_equal(plan->inputs, inputs))
    frame[slot] = input;
  for (auto [tensor, slot] : llvm::zip_equal(tensors, plan->slots))
    if (slot.storage == Plan::Storage::View)
      tensor = frame[slot.root].viewAs(slot.desc);

  for (const Plan::Step &step : plan->steps) {
    if (!step.kernel)
      interpreter.getHooks().call(step.tensorName, frame[step.uses[0]], info);
    else if (Error error = step.kernel(frame))
      return step.node
                 ? inContext(net::describeNode(step.node), std::move(error))
                 : std::move(error);
  }

  std::vector<Tensor> outputs;
  for (Slot slot : plan->outputs) {
    outputs.emplace_back(frame[slot].getDesc().with(Layout::RowMajor));
    convertLayout(frame[slot], outputs.back());
  }
  return outputs;
}

Error quantopt::forEachSample(
    SampleSource &samples, const RunOptions &options,
    function_ref<Error(size_t, const Sample &, const RunInfo &)> consume) {
  size_t total = samples.size();
  Error error = runInParallel(
      total, getNumWorkers(options.threads, total), [&](size_t index) {
        if (options.progress)
          options.progress(options.activity, index, total);
        return [consume, index, name = samples.getName(index),
                load = samples.fetch(index)](unsigned worker) -> Error {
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
      samples, options, [&](size_t, const Sample &sample, const RunInfo &info) {
        return sessions[info.worker].run(sample, info).takeError();
      });
}
