//===- Work.cpp - What a runtime on a CPU does for each op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
// This follows the kernels and the layouts of ONNX Runtime. Other runtimes
// differ mostly in the prices.

#include "Analysis/Work.h"

#include "Analysis/KernelWork.h"
#include "Analysis/Layouts.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"
#include "quantopt/Quantization/QuantizeState.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Kind = WorkKind;
using Order = MemoryOrder;

Work &Work::operator+=(const Work &more) {
  for (auto [amount, extra] : llvm::zip_equal(amounts, more.amounts))
    amount += extra;
  return *this;
}

void Work::addFarBytes(double bytes, double passes) {
  constexpr double kCachedBytes = 4 << 20;
  add(Kind::FarByte, passes * std::max(bytes - kCachedBytes, 0.0));
}

bool quantopt::holdsBytes(Value value) {
  return isQuantized(value.getType()) &&
         getQuantParams(value.getType()).type.bits <= 8;
}

/// The kernels take unsigned activations. A runtime converts a signed tensor
/// only if it has a single reader.
static bool becomesUnsignedBytes(Value value) {
  if (!holdsBytes(value))
    return false;
  if (!getQuantParams(value.getType()).type.isSigned)
    return true;
  return value.hasOneUse() && (!isa<DequantizeOp>(*value.user_begin()) ||
                               value.user_begin()->hasOneUse());
}

bool quantopt::hasIntegerKernel(Operation *layer, const Target &target) {
  if (target.hasUniformKernels)
    return isa<WeightedOpInterface>(layer) &&
           holdsBytes(layer->getOperand(0)) && holdsBytes(layer->getResult(0));
  if (!isa<ConvOp, MatMulOp>(layer))
    return false;
  Value weights = layer->getOperand(1);
  if (!becomesUnsignedBytes(layer->getOperand(0)) || !holdsBytes(weights) ||
      (isConstant(weights) &&
       getQuantParams(weights.getType()).type.bits <= 4 && packsWeights(layer)))
    return false;
  Value result = layer->getResult(0);
  // In the file, a cast that alone reads the result looks like the layer's own.
  if (result.hasOneUse() && isa<QuantizeOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  return isa<MatMulOp>(layer) ||
         (becomesUnsignedBytes(result) &&
          getQuantParams(result.getType()).isPerTensor());
}

/// A runtime moves a transpose to the side of a cast that has fewer bytes.
static bool isBesideBytes(Value value) {
  return holdsBytes(value) || value.getDefiningOp<DequantizeOp>();
}

/// Whether `op` scales an operand or the result of a float matmul by one
/// number, which the matmul's kernel then does at no cost.
static bool scalesMatMul(Operation *op) {
  if (!isa<MulOp, DivOp>(op) || !isConstant(op->getOperand(1)) ||
      getTensorType(op->getOperand(1)).getNumElements() != 1)
    return false;
  auto isFloatMatMul = [](Operation *other) {
    return isa_and_nonnull<MatMulOp>(other) && !roundsDynamically(other) &&
           isF32Tensor(other->getOperand(0));
  };
  return isFloatMatMul(op->getOperand(0).getDefiningOp()) ||
         (op->hasOneUse() && isFloatMatMul(*op->user_begin()));
}

namespace {

class WorkCounter {
public:
  WorkCounter(const QuantizeState &state, func::FuncOp network,
              const SeenShapes &seen, Spelling spelling)
      : seen(seen), target(state.getTarget()),
        layouts(state, network, seen, spelling) {}

  void countNet(Block &body, llvm::MapVector<Operation *, Work> &counts) {
    for (Operation &op : body.without_terminator()) {
      if (isa<NestingOpInterface>(op)) {
        countNet(chooseNet(&op), counts);
      } else if (op.getNumResults() != 0 &&
                 layouts.skipAbsent(op.getResult(0)) == op.getResult(0) &&
                 !llvm::all_of(op.getOperands(), isConstant)) {
        countOp(&op, counts[&op]);
      }
    }
    // The results leave in the plain order.
    for (Value result : body.getTerminator()->getOperands()) {
      result = layouts.skipAbsent(result);
      if (auto *found = counts.find(result.getDefiningOp());
          found != counts.end())
        countReordering(result, Order::Plain, found->second);
    }
  }

private:
  double count(Value value) const { return countElements(value, seen); }

  /// Returns the branch of `holder` that the run took.
  Block &chooseNet(Operation *holder) const {
    SmallVector<Block *, 2> nets = getNestedNets(holder);
    const auto *taken = llvm::find_if(nets, [&](Block *net) {
      return llvm::any_of(*net, [&](Operation &op) {
        return op.getNumResults() != 0 &&
               seen.contains(getTensorName(op.getResult(0)));
      });
    });
    return *(taken == nets.end() ? nets.front() : *taken);
  }

  /// Adds a separate elementwise op over the result of `op`.
  void countPass(Operation *op, Work &work) const {
    work.add(Kind::Node, 1);
    work.add(Kind::FloatElement, count(op->getResult(0)));
  }

  /// Adds a layer that computes in float, with the casts of its operands.
  void countFloatLayer(Operation *op, Work &work) const {
    // Uniform kernels need no patches for any usual number of channels.
    constexpr int64_t kUniformBlock = 4;
    Value input = op->getOperand(0);
    Value weights = op->getOperand(1);
    bool hasFixedWeights = layouts.hasFixedWeights(op);
    if (isQuantized(input.getType())) {
      work.add(Kind::Node, 1);
      work.add(Kind::Dequantize, count(input));
    }
    bool isEncoded =
        isQuantized(weights.getType()) || weights.getDefiningOp<DecodeOp>();
    if (isEncoded && !hasFixedWeights)
      work += countDecoding(weights, seen);
    if (isQuantized(op->getResult(0).getType())) {
      work.add(Kind::Node, 1);
      work.add(Kind::Quantize, count(op->getResult(0)));
    }
    // The runtime cannot fold a batch norm into weights that may change.
    if (!hasFixedWeights && !isEncoded && isFixed(weights))
      for (size_t left = getFusedNames(op).size(); left != 0; --left)
        countPass(op, work);
    countLayer(op, /*onIntegers=*/false, hasFixedWeights, seen, work,
               target.hasUniformKernels ? kUniformBlock : layouts.getBlock());
  }

  void countWeighted(Operation *op, Work &work) {
    Value input = op->getOperand(0);
    auto matmul = dyn_cast<MatMulOp>(op);
    auto decode = op->getOperand(1).getDefiningOp<DecodeOp>();
    Encoding format = decode ? decode.getFormat() : Encoding();
    bool isDynamic = roundsDynamically(op);
    // A layer takes about as long to start as two plain ops.
    work.add(Kind::Node, 1);
    if (matmul && format.block.blockSize && isDynamic) {
      countBlockMatMul(op, format.element.bits, format.block.blockSize, seen,
                       work);
    } else if (isDynamic || hasIntegerKernel(op, target)) {
      // The layers that read one tensor round it once.
      if (isDynamic && rounded.insert(skipDynamicRounding(input)).second)
        for (Kind kind : {Kind::Reduce, Kind::Quantize})
          work.add(kind, count(input));
      countLayer(op, /*onIntegers=*/true, /*hasFixedWeights=*/false, seen,
                 work);
    } else {
      countFloatLayer(op, work);
    }
    if (!matmul || target.hasUniformKernels)
      return;
    // A bias joins a static kernel only if the rows can be made one matrix.
    RankedTensorType type = matmul.getType();
    if (matmul.getBias() && !isDynamic && type.getRank() > 2) {
      if (type.hasStaticShape())
        work.add(Kind::Node, 2);
      else
        countPass(op, work);
    }
    if (matmul.getClampAttr() && isF32Tensor(matmul))
      countPass(op, work);
  }

  /// The file gathers the rows and their scales, casts and multiplies.
  void countIntegerGather(GatherOp gather, Work &work) const {
    double rows = count(gather.getIndices());
    work.add(Kind::Node, 3);
    work.add(Kind::Copy, 4 * (2 * count(gather) + rows));
    work.add(Kind::FloatElement, count(gather));
    work.add(Kind::Row, rows);
  }

  void countComposite(CompositeOp composite, Work &work) const {
    for (Operation &inner : composite.getBody().getOps())
      if (isa<WeightedOpInterface, RecurrentOp>(inner))
        countLayer(&inner,
                   isQuantized(inner.getOperand(0).getType()) ||
                       roundsDynamically(&inner),
                   /*hasFixedWeights=*/true, seen, work);
    work.add(Kind::Function, count(composite->getResult(0)));
  }

  /// Each tensor changes its order once, for all readers.
  void countReordering(Value value, Order order, Work &work) {
    Order own = layouts.getOrder(value);
    if (target.hasUniformKernels || own == order || isFixed(value) ||
        count(value) == 0 || getTensorType(value).getRank() < 3)
      return;
    Shape shape = getSeenShape(value, seen);
    bool moves =
        shape[1] > 1 && getNumElements(ShapeRef(shape).drop_front(2)) > 1;
    // The kernel that makes blocks can read a tensor with the channels last.
    // Any other change of order goes through the plain order.
    bool isDirect =
        order == Order::Blocked && value.getDefiningOp<TransposeOp>();
    for (Order side : {own, order}) {
      if (side == Order::Plain || (isDirect && side == own) ||
          !reordered.insert({value, static_cast<int>(side)}).second)
        continue;
      work.add(Kind::Node, 1);
      if (side == Order::Blocked)
        work.add(Kind::Reorder, count(value));
      else if (moves)
        work.add(Kind::Transpose,
                 count(value) * (isBesideBytes(value) ? 1 : 4));
    }
  }

  void countKernel(Operation *op, const OpLayout &layout, Work &work) {
    auto gather = dyn_cast<GatherOp>(op);
    if (auto composite = dyn_cast<CompositeOp>(op))
      countComposite(composite, work);
    else if (isa<WeightedOpInterface, RecurrentOp>(op))
      countWeighted(op, work);
    else if (gather && target.gathersPlainIntegers && canGatherIntegers(gather))
      countIntegerGather(gather, work);
    else if (layouts.isSpelledOut(op))
      countSpelledOut(op, seen, work);
    else if (isa<TransposeOp>(op) && layout.operands == Order::Blocked)
      work.add(Kind::Reorder, count(op->getResult(0)));
    else
      countUnweighted(op, layout.operands, seen, work);
    work.add(Kind::Node, 1);
    // The runtime gives each reader a cast of its own.
    if (isa<DequantizeOp>(op) && !target.hasUniformKernels)
      for (double &amount : work.amounts)
        amount *= op->getResult(0).getNumUses();
    if (auto sum = dyn_cast<AddOp>(op); sum && sum.getClampAttr() &&
                                        isF32Tensor(sum) &&
                                        !target.hasUniformKernels)
      countPass(op, work);
    for (Value value : llvm::concat<Value>(op->getOperands().take_front(),
                                           op->getResults().take_front()))
      if (!isFixed(value) && !onlyMovesElements(op))
        work.addFarBytes(count(value) * (holdsBytes(value) ? 1 : 4));
  }

  void countOp(Operation *op, Work &work) {
    OpLayout layout = layouts.place(op);
    work.order = layout.result;
    if (!layout.isFused && !scalesMatMul(op))
      countKernel(op, layout, work);
    // A convolution applies any function but a ReLU in a pass of its own.
    else if (isa<UnaryOpInterface>(op) && !isa<ClampOp>(op))
      countUnweighted(op, layout.operands, seen, work);
    if (!op->hasTrait<ReadsShapeOnly>())
      for (Value operand : op->getOperands())
        countReordering(layouts.skipAbsent(operand), layout.operands, work);
  }

  const SeenShapes &seen;
  const Target &target;
  Layouts layouts;
  DenseSet<std::pair<Value, int>> reordered;
  DenseSet<Value> rounded;
};

} // namespace

llvm::MapVector<Operation *, Work>
quantopt::countWork(const QuantizeState &state, func::FuncOp network,
                    const SeenShapes &seen, Spelling spelling) {
  llvm::MapVector<Operation *, Work> counts;
  WorkCounter(state, network, seen, spelling).countNet(network.front(), counts);
  if (!counts.empty())
    counts.back().second.add(Kind::Call, 1);
  return counts;
}
