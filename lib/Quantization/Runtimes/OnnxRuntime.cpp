//===- OnnxRuntime.cpp - ONNX Runtime's own kernels -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtimes/OnnxRuntime.h"

#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static constexpr StringRef kOwnDomain = "com.microsoft";

StringAttr quantopt::deriveName(Operation *op, StringRef suffix) {
  StringRef name = getNodeName(op);
  return StringAttr::get(op->getContext(),
                         (name.empty() ? op->getName().stripDialect() : name) +
                             suffix);
}

Value quantopt::applyClamp(MatMulOp op, Value value,
                           PatternRewriter &rewriter) {
  if (!op.getClampAttr())
    return value;
  return ClampOp::create(rewriter, op.getLoc(), value.getType(), value,
                         op.getClampAttr(), deriveName(op, ".clamp"), nullptr);
}

namespace {
/// Builds the ops that replace one layer. Their names start with the layer's.
struct KernelBuilder {
  Operation *layer;
  PatternRewriter &rewriter;

  template <typename Op, typename... Args>
  Value create(StringRef suffix, Type type, Args... args) {
    return Op::create(rewriter, layer->getLoc(), type, args...,
                      deriveName(layer, suffix), nullptr);
  }

  /// Names the initializer of `constant`, unless an earlier layer has.
  Value name(Value constant, StringRef suffix) {
    if (isConstant(constant) &&
        !getOnnxHint(constant.getDefiningOp(), kNameHint))
      setOnnxHint(constant.getDefiningOp(), kNameHint,
                  deriveName(layer, suffix));
    return constant;
  }

  Value constant(const Tensor &tensor, StringRef suffix) {
    return name(createConstant(rewriter, layer->getLoc(), tensor), suffix);
  }

  /// Returns the scales and the zero points, repeated to fill `shape`.
  std::array<Value, 2> addParams(const QuantParams &params, ShapeRef shape,
                                 ElementType zeroPointType) {
    std::vector<float> scales;
    std::vector<int32_t> zeroPoints;
    while (std::ssize(scales) < getNumElements(shape)) {
      llvm::append_range(scales, params.scales);
      llvm::append_range(zeroPoints, params.zeroPoints);
    }
    return {
        constant(Tensor::copyOf<float>(shape, scales), ".weights_scale"),
        constant(
            Tensor::copyOf<int32_t>(shape, zeroPoints).convertTo(zeroPointType),
            ".weights_zero_point")};
  }

  /// Returns the integers of `weights`, with their last two axes swapped if
  /// `transposes`.
  Value getIntegers(Value weights, bool transposes = false) {
    Value data = name(weights.getDefiningOp<DecodeOp>().getData(), ".weights");
    if (!transposes)
      return data;
    RankedTensorType type = getTensorType(data);
    Shape shape(type.getShape());
    auto order = llvm::to_vector(llvm::seq(type.getRank()));
    std::swap(shape.end()[-1], shape.end()[-2]);
    std::swap(order.end()[-1], order.end()[-2]);
    return create<TransposeOp>(".transpose", type.clone(shape), data,
                               ArrayRef<int64_t>(order));
  }

  /// Adds one node. A null operand is an input that is left out.
  CompositeOp addNode(StringRef domain, StringRef opType, TypeRange results,
                      ArrayRef<Value> operands,
                      ArrayRef<NamedAttribute> parameters = {}) {
    constexpr int64_t kOnnxOpset = 13;
    while (!operands.back())
      operands = operands.drop_back();
    return createOpaque(
        rewriter, layer->getLoc(),
        {domain, opType, domain.empty() ? kOnnxOpset : 1, parameters}, operands,
        results, deriveName(layer));
  }

  NamedAttribute integer(StringRef key, int64_t value) {
    return {key, rewriter.getI64IntegerAttr(value)};
  }

  /// Replaces the layer, and erases the roundings and the decodings that only
  /// the layer read.
  LogicalResult replaceBy(ValueRange results) {
    logDecision("kernels", layer->getResult(0),
                "gets a kernel for its weights");
    llvm::SetVector<Operation *> sources;
    for (Value operand : layer->getOperands())
      if (isa_and_nonnull<DecodeOp, RoundDynamicOp>(operand.getDefiningOp()))
        sources.insert(operand.getDefiningOp());
    rewriter.replaceOp(layer, results);
    for (Operation *source : sources)
      if (source->use_empty())
        rewriter.eraseOp(source);
    return success();
  }
};
} // namespace

/// Returns the parameters of `weights`, if they are decoded from bytes that
/// have one scale, or one for each index along `axis`.
static std::optional<QuantParams> findByteParams(Value weights, size_t axis) {
  std::optional<QuantParams> params = findQuantParams(weights);
  if (!params || !weights.getDefiningOp<DecodeOp>() || params->type.bits > 8 ||
      !(params->isPerTensor() || params->granularity == Granularity{axis}))
    return std::nullopt;
  return params;
}

static bool roundsWholeInput(Operation *layer) {
  auto rounding = layer->getOperand(0).getDefiningOp<RoundDynamicOp>();
  return rounding && !rounding.getBlock();
}

/// Returns the bytes, the scale and the zero point of `input`. The layers that
/// read one tensor share them.
static ValueRange quantizeDynamically(Value input, KernelBuilder &builder) {
  constexpr StringRef kOpType = "DynamicQuantizeLinear";
  for (Operation *user : input.getUsers())
    if (auto node = dyn_cast<CompositeOp>(user);
        node && node.getOpType() == kOpType && node.isOpaque() &&
        node->getNumResults() == 3 &&
        node->getBlock() == builder.layer->getBlock() &&
        node->isBeforeInBlock(builder.layer))
      return node.getResults();
  Type byte = builder.rewriter.getIntegerType(8, /*isSigned=*/false);
  CompositeOp node =
      builder.addNode("", kOpType,
                      {getTensorType(input).clone(byte),
                       RankedTensorType::get({}, builder.rewriter.getF32Type()),
                       RankedTensorType::get({}, byte)},
                      input);
  setNodeName(node, getTensorName(input) + "_quantized");
  return node.getResults();
}

/// ONNX Runtime's optimizer fuses only this exact order of nodes into its
/// dynamic kernel.
static LogicalResult useMatMulInteger(MatMulOp op, PatternRewriter &rewriter) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!roundsWholeInput(op) || !filters || !isF32Tensor(op))
    return failure();
  std::optional<QuantParams> params =
      findByteParams(op.getWeights(), filters->getOutputAxis());
  if (!params)
    return failure();
  KernelBuilder builder{op, rewriter};
  ValueRange input =
      quantizeDynamically(skipDynamicRounding(op.getInput()), builder);
  auto [scale, zeroPoint] = builder.addParams(
      *params,
      params->isPerTensor() ? Shape() : Shape{std::ssize(params->scales)},
      params->type.getStorageType());
  Value weights = builder.getIntegers(op.getWeights(), op.getTransposed());
  RankedTensorType type = op.getType();
  Value sums =
      builder
          .addNode("", "MatMulInteger", type.clone(rewriter.getI32Type()),
                   {input[0], weights, input[2], zeroPoint})
          .getResult(0);
  sums = builder.create<CastOp>(".cast", type, sums);
  Value scales =
      builder.create<MulOp>(".scales", scale.getType(), input[1], scale);
  Value result = builder.create<MulOp>(".scaled", type, sums, scales);
  if (op.getBias())
    result = builder.create<AddOp>(".add", type, result,
                                   builder.name(op.getBias(), ".bias"),
                                   /*clamp=*/nullptr);
  return builder.replaceBy(applyClamp(op, result, rewriter));
}

static LogicalResult useDynamicLstm(RecurrentOp op, PatternRewriter &rewriter) {
  if (!roundsWholeInput(op) || op.getKind() != Cell::Lstm ||
      !op.getRoundsHidden())
    return failure();
  std::optional<QuantParams> params[] = {findByteParams(op.getWeights(), 1),
                                         findByteParams(op.getRecurrence(), 1)};
  for (const std::optional<QuantParams> &each : params)
    if (!each || llvm::any_of(each->zeroPoints, llvm::identity()))
      return failure();
  KernelBuilder builder{op, rewriter};
  SmallVector<Value> operands{skipDynamicRounding(op.getInput()),
                              op.getWeights(),
                              op.getRecurrence(),
                              op.getBias(),
                              op.getLengths(),
                              op.getHidden(),
                              op.getCell(),
                              op.getPeepholes()};
  for (auto [index, each] : llvm::enumerate(params)) {
    Value weights = operands[index + 1];
    operands[index + 1] = builder.getIntegers(weights, /*transposes=*/true);
    llvm::append_range(
        operands,
        builder.addParams(*each, getTensorType(weights).getShape().drop_back(),
                          each->type.getStorageType()));
  }
  SmallVector<NamedAttribute> parameters{
      builder.integer("hidden_size",
                      op.getRecurrence().getType().getDimSize(2)),
      builder.integer("input_forget", op.getInputForget()),
      {"direction", rewriter.getStringAttr(stringifyEnum(op.getDirection()))},
      {"activations", op.getActivations()}};
  for (auto [key, value] :
       {std::pair<StringRef, Attribute>("activation_alpha", op.getAlphasAttr()),
        {"activation_beta", op.getBetasAttr()},
        {"clip", op.getClipAttr()}})
    if (value)
      parameters.emplace_back(key, value);
  return builder.replaceBy(builder
                               .addNode(kOwnDomain, "DynamicQuantizeLSTM",
                                        op.getResultTypes(), operands,
                                        parameters)
                               .getResults());
}

/// Returns the op that decodes `weights`, if the kernels take its blocks.
static DecodeOp findPackedBlocks(Value weights) {
  auto decode = weights.getDefiningOp<DecodeOp>();
  Encoding format = decode ? decode.getFormat() : Encoding();
  return format.isPacked && format.layout == BlockType::None &&
                 format.scaleType != ElementType::BF16 &&
                 format.block.blockSize >= 16 &&
                 llvm::isPowerOf2_64(format.block.blockSize)
             ? decode
             : nullptr;
}

/// The kernels take f32 scales, and the runtime folds a cast when it loads.
static Value readScales(DecodeOp blocks, KernelBuilder &builder) {
  Value scales = blocks.getScales();
  if (isF32Tensor(scales))
    return scales;
  return builder.create<CastOp>(
      ".weights_scale_f32",
      getTensorType(scales).clone(builder.rewriter.getF32Type()), scales);
}

/// Adds a node that reads the data, the scales and the zero points of `blocks`,
/// with attributes that give their format.
static Value addBlockKernel(KernelBuilder &builder, StringRef opType, Type type,
                            DecodeOp blocks, ArrayRef<Value> operands,
                            SmallVector<NamedAttribute> parameters) {
  for (auto [part, suffix] :
       llvm::zip(blocks.getOperands(), std::array{".weights", ".weights_scale",
                                                  ".weights_zero_point"}))
    builder.name(part, suffix);
  Encoding format = blocks.getFormat();
  parameters.append({builder.integer("bits", format.element.bits),
                     builder.integer("block_size", format.block.blockSize)});
  CompositeOp node =
      builder.addNode(kOwnDomain, opType, type, operands, parameters);
  // These kernels take halves too.
  if (Attribute source = builder.layer->getAttr(kSourceTypeAttr))
    node->setAttr(kSourceTypeAttr, source);
  return node.getResult(0);
}

static LogicalResult useMatMulNBits(MatMulOp op, PatternRewriter &rewriter) {
  // At this level of accuracy, the kernel rounds each block of its input.
  constexpr int64_t kInt8Level = 4;
  DecodeOp blocks = findPackedBlocks(op.getWeights());
  if (!blocks || !op.getTransposed() || !isF32Tensor(op))
    return failure();
  KernelBuilder builder{op, rewriter};
  Value result =
      addBlockKernel(builder, "MatMulNBits", op.getType(), blocks,
                     {skipDynamicRounding(op.getInput()), blocks.getData(),
                      readScales(blocks, builder), blocks.getZeroPoints(),
                      Value(), op.getBias()},
                     {builder.integer("K", blocks.getType().getDimSize(1)),
                      builder.integer("N", blocks.getType().getDimSize(0)),
                      builder.integer("accuracy_level",
                                      roundsDynamically(op) ? kInt8Level : 0)});
  return builder.replaceBy(applyClamp(op, result, rewriter));
}

static LogicalResult useGatherBlockQuantized(GatherOp op,
                                             PatternRewriter &rewriter) {
  DecodeOp blocks = findPackedBlocks(op.getInput());
  if (!blocks || op.getAxis() != 0 || !isF32Tensor(op))
    return failure();
  KernelBuilder builder{op, rewriter};
  auto addInts = [&](ShapeRef values, StringRef suffix) {
    return builder.constant(Tensor::vectorOf<int64_t>(values), suffix);
  };
  // A reshape lets a matmul with tied weights read the same initializer.
  RankedTensorType stored = blocks.getData().getType();
  int64_t rows = stored.getDimSize(0);
  Value bytes = builder.create<ReshapeOp>(
      ".rows", stored.clone({rows, stored.getNumElements() / rows}),
      blocks.getData(), addInts({rows, -1}, ".shape"), /*allow_zero=*/false);
  Shape padded(op.getType().getShape());
  padded.back() = stored.getDimSize(1) * blocks.getFormat().block.blockSize;
  Value result = addBlockKernel(
      builder, "GatherBlockQuantized", op.getType().clone(padded), blocks,
      {bytes, op.getIndices(), readScales(blocks, builder),
       blocks.getZeroPoints()},
      {builder.integer("gather_axis", 0), builder.integer("quantize_axis", 1)});
  if (int64_t depth = blocks.getType().getDimSize(1); depth != padded.back()) {
    Value starts = addInts({0}, ".starts");
    Shape lastAxis{std::ssize(padded) - 1};
    result = builder.create<SliceOp>(".slice", op.getType(), result, starts,
                                     addInts(depth, ".ends"),
                                     ShapeRef(lastAxis), /*steps=*/nullptr);
  }
  return builder.replaceBy(result);
}

namespace {
/// Spells a layer that no kernel above takes, and that so computes in float. A
/// cast and a product decode its weights. The runtime folds those when it loads
/// the model, but would run a DequantizeLinear every time.
class SpellFloatLayer final : public RewritePattern {
public:
  SpellFloatLayer(MLIRContext *context, const Target &target, bool mayExpand)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/0, context),
        target(target), mayExpand(mayExpand) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isa<WeightedOpInterface, RecurrentOp>(op))
      return failure();
    bool hasChanged = roundsDynamically(op);
    if (hasChanged)
      rewriter.modifyOpInPlace(op, [&] { setRoundsDynamically(op, false); });
    KernelBuilder builder{op, rewriter};
    for (OpOperand &use :
         op->getOpOperands().slice(1, isa<RecurrentOp>(op) ? 2 : 1)) {
      auto decode = use.get().getDefiningOp<DecodeOp>();
      Value real = mayExpand && decode ? expand(decode, builder) : Value();
      if (!real)
        continue;
      rewriter.modifyOpInPlace(op, [&] { use.set(real); });
      if (decode->use_empty())
        rewriter.eraseOp(decode);
      hasChanged = true;
    }
    return success(hasChanged);
  }

private:
  Value expand(DecodeOp decode, KernelBuilder &builder) const {
    std::optional<QuantParams> params = findQuantParams(decode);
    if (!params || !decodesAtLoad(target, *params))
      return nullptr;
    SmallVector<Attribute> parts{decode.getEncoding()};
    for (Value part : decode.getOperands())
      parts.push_back(part.getDefiningOp<ConstantOp>().getValue());
    Value &real = expanded[{builder.layer->getBlock(),
                            builder.rewriter.getArrayAttr(parts)}];
    if (real)
      return real;
    RankedTensorType type = decode.getType();
    Shape shape;
    if (std::optional<size_t> axis = params->granularity.axis) {
      shape.assign(type.getRank() - *axis, 1);
      shape.front() = std::ssize(params->scales);
    }
    auto [scales, zeroPoints] =
        builder.addParams(*params, shape, ElementType::F32);
    real = builder.create<CastOp>(".weights_steps", type,
                                  builder.getIntegers(decode));
    if (llvm::any_of(params->zeroPoints, llvm::identity()))
      real = builder.create<SubOp>(".weights_centered", type, real, zeroPoints);
    return real = builder.create<MulOp>(".weights_dequantized", type, real,
                                        scales);
  }

  const Target &target;
  bool mayExpand;
  /// Layers with equal weights share the floats, which the runtime holds.
  mutable DenseMap<std::pair<Block *, Attribute>, Value> expanded;
};
} // namespace

void quantopt::addOnnxRuntimeRewrites(RuntimeRewrites &rewrites) {
  addOnnxRuntimeBarriers(rewrites);
  rewrites.patterns.add(useMatMulInteger)
      .add(useDynamicLstm)
      .add(useMatMulNBits)
      .add(useGatherBlockQuantized);
  MLIRContext *context = rewrites.module.getContext();
  rewrites.patterns.add<SpellFloatLayer>(context, rewrites.target,
                                         rewrites.isQuantizedHere());
  // ONNX Runtime fails to fuse weights that a branch reads from an outer graph.
  setOnnxHint(rewrites.module, kLocalWeightsHint, UnitAttr::get(context));
  // ONNX Runtime has no kernels for the casts of opset 28, but the casts of its
  // own domain do the same.
  if (llvm::is_contained(rewrites.target.domains, kOwnDomain))
    setOnnxHint(rewrites.module, kCastDomainHint,
                StringAttr::get(context, kOwnDomain));
}
