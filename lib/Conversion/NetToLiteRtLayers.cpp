//===- NetToLiteRtLayers.cpp - Dense and recurrent layers for LiteRT ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtFilters.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

/// `filter` has a row for each output. With `isDynamic`, the kernel rounds each
/// row of a float input.
static Placed multiply(const Placed &input, const Filter &filter, Value bias,
                       bool isDynamic, Clamp bounds, NodeWriter &node) {
  LiteRtBuilder &file = node.file;
  Shape order = input.getOrderWithLast(std::ssize(input.order) - 1);
  Value rows = file.arrange(input, order);
  Shape shape(getTensorType(rows).getShape());
  shape.back() = filter.elements.getShape().front();
  isDynamic &= filter.params.has_value();
  SmallVector<NamedAttribute> options{
      file.fuse(bounds, node.element),
      file.makeInt("keep_num_dims", shape.size() != 2),
      file.makeInt("asymmetric_quantize_inputs", isDynamic)};
  Value weights = filter.finish(0, node.isOnIntegers() || isDynamic, file);
  return file.clamp(
      {file.create(
           "FULLY_CONNECTED",
           {rows, weights,
            bias ? filter.createBias(bias, shape.back(), rows, file) : nullptr},
           shape, node.element, options),
       order},
      bounds);
}

static Placed writeMatMul(MatMulOp op, NodeWriter &node) {
  LiteRtBuilder &file = node.file;
  if (isFixed(op.getWeights()) && op.getWeights().getType().getRank() == 2) {
    Filter filter(op.getWeights(), op.getTransposed() ? 0 : 1, file);
    if (!file.failure.empty())
      return file.fail("");
    if (!op.getTransposed())
      filter.elements = filter.elements.transpose({1, 0});
    node.useIntegersIf(filter.suitsIntegerKernel(op));
    Placed input = node.read(0U);
    if (input.getRank() == 2)
      file.matchDepthOrder(input, filter.elements);
    return multiply(input, filter, op.getBias(), roundsDynamically(op),
                    toClamp(op.getClampAttr()), node);
  }
  auto isLikeResult = [&](Value operand) {
    return isQuantized(operand.getType()) &&
           getQuantParams(operand.getType()).isPerTensor() &&
           getQuantParams(operand.getType()).type.bits ==
               getQuantParams(node.element).type.bits;
  };
  node.useIntegersIf(node.isOnIntegers() && !op.getBias() &&
                     llvm::all_of(op.getOperands(), isLikeResult));
  Placed rhs = node.read(1);
  // The kernel takes its second matrix either way round.
  bool isTransposed = op.getTransposed();
  if (rhs.order.back() + 2 == std::ssize(rhs.order)) {
    rhs = rhs.swapLastAxes();
    isTransposed = !isTransposed;
  }
  Placed product = Placed::of(file.create(
      "BATCH_MATMUL", {file.straighten(node.read(0U)), file.straighten(rhs)},
      node.getResultShape(), node.element,
      file.makeInt("adj_y", isTransposed)));
  if (op.getBias())
    product = file.elementwise("ADD", {product, node.read(2)});
  return file.clamp(product, toClamp(op.getClampAttr()));
}

namespace {

/// Unrolls one direction of a recurrent layer. LiteRT's own LSTM would carry
/// its state into the next run, and XNNPACK has none.
class Unroller {
public:
  Unroller(RecurrentOp op, int64_t direction, NodeWriter &node)
      : op(op), direction(direction), node(node), file(node.file),
        size(op.getRecurrence().getType().getDimSize(2)) {}

  /// Returns the sequence, and the last of each state, each with the axis of
  /// the directions.
  SmallVector<Placed, 3> run() {
    Shape shape = cantFail(op.inferSequenceShape(ShapeQuery()));
    int64_t numGates = op.getNumGates();
    Placed sums = addBias(multiply(node.read(op.getInput()),
                                   takeRows(op.getWeights(), 0, numGates),
                                   nullptr, false, {}, node),
                          0, numGates);
    auto start = [&](Value given) {
      return given ? file.slice(node.read(given), 0, direction, 1)
                   : Placed::of(Tensor::copyOf<float>(
                         {1, shape[2], size},
                         std::vector<float>(shape[2] * size)));
    };
    hidden = start(op.getHidden());
    cell = start(op.getCell());
    bool isReversed = direction == 1 || op.getDirection() == Direction::Reverse;
    SmallVector<Placed> steps(shape[0]);
    for (int64_t count : llvm::seq(shape[0])) {
      int64_t time = isReversed ? shape[0] - 1 - count : count;
      advance(file.slice(sums, 0, time, 1));
      steps[time] = hidden;
    }
    shape[1] = 1;
    return {file.reshape(file.concat(steps, 0), shape), hidden, cell};
  }

private:
  /// Returns the rows of `count` gates, from `first` on.
  Filter takeRows(Value weights, int64_t first, int64_t count) {
    Filter all(weights, 1, file);
    Tensor stored = all.elements.constant;
    Shape shape{count * size, stored.getShape()[2]};
    size_t rowBytes = shape[1] * getByteWidth(stored.getElementType());
    if (all.params && !all.params->isPerTensor()) {
      all.params->scales =
          ArrayRef(all.params->scales).slice(first * size, count * size).vec();
      all.params->zeroPoints.resize(count * size);
    }
    Tensor rows = Tensor::borrow({stored.getElementType(), shape},
                                 stored.getData() +
                                     (direction * op.getNumGates() + first) *
                                         size * rowBytes);
    // Weights that had to be widened or expanded end with `all`.
    return {Placed::of(rows.clone()), all.params};
  }

  /// The biases of the input's gates come first, and then those of the
  /// recurrence.
  Placed addBias(const Placed &sums, int64_t first, int64_t count) {
    if (!op.getBias())
      return sums;
    Tensor bias = getConstant(op.getBias());
    ArrayRef<float> all = bias.getValues<float>();
    return file.elementwise(
        "ADD", {sums, Placed::of(Tensor::vectorOf(all.slice(
                          (2 * direction * op.getNumGates() + first) * size,
                          count * size)))});
  }

  Placed recur(const Placed &state, int64_t first, int64_t count) {
    return addBias(multiply(state, takeRows(op.getRecurrence(), first, count),
                            nullptr, false, {}, node),
                   op.getNumGates() + first, count);
  }

  Placed activate(size_t index, Placed sums) {
    auto names =
        llvm::to_vector(op.getActivations().getAsValueRange<StringAttr>());
    index += direction * names.size() / op.getNumDirections();
    if (std::optional<APFloat> clip = op.getClip())
      sums =
          file.clamp(sums, {-clip->convertToFloat(), clip->convertToFloat()});
    return file.elementwise(
        names[index] == "Sigmoid" ? "LOGISTIC" : names[index].upper(), sums);
  }

  Placed take(const Placed &gates, int64_t gate, int64_t count = 1) {
    return file.slice(gates, 2, gate * size, count * size);
  }
  Placed add(const Placed &lhs, const Placed &rhs) {
    return file.elementwise("ADD", {lhs, rhs});
  }
  Placed mul(const Placed &lhs, const Placed &rhs) {
    return file.elementwise("MUL", {lhs, rhs});
  }

  void advance(const Placed &sums) {
    if (op.getKind() == Cell::Gru)
      return advanceGru(sums);
    Placed all = add(sums, recur(hidden, 0, op.getNumGates()));
    if (op.getKind() == Cell::Rnn) {
      hidden = activate(0, all);
      return;
    }
    // The gates are those of the input, the output, forgetting and the cell.
    Placed gates = activate(0, take(all, 0, 3));
    cell = add(mul(take(gates, 2), cell),
               mul(take(gates, 0), activate(1, take(all, 3))));
    hidden = mul(take(gates, 1), activate(2, cell));
  }

  /// The gates are those of the update, the reset and the candidate.
  void advanceGru(const Placed &sums) {
    Placed gates = activate(0, add(take(sums, 0, 2), recur(hidden, 0, 2)));
    Placed reset = take(gates, 1);
    Placed candidate =
        activate(1, add(take(sums, 2), op.getLinearBeforeReset()
                                           ? mul(reset, recur(hidden, 2, 1))
                                           : recur(mul(reset, hidden), 2, 1)));
    hidden = add(candidate, mul(take(gates, 0),
                                file.elementwise("SUB", {hidden, candidate})));
  }

  RecurrentOp op;
  int64_t direction;
  NodeWriter &node;
  LiteRtBuilder &file;
  int64_t size;
  Placed hidden, cell;
};

} // namespace

static Placed writeRecurrent(RecurrentOp op, NodeWriter &node) {
  LiteRtBuilder &file = node.file;
  if (!op.getInput().getType().hasStaticShape() ||
      op.getInput().getType().getNumElements() == 0)
    return file.failForOpenShape();
  for (Value weights : {op.getWeights(), op.getRecurrence()})
    if (!Filter(weights, 1, file).elements.constant)
      return file.fail("its weights are not constant");
  if (!file.failure.empty() || op.getLengths() || op.getPeepholes() ||
      op.getInputForget() ||
      llvm::is_contained(op.getActivations().getAsValueRange<StringAttr>(),
                         "HardSigmoid") ||
      (op.getBias() && !isConstant(op.getBias())))
    return file.fail("LiteRT's form of it has no lengths, peepholes, coupled "
                     "gates, hard sigmoid or varying bias");
  std::array<SmallVector<Placed, 2>, 3> results;
  for (int64_t direction : llvm::seq(op.getNumDirections()))
    for (auto [all, own] :
         llvm::zip_equal(results, Unroller(op, direction, node).run()))
      all.push_back(own);
  for (OpResult state : llvm::drop_begin(op.getResults()))
    file.define(state, file.concat(results[state.getResultNumber()], 0));
  return file.concat(results.front(), 1);
}

std::optional<Placed> litert::writeLayer(NodeWriter &node) {
  if (auto product = dyn_cast<MatMulOp>(node.op))
    return writeMatMul(product, node);
  if (auto recurrent = dyn_cast<RecurrentOp>(node.op))
    return writeRecurrent(recurrent, node);
  return std::nullopt;
}
