//===- Substitutes.cpp - Spells ops with those that a target has ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Substitutes.h"

#include "Analysis/Obstacles.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
/// Each `spell` returns the value that replaces the op's result, or null.
class Speller {
public:
  Speller(Operation *op, OpBuilder &builder)
      : op(op), builder(builder), x(op->getOperand(0)) {}

  Value spell(SiluOp) { return create<MulOp>({x, create<SigmoidOp>(x)}); }

  Value spell(MishOp) {
    return create<MulOp>({x, create<TanhOp>(create<SoftplusOp>(x))});
  }

  Value spell(ReciprocalOp) {
    return create<DivOp>({constant(Tensor::copyOf<float>({}, 1.0F)), x});
  }

  /// ONNX has a bias only for a product of two matrices.
  Value spell(MatMulOp product) {
    ShapeRef shape = product.getType().getShape();
    if (shape.size() == 2 || !product.getFilterLayout() ||
        !(product.getBias() || product.getTransposed()) ||
        llvm::count_if(shape, isDynamic) > 1)
      return nullptr;
    Value rows = reshape(x, {kDynamic, product.getFilterLayout()->inputs});
    Operation *flat = builder.clone(*op);
    flat->setOperand(0, rows);
    return reshape(main = infer(flat), shape);
  }

  /// A transpose between two reshapes needs only four axes at a time, if each
  /// step brings one run of its axes forward.
  Value spell(ReshapeOp outer) {
    auto transpose = x.getDefiningOp<TransposeOp>();
    auto inner =
        transpose ? transpose.getInput().getDefiningOp<ReshapeOp>() : nullptr;
    if (!inner || !isStaticOp() || !inner.getType().hasStaticShape() ||
        inner.getType().getNumElements() == 0)
      return nullptr;
    x = inner.getInput();
    ShapeRef extents = inner.getType().getShape();
    Shape wanted(transpose.getPermutation());
    llvm::erase_if(wanted, [&](int64_t axis) { return extents[axis] == 1; });
    Shape order = wanted;
    llvm::sort(order);
    auto count = [&](const int64_t *first, const int64_t *end) {
      int64_t product = 1;
      for (int64_t axis : ShapeRef(first, end))
        product *= extents[axis];
      return product;
    };
    while (order != wanted) {
      auto [front, next] = std::ranges::mismatch(order, wanted);
      int64_t *run = llvm::find(order, *next);
      int64_t *end = std::mismatch(run, order.end(), next, wanted.end()).first;
      x = create<TransposeOp>(
          reshape(x, {count(order.begin(), front), count(front, run),
                      count(run, end), count(end, order.end())}),
          {{"permutation", builder.getDenseI64ArrayAttr({0, 2, 1, 3})}});
      std::rotate(front, run, end);
    }
    return reshape(x, outer.getType().getShape());
  }

  Value spell(ResizeOp resize) {
    if (resize.getMode() != ResizeMode::Nearest || !isStaticOp() ||
        !isConstant(resize.getTarget()))
      return nullptr;
    for (const auto &[axis, table] : resize.getTables(ShapeQuery()))
      x = create<GatherOp>(
          {x, constant(Tensor::vectorOf<int64_t>(table.indices))},
          {{"axis", builder.getI64IntegerAttr(static_cast<int64_t>(axis))}});
    return x;
  }

  /// A depthwise convolution sums each window, and a product divides.
  Value spell(AvgPoolOp pool) {
    if (!isStaticOp())
      return nullptr;
    Window window = cantFail(pool.getWindow(ShapeQuery()));
    WindowTaps taps(window);
    auto size = static_cast<float>(taps.getNumTaps());
    std::vector<float> corrections;
    for (int64_t pixel : llvm::seq(taps.getNumOutputPixels()))
      corrections.push_back(size / static_cast<float>(taps.getDivisor(
                                       pixel, pool.getCountPadding())));
    ShapeRef shape = pool.getType().getShape();
    Shape kernel{shape[1], 1};
    llvm::append_range(kernel, pool.getKernel());
    Value filters = constant(Tensor::copyOf<float>(
        kernel, std::vector<float>(getNumElements(kernel), 1 / size)));
    main = convolve({x, filters}, window, shape[1], {});
    return create<MulOp>({main, constant(Tensor::copyOf<float>(
                                    shape.drop_front(2), corrections))});
  }

  /// Zeros go between the pixels, and the mirrored filters slide over them.
  Value spell(ConvTransposeOp transposed) {
    Tensor weights = getConstant(transposed.getWeights());
    if (!weights || !isStaticOp())
      return nullptr;
    Window window = cantFail(transposed.getGeometry(ShapeQuery())).window;
    for (auto [index, axis] : llvm::enumerate(window)) {
      spread(static_cast<int64_t>(index) + 2, axis.stride);
      axis.input *= std::exchange(axis.stride, 1);
      axis.padBefore = axis.getSpan() - 1 - axis.padBefore;
    }
    FilterLayout from = *transposed.getFilterLayout();
    Shape shape(weights.getShape());
    shape[0] = from.groups * from.outputs;
    shape[1] = from.inputs;
    Tensor mirrored({ElementType::F32, shape});
    from.forEachFilter(weights.getData<float>(), [&](int64_t input,
                                                     int64_t output,
                                                     ArrayRef<float> taps) {
      llvm::copy(llvm::reverse(taps),
                 mirrored.getData<float>() +
                     (output * from.inputs + input % from.inputs) * from.taps);
    });
    SmallVector<Value> operands{x, constant(mirrored)};
    if (transposed.getBias())
      operands.push_back(transposed.getBias());
    return main = convolve(operands, window, from.groups,
                           transposed.getClampAttr());
  }

  /// The op of this value takes over the node's name. If it is null, the last
  /// new op does.
  Value main;

private:
  bool isStaticOp() const {
    return getTensorType(x).hasStaticShape() &&
           getTensorType(op->getResult(0)).hasStaticShape();
  }

  Value constant(const Tensor &values) {
    return createConstant(builder, op->getLoc(), values, getNodeName(op));
  }

  Value infer(Operation *node) {
    node->getResult(0).setType(getTensorType(x).clone(
        cantFail(cast<NodeOpInterface>(node).inferShape(ShapeQuery()))));
    setNodeName(node, getNodeName(op) + "." + node->getName().stripDialect());
    return node->getResult(0);
  }

  template <typename Op>
  Value create(ValueRange operands, ArrayRef<NamedAttribute> attributes = {}) {
    return infer(
        builder.create(OperationState(op->getLoc(), Op::getOperationName(),
                                      operands, x.getType(), attributes)));
  }

  Value reshape(Value value, ShapeRef shape) {
    Shape extents(shape);
    llvm::replace(extents, kDynamic, int64_t(-1));
    return create<ReshapeOp>(
        {value, constant(Tensor::vectorOf<int64_t>(extents))});
  }

  Value pad(Value value, ShapeRef amounts) {
    return create<PadOp>(
        {value, constant(Tensor::vectorOf(amounts))},
        {{"mode",
          builder.getI32IntegerAttr(static_cast<int32_t>(PadMode::Constant))}});
  }

  /// Puts `stride - 1` zeros after each element of `x` along `axis`.
  void spread(int64_t axis, int64_t stride) {
    if (stride == 1)
      return;
    Shape shape(getTensorType(x).getShape());
    Shape split = shape;
    split.insert(split.begin() + axis + 1, 1);
    Shape amounts(2 * split.size(), 0);
    amounts[split.size() + axis + 1] = stride - 1;
    shape[axis] *= stride;
    x = reshape(pad(reshape(x, split), amounts), shape);
  }

  /// Pads or crops the input so that `window` has its number of outputs.
  Value convolve(SmallVector<Value> operands, const Window &window,
                 int64_t groups, Attribute clamp) {
    size_t rank = window.size() + 2;
    Shape strides, dilations, pads(2 * window.size()), crops(2 * rank, 0);
    for (auto [index, axis] : llvm::enumerate(window)) {
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
      for (auto [end, amount] :
           llvm::enumerate(std::array{axis.padBefore, axis.getOverhang()})) {
        pads[end * window.size() + index] = std::max<int64_t>(amount, 0);
        crops[end * rank + index + 2] = std::min<int64_t>(amount, 0);
      }
    }
    if (*llvm::min_element(crops) < 0)
      operands[0] = crop(operands[0], crops);
    SmallVector<NamedAttribute> attributes{
        {"strides", builder.getDenseI64ArrayAttr(strides)},
        {"dilations", builder.getDenseI64ArrayAttr(dilations)},
        {"pads", builder.getDenseI64ArrayAttr(pads)},
        {"groups", builder.getI64IntegerAttr(groups)}};
    if (clamp)
      attributes.emplace_back("clamp", clamp);
    return create<ConvOp>(operands, attributes);
  }

  /// Crops `value`. The `amounts` are laid out as for `pad`, and none is
  /// positive.
  Value crop(Value value, ShapeRef amounts) {
    Shape starts, ends, axes;
    for (auto [axis, extent] :
         llvm::enumerate(getTensorType(value).getShape())) {
      axes.push_back(static_cast<int64_t>(axis));
      starts.push_back(-amounts[axis]);
      ends.push_back(extent + amounts[amounts.size() / 2 + axis]);
    }
    return create<SliceOp>({value, constant(Tensor::vectorOf<int64_t>(starts)),
                            constant(Tensor::vectorOf<int64_t>(ends))},
                           {{"axes", builder.getDenseI64ArrayAttr(axes)}});
  }

  Operation *op;
  OpBuilder &builder;
  Value x;
};
} // namespace

static bool needsSubstitute(Operation *op, const QuantizeState &state) {
  const Target &target = state.getTarget();
  if (target.hasFloats || !isa<NodeOpInterface>(op) ||
      !isF32Tensor(op->getResult(0)) || !isF32Tensor(op->getOperand(0)))
    return false;
  if (isa<MatMulOp>(op))
    return !target.fusesBatchedBias;
  const Target::OpSupport *support = target.find(op->getName().getStringRef());
  if (!support)
    return !(target.hasTables && isa<UnaryOpInterface>(op));
  return !findLackingVariant(*support, op, state.getConfig().node).empty();
}

LogicalResult quantopt::substitute(Operation *op, const QuantizeState &state,
                                   PatternRewriter &rewriter) {
  if (!needsSubstitute(op, state))
    return failure();
  Speller speller(op, rewriter);
  Value same = llvm::TypeSwitch<Operation *, Value>(op)
                   .Case<AvgPoolOp, ConvTransposeOp, MatMulOp, MishOp,
                         ReciprocalOp, ReshapeOp, ResizeOp, SiluOp>(
                       [&](auto typed) { return speller.spell(typed); })
                   .Default(Value());
  if (!same || same == op->getOperand(0))
    return failure();
  Operation *heir = (speller.main ? speller.main : same).getDefiningOp();
  setNodeName(heir, getNodeName(op));
  if (getFusedNames(heir).empty())
    inheritNames(heir, op);
  logDecision("substituted", op->getResult(0),
              "is spelled with ops that the target has");
  same.setType(op->getResult(0).getType());
  rewriter.replaceOp(op, same);
  return success();
}
