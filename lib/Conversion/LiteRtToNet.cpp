//===- LiteRtToNet.cpp - From LiteRT's ops to ours ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each op becomes float ops between the casts that its types imply, and those
// casts are absorbed afterwards. An op that has no counterpart, or whose
// counterpart would not verify, stays as it is and is written back as it came.
//
//===----------------------------------------------------------------------===//

#include "quantopt/Conversion/LiteRt.h"

#include "LiteRtReader.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Kernels/Quantize.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

OpReader::OpReader(CompositeOp op, NetBuilder &net)
    : op(op), net(net), operands(op.getOperands()) {
  for (int64_t position : op.getAbsentInputs().value_or(ShapeRef()))
    operands.insert(operands.begin() + position, Value());
}

Placed OpReader::read(size_t index) {
  Value operand = operands[index];
  bool isStored = isQuantized(operand.getType());
  if (Tensor constant = getConstant(operand))
    return Placed::of(
        isStored ? dequantize(constant, getQuantParams(operand.getType()))
                 : constant);
  Placed placed = net.lookUp(operand);
  if (!isStored)
    return placed;
  Type real = getTensorType(placed.value).clone(net.builder.getF32Type());
  return {DequantizeOp::create(net.builder, net.loc, real, placed.value),
          placed.order};
}

std::optional<Shape> OpReader::getInts(size_t index) {
  Placed placed = getOperand(index) ? read(index) : Placed();
  if (!placed.constant || isFloat(placed.constant.getElementType()))
    return std::nullopt;
  return llvm::to_vector<6>(
      placed.getConstant(getIdentity(placed.getRank())).toVector<int64_t>());
}

std::optional<int64_t> OpReader::toAxis(int64_t axis, size_t rank) {
  axis += axis < 0 ? static_cast<int64_t>(rank) : 0;
  return axis >= 0 && std::cmp_less(axis, rank) ? std::optional(axis)
                                                : std::nullopt;
}

std::optional<Shape> OpReader::getAxes(size_t index, size_t of) {
  std::optional<Shape> axes = getInts(index);
  for (int64_t &axis :
       axes ? MutableArrayRef<int64_t>(*axes) : MutableArrayRef<int64_t>())
    axis = toAxis(axis, net.lookUp(operands[of]).getRank()).value_or(-1);
  return axes && !llvm::is_contained(*axes, -1) ? axes : std::nullopt;
}

std::optional<int64_t> OpReader::getAxis(size_t index, size_t of) {
  std::optional<Shape> axes = getAxes(index, of);
  return axes && axes->size() == 1 ? std::optional(axes->front())
                                   : std::nullopt;
}

int64_t OpReader::getInt(StringRef option, int64_t absent) {
  auto value = getOption<IntegerAttr>(option);
  return value ? value.getInt() : absent;
}

float OpReader::getFloat(StringRef option) {
  auto value = getOption<FloatAttr>(option);
  return value ? static_cast<float>(value.getValueAsDouble()) : 0;
}

Placed OpReader::clamp(const Placed &input, Clamp bounds) {
  return bounds.isIdentity()
             ? input
             : net.elementwise<ClampOp>(
                   input,
                   NamedAttribute("bounds", toAttr(op.getContext(), bounds)));
}

Converted OpReader::activate(const Placed &result) {
  auto code = static_cast<size_t>(getInt(kActivationOption));
  if (code == std::size(kActivations))
    return {net.elementwise<TanhOp>(result)};
  return code < std::size(kActivations)
             ? Converted{clamp(result, kActivations[code])}
             : Converted();
}

Converted OpReader::reshape(const Placed &input, Shape shape) {
  int64_t count = getNumElements(input.getShape());
  llvm::replace(shape, int64_t(-1), kDynamic);
  if (errorToBool(checkShape(shape)) || llvm::count_if(shape, isDynamic) > 1)
    return {};
  if (int64_t *open = llvm::find(shape, kDynamic);
      open != shape.end() && !isDynamic(count)) {
    *open = 1;
    *open = count / std::max<int64_t>(getNumElements(shape), 1);
  }
  if (!areCompatible(count, getNumElements(shape)))
    return {};
  return {net.reshape(input, shape)};
}

Converted OpReader::dropAxes(const Placed &input, ShapeRef axes) {
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(input.getShape()))
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      shape.push_back(extent);
  if (llvm::count_if(shape, isDynamic) <= 1)
    return reshape(input, shape);
  return {Placed::of(net.create<SqueezeOp>(net.straighten(input),
                                           net.makeInts("axes", axes)))};
}

static const OpConversions &getConversions() {
  static const OpConversions conversions = [] {
    OpConversions all;
    addElementwise(all);
    addMoves(all);
    addLayers(all);
    return all;
  }();
  return conversions;
}

/// Gives `real` the element type of `result`.
static Placed store(const Placed &real, Value result, NetBuilder &net) {
  Type element = getElementTypeOrSelf(result);
  if (!isQuantized(element))
    return net.cast(real, element);
  Value value = net.arrange(real);
  return {QuantizeOp::create(net.builder, net.loc,
                             getTensorType(value).clone(element), value),
          real.order};
}

/// Returns whether the results of `op` are defined in `net`.
static bool convertOp(CompositeOp op, NetBuilder &net) {
  auto found = getConversions().find(op.getOpType());
  OpReader reader(op, net);
  if (op.getDomain() != kLiteRtDomain || !op.isOpaque() ||
      found == getConversions().end() ||
      !llvm::all_of(
          llvm::concat<Type>(op.getOperandTypes(), op.getResultTypes()),
          isHeld) ||
      !llvm::all_of(llvm::seq(found->second.numOperands), [&](size_t index) {
        return bool(reader.getOperand(index));
      }))
    return false;
  Operation *before = op->getPrevNode();
  Converted results = found->second.convert(reader);
  if (errorToBool(net.takeError()) || results.size() != op.getNumResults())
    return false;
  Operation *named =
      results.front().value ? results.front().value.getDefiningOp() : nullptr;
  for (auto [placed, result] : llvm::zip_equal(results, op.getResults()))
    placed = store(placed, result, net);
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  for (Operation *made = op->getPrevNode(); made != before;
       made = made->getPrevNode()) {
    if (failed(verify(made)))
      return false;
    if (isNode(made) && !isa<TransposeOp, ReshapeOp>(made))
      setNodeName(made, getNodeName(op) + "." + made->getName().stripDialect());
    if (made == named && isNode(made))
      setNodeName(made, getNodeName(op));
  }
  for (auto [placed, result] : llvm::zip_equal(results, op.getResults()))
    net.define(result, placed);
  return true;
}

static void convertNet(Block &body) {
  NetBuilder net(body.getParentOp()->getContext());
  SmallVector<Operation *> converted;
  for (Operation &op : body) {
    net.enter(&op);
    auto composite = dyn_cast<CompositeOp>(op);
    if (composite && convertOp(composite, net)) {
      converted.push_back(&op);
      continue;
    }
    net.keep(&op);
    if (composite)
      addBody(composite);
    else
      for (Block *nested : getNestedNets(&op))
        convertNet(*nested);
  }
  for (Operation *op : llvm::reverse(converted))
    op->erase();
  eraseDeadNodes(body);
}

Error quantopt::convertLiteRtToNet(func::FuncOp network) {
  convertNet(network.front());
  network.setType(
      FunctionType::get(network.getContext(), network.getArgumentTypes(),
                        network.front().getTerminator()->getOperandTypes()));
  if (Error error = net::verifyQuietly(network))
    return makeError(
        "the shapes of its ops do not agree: {0}; export the model again",
        toString(std::move(error)));
  absorbCasts(network);
  assignNodeNames(network);
  return Error::success();
}
