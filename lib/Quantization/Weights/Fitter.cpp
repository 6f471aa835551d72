//===- Fitter.cpp - Fits the layers to samples, one by one ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// All samples advance from one layer to the next together, twice: in float, and
// as the quantized network will compute them. The packed weights of a large
// model get only the latter.
//
// 1. Find the ops that lead to a layer which wants a fit. No other op is run.
// 2. At each such layer, run the ops since the last one on each sample. So
//    memory holds only the tensors that later layers need, and the float
//    weights of one stretch.
// 3. Fit the layer to its two inputs. From then on, the quantized side runs it
//    with its rounded weights.
//
// The network is not rewritten yet. The quantized side runs its float ops, and
// rounds their operands and results where the plan says so.

#include "Weights/ModelWeights.h"

#include "Analysis/Reach.h"
#include "State/OwnSamples.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

#include <deque>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;
using Tensors = DenseMap<Value, Tensor>;

static bool runsOnce(Operation *op) {
  auto holder = dyn_cast_or_null<NestingOpInterface>(op);
  return holder && holder.runsBodyOnce();
}

/// Follows `value` into and out of subgraphs, to the op that computes it.
static Value resolve(Value value) {
  if (isa<BlockArgument>(value))
    return runsOnce(value.getParentBlock()->getParentOp())
               ? resolve(getPassedValue(value))
               : value;
  Operation *op = value.getDefiningOp();
  return runsOnce(op)
             ? resolve(op->getRegion(0).front().getTerminator()->getOperand(
                   cast<OpResult>(value).getResultNumber()))
             : value;
}

/// Lists the ops of `body`, with those of each subgraph in its place.
static void flatten(Block &body, SmallVector<Operation *> &ops) {
  for (Operation &op : body.without_terminator())
    if (runsOnce(&op))
      flatten(op.getRegion(0).front(), ops);
    else
      ops.push_back(&op);
}

static Tensor transpose(const Tensor &matrix) {
  ShapeRef shape = matrix.getShape();
  Tensor turned({ElementType::F32, {shape[1], shape[0]}});
  StridedCopy(turned.getShape(), ElementType::F32, {{1, shape[1]}},
              {turned.getDesc().getStrides()})
      .run(matrix, turned);
  return turned;
}

namespace {

/// The tensors of one sample.
struct Run {
  Tensors reference, actual;
  /// Samples of another kind than the rest, such as code, are sorted last.
  bool isOfOtherKind = false;
};

/// Holds what the fitters of a network and of its branches share.
struct Shared {
  ModelWeights &weights;
  QuantizeState &state;
  NodeSet unrunnable;
  const ProgressCallback &progress;
  size_t numFitted = 0, numLayers = 0;
  bool runsFloats = false;

  bool wantsFit(Operation *op) const {
    return weights.wantsFit(op) && !unrunnable.contains(op) &&
           !isConstant(op->getOperand(0));
  }
};

/// How the quantized side reads one operand.
struct Read {
  Value source;
  /// The rounded weights or the corrected bias that replace the operand.
  Tensor weights;
  std::optional<QuantParams> params;
  bool isDynamic = false;
};

/// How the quantized side runs one op.
struct QuantizedOp {
  Operation *op;
  /// An op that gains a bias runs as a copy, with a constant for that operand.
  OwningOpRef<Operation *> bias, copy;
  SmallVector<Read, 3> reads;
};

class Fitter {
public:
  Fitter(Block &body, std::vector<Run> runs, Shared &shared)
      : runs(std::move(runs)), shared(shared), state(shared.state) {
    flatten(body, ops);
  }

  Error run() {
    findNeeded();
    for (Operation *op : ops) {
      if (shared.wantsFit(op)) {
        QO_TRY(runPending());
        QO_TRY(fitReaders(op));
        // The inputs of a wide layer would leave gigabytes in the heap.
        if (!shared.runsFloats)
          trimHeap();
      } else if (isa<IfOp>(op) && holdsFit(op)) {
        QO_TRY(runPending());
        QO_TRY(fitBranches(cast<IfOp>(op)));
      }
      if (toRun.contains(op))
        pending.push_back(op);
    }
    return Error::success();
  }

private:
  bool holdsFit(Operation *op) const {
    return op
        ->walk([&](Operation *inner) {
          return shared.wantsFit(inner) ? WalkResult::interrupt()
                                        : WalkResult::advance();
        })
        .wasInterrupted();
  }

  void findNeeded() {
    for (Operation *op : llvm::reverse(ops)) {
      if (!isa<ConstantOp>(op) &&
          llvm::any_of(op->getResults(), [&](Value result) {
            return lastReader.contains(result);
          }))
        toRun.insert(op);
      if (toRun.contains(op) || holdsFit(op))
        for (Value operand : op->getOperands())
          lastReader.try_emplace(resolve(operand), op);
    }
  }

  std::optional<QuantParams> getParams(Value value, Operation *reader) const {
    if (!isF32Tensor(value) || isConstant(value))
      return std::nullopt;
    return predictParams(value, state.getNodeConfig(reader->getResult(0)),
                         state);
  }

  /// Returns how the activation `operand` is rounded for its reader.
  Read planRead(OpOperand &operand) const {
    Operation *op = operand.getOwner();
    unsigned index = operand.getOperandNumber();
    Placement placement = state.getPlacement(op);
    Read read{resolve(operand.get())};
    bool isRounded = false;
    if (placement.kind == Kind::Quantized)
      isRounded = cast<QuantizableOpInterface>(op).getOperandRole(index) !=
                  OperandRole::Parameter;
    else if (placement.kind == Kind::InTable)
      isRounded = read.source ==
                  resolve(state.getTableChains()[placement.index].source);
    else if (placement.kind == Kind::ResidualAdd)
      isRounded = index == placement.index;
    if (isRounded)
      read.params = getParams(operand.get(), op);
    // Rounding by blocks adds too little error to be worth its time.
    read.isDynamic = placement.kind == Kind::Dynamic && index == 0 &&
                     !isConstant(read.source) && !shared.weights.isPacked(op);
    return read;
  }

  bool roundsResult(Operation *op) const {
    Placement placement = state.getPlacement(op);
    if (placement.kind == Kind::InTable)
      return op == state.getTableChains()[placement.index].ops.back();
    return placement.kind == Kind::Quantized &&
           (!isa<WeightedOpInterface>(op) ||
            (placement.hasQuantizedResult &&
             !state.getNodeConfig(op->getResult(0)).outputInt32));
  }

  static void setBias(QuantizedOp &quantized, const Tensor &bias) {
    Operation *op = quantized.op;
    if (!cast<WeightedOpInterface>(op).getBias()) {
      OpBuilder builder(op);
      auto zeros = builder.getZeroAttr(
          RankedTensorType::get(bias.getShape(), builder.getF32Type()));
      quantized.bias =
          ConstantOp::create(builder, op->getLoc(), zeros.getType(),
                             cast<ElementsAttr>(zeros))
              .getOperation();
      quantized.copy = builder.clone(*op);
      quantized.copy.get()->insertOperands(2,
                                           quantized.bias.get()->getResult(0));
      quantized.reads.emplace_back();
    }
    quantized.reads[2].weights = bias;
  }

  QuantizedOp planQuantized(Operation *op) {
    QuantizedOp quantized{op};
    for (OpOperand &operand : op->getOpOperands()) {
      Read &read = quantized.reads.emplace_back(planRead(operand));
      // A table, which is operand 0, stays in float to save its memory.
      const LayerWeights *weights =
          operand.getOperandNumber() == 0
              ? nullptr
              : shared.weights.find(op, operand.getOperandNumber());
      if (!weights)
        continue;
      read.weights = weights->tensor.decode();
      if (weights->tensor.encoding.isPacked &&
          !cast<MatMulOp>(op).getTransposed())
        read.weights = transpose(read.weights);
    }
    if (const LayerWeights *weights = shared.weights.find(op, 1);
        weights && !weights->biasShifts.empty())
      setBias(quantized, weights->correctBias(op));
    if (roundsResult(op))
      if (std::optional<QuantParams> params = getParams(op->getResult(0), op))
        heldAs[op->getResult(0)] = *params;
    return quantized;
  }

  /// Returns the floats that an op reads on the quantized side.
  Tensor readActual(const Read &read, const Tensors &known) const {
    Tensor tensor = known.lookup(read.source);
    if (read.weights || !tensor)
      return read.weights;
    auto held = heldAs.find(read.source);
    if (held != heldAs.end())
      tensor = dequantize(tensor, held->second);
    if (read.params && (held == heldAs.end() || held->second != *read.params))
      return dequantize(quantize(tensor, *read.params), *read.params);
    if (!read.isDynamic || tensor.getNumElements() == 0)
      return tensor;
    Tensor rounded(tensor.getDesc());
    roundDynamically(tensor, rounded);
    return rounded;
  }

  Error runOp(const QuantizedOp &quantized, bool isActual, Tensors &known,
              const Tensors &constants, NodeCache &cache) const {
    Operation *op = quantized.op;
    SmallVector<Tensor> operands;
    for (const Read &read : quantized.reads) {
      if (!isActual && !read.source)
        continue;
      Tensor tensor =
          isActual ? readActual(read, known) : known.lookup(read.source);
      operands.push_back(tensor ? tensor : constants.lookup(read.source));
    }
    QO_ASSIGN(
        Results results,
        evaluateNode(isActual && quantized.copy ? quantized.copy.get() : op,
                     operands, &cache));
    for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results)) {
      auto held = heldAs.find(result);
      if (lastReader.contains(result))
        known[result] = isActual && held != heldAs.end()
                            ? quantize(tensor, held->second)
                            : tensor;
    }
    for (const Read &read : quantized.reads)
      if (read.source && lastReader.lookup(read.source) == op)
        known.erase(read.source);
    return Error::success();
  }

  Error runPending() {
    Tensors constants;
    std::deque<QuantizedOp> stretch;
    for (Operation *op : std::exchange(pending, {})) {
      stretch.push_back(planQuantized(op));
      for (Value operand : llvm::map_range(op->getOperands(), resolve))
        if (isConstant(operand) && !constants.contains(operand))
          constants[operand] = getConstant(operand);
    }
    std::array<NodeCache, 2> caches;
    size_t numSides = shared.runsFloats ? 2 : 1;
    auto runSide = [&](size_t index, unsigned) -> Error {
      QO_TRY(checkNotCancelled());
      Run &run = runs[index / numSides];
      bool isActual = index % numSides == 0;
      for (const QuantizedOp &quantized : stretch)
        QO_TRY(runOp(quantized, isActual, isActual ? run.actual : run.reference,
                     constants, caches[isActual]));
      return Error::success();
    };
    size_t count = numSides * runs.size();
    return runInParallel(
        count, getNumWorkers(getNumThreads(state), count),
        [&](size_t index) { return std::bind_front(runSide, index); });
  }

  /// Fits `first`. If it is packed, the other packed layers with its input are
  /// fitted too, because they can share that input's moments.
  Error fitReaders(Operation *first) {
    Value input = first->getOperand(0);
    SmallVector<Operation *> layers{first};
    if (shared.weights.isPacked(first))
      for (Operation *user : input.getUsers())
        if (user != first && shared.weights.isPacked(user) &&
            shared.wantsFit(user) && user->getOperand(0) == input)
          layers.push_back(user);
    // The order of the uses is no part of the graph.
    llvm::sort(layers, std::mem_fn(&Operation::isBeforeInBlock));
    if (shared.progress)
      shared.progress("Fitting '" + getResultName(first) + "'",
                      std::min(shared.numFitted, shared.numLayers - 1),
                      shared.numLayers);
    shared.numFitted += layers.size();

    Read read = planRead(first->getOpOperand(0));
    read.isDynamic = false;
    std::vector<Tensor> actual(runs.size()),
        reference(shared.runsFloats ? runs.size() : 0);
    forEachInParallel(
        runs.size(), getNumThreads(state), [&](size_t sample, unsigned) {
          actual[sample] = readActual(read, runs[sample].actual);
          if (shared.runsFloats)
            reference[sample] = runs[sample].reference.lookup(read.source);
        });
    if (!actual.front())
      return Error::success();
    return shared.weights.fit(
        layers, actual, reference,
        llvm::count_if(runs, std::mem_fn(&Run::isOfOtherKind)), state);
  }

  /// A merged decoder reads whole prompts in its second branch, and has the
  /// same weights in the first.
  Error fitBranches(IfOp op) {
    for (bool holds : {false, true}) {
      Block &branch = op->getRegion(holds ? 0 : 1).front();
      std::vector<Run> inner;
      for (const Run &run : runs) {
        auto read = [&](Value value, bool isActual) {
          Value source = resolve(value);
          Tensor tensor = isActual ? readActual({source}, run.actual)
                                   : run.reference.lookup(source);
          return tensor ? tensor : getConstant(source);
        };
        if (read(op.getCondition(), !shared.runsFloats).toVector<uint8_t>() !=
            std::vector<uint8_t>{holds})
          continue;
        Run &passed = inner.emplace_back();
        passed.isOfOtherKind = run.isOfOtherKind;
        for (auto [argument, operand] : llvm::zip_equal(
                 branch.getArguments(), op->getOperands().drop_front())) {
          passed.reference[argument] = read(operand, false);
          passed.actual[argument] = read(operand, true);
        }
      }
      if (!inner.empty())
        QO_TRY(Fitter(branch, std::move(inner), shared).run());
    }
    return Error::success();
  }

  SmallVector<Operation *> ops;
  std::vector<Run> runs;
  Shared &shared;
  QuantizeState &state;

  NodeSet toRun;
  DenseMap<Value, Operation *> lastReader;
  SmallVector<Operation *> pending;
  /// The quantized side holds these values as integers, which saves memory.
  DenseMap<Value, QuantParams> heldAs;
};

} // namespace

Error quantopt::fitLayers(ModelWeights &weights, std::vector<Sample> samples,
                          QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  Shared shared{weights, state, findUnrunnable(network),
                Host::get(*network.getContext()).progress};
  for (Operation *op : getAllOps(network.front()))
    if (shared.wantsFit(op)) {
      ++shared.numLayers;
      shared.runsFloats |= !weights.isPacked(op);
    }
  // The float side doubles the time and the memory.
  shared.runsFloats |= !hasManyWeights(network);
  std::vector<Run> runs, others;
  for (const Sample &sample : samples) {
    Run run;
    run.isOfOtherKind = isOfOtherKind(sample, state);
    for (auto [input, tensor] : llvm::zip_equal(network.getArguments(), sample))
      run.actual[input] = tensor;
    if (shared.runsFloats)
      run.reference = run.actual;
    (run.isOfOtherKind ? others : runs).push_back(std::move(run));
  }
  llvm::move(others, std::back_inserter(runs));
  samples.clear();
  Error error = Fitter(network.front(), std::move(runs), shared).run();
  if (size_t total = error ? 0 : shared.numLayers; shared.progress)
    shared.progress("Fitting", total, total);
  return error;
}
