//===- LegalizeForTarget.cpp - Respells nodes for a target ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// From this many tokens on, the mean probability is under half a step of 8
/// bits.
static constexpr int64_t kLeastTokens = 512;

static LogicalResult splitClamp(ClampableOpInterface op,
                                PatternRewriter &rewriter) {
  Clamp clamp = op.getFusedClamp();
  if (clamp.isIdentity())
    return failure();
  rewriter.setInsertionPointAfter(op);
  Value result = op->getResult(0);
  auto separate = ClampOp::create(
      rewriter, op.getLoc(), result.getType(), result,
      toAttr(op.getContext(), clamp),
      rewriter.getStringAttr(getNodeName(op) + ".clamp"), nullptr);
  rewriter.replaceAllUsesExcept(result, separate, separate);
  rewriter.modifyOpInPlace(op, [&] { op.setFusedClamp({}); });
  logDecision("split-clamps", result, "leaves its clamp to a node of its own");
  return success();
}

/// A depthwise convolution rounds once, where a product and a sum round twice.
static LogicalResult expandBatchNorm(BatchNormOp norm,
                                     PatternRewriter &rewriter) {
  auto parameters =
      llvm::map_to_vector(norm.getOperands().drop_front(), getConstant);
  if (!isF32Tensor(norm) || !llvm::all_of(parameters, llvm::identity()))
    return failure();
  ChannelAffine affine = norm.getAffine(parameters);
  int64_t channels = std::ssize(affine.factors);
  int64_t rank = norm.getType().getRank();
  auto add = [&](ArrayRef<double> values, size_t constantRank) {
    Shape shape(constantRank, 1);
    shape[0] = channels;
    return createConstant(
        rewriter, norm.getLoc(),
        Tensor::copyOf<double>(shape, values).convertTo(ElementType::F32),
        getNodeName(norm));
  };
  Operation *result = nullptr;
  if (rank == 3 || rank == 4) {
    SmallVector<Value> operands{norm.getInput(), add(affine.factors, rank),
                                add(affine.terms, 1)};
    result = ConvOp::create(
        rewriter, norm.getLoc(), norm.getType(), operands,
        NamedAttribute("groups", rewriter.getI64IntegerAttr(channels)));
  } else {
    Value factors = add(affine.factors, rank - 1);
    Value terms = add(affine.terms, rank - 1);
    Value product =
        MulOp::create(rewriter, norm.getLoc(), TypeRange(norm.getType()),
                      ValueRange{norm.getInput(), factors});
    result = AddOp::create(rewriter, norm.getLoc(), TypeRange(norm.getType()),
                           ValueRange{product, terms});
  }
  setNodeName(result, getNodeName(norm));
  inheritNames(result, norm);
  logDecision("expanded-norms", norm, "becomes a {0}", result->getName());
  rewriter.replaceOp(norm, result);
  return success();
}

/// Over many tokens, most probabilities would round to zero. So each row gets
/// a peak of 1, and the product is divided by the row's sum instead.
static LogicalResult stretchProbabilities(MatMulOp product,
                                          PatternRewriter &rewriter) {
  auto softmax = product.getInput().getDefiningOp<SoftmaxOp>();
  RankedTensorType type = product.getInput().getType();
  int64_t last = type.getRank() - 1;
  if (!softmax || softmax.getLog() ||
      static_cast<int64_t>(softmax.getAxis()) != last ||
      !isF32Tensor(softmax) || product.getBias() ||
      !cast<ClampableOpInterface>(*product).getFusedClamp().isIdentity() ||
      *llvm::max_element(type.getShape().take_back(2)) < kLeastTokens)
    return failure();

  auto name = [&](StringRef suffix) {
    return rewriter.getStringAttr(getNodeName(product) + suffix);
  };
  auto reduce = [&](Value rows, ReduceKind kind, StringRef suffix) {
    Shape shape(type.getShape());
    shape.back() = 1;
    return ReduceOp::create(rewriter, product.getLoc(), type.clone(shape), rows,
                            ReduceKindAttr::get(rewriter.getContext(), kind),
                            rewriter.getDenseI64ArrayAttr(last),
                            rewriter.getUnitAttr(), name(suffix), nullptr);
  };
  auto divide = [&](Value dividend, Value divisor, StringRef suffix) {
    auto quotient =
        DivOp::create(rewriter, product.getLoc(), TypeRange(dividend.getType()),
                      ValueRange{dividend, divisor});
    setNodeName(quotient, name(suffix).getValue());
    return quotient;
  };
  Value stretched =
      divide(softmax, reduce(softmax, ReduceKind::Max, ".peaks"), ".stretched");
  rewriter.modifyOpInPlace(product, [&] { product->setOperand(0, stretched); });
  rewriter.setInsertionPointAfter(product);
  DivOp result = divide(product, reduce(stretched, ReduceKind::Sum, ".sums"),
                        ".normalized");
  rewriter.replaceAllUsesExcept(product, result, result);
  logDecision("stretched", product, "reads probabilities that peak at 1");
  return success();
}

namespace {
/// Applies `Respell` to the ops or the interface `Root`, where we run them.
template <typename Base, typename Root,
          LogicalResult (*Respell)(Root, PatternRewriter &)>
struct Respelling final : Base {
  Respelling(MLIRContext *context, bool &changed)
      : Base(context), changed(changed) {}

  LogicalResult matchAndRewrite(Root op,
                                PatternRewriter &rewriter) const override {
    if (!getBackend(op).empty() || failed(Respell(op, rewriter)))
      return failure();
    changed = true;
    return success();
  }

  bool &changed;
};

using SplitClamp = Respelling<OpInterfaceRewritePattern<ClampableOpInterface>,
                              ClampableOpInterface, splitClamp>;
using ExpandBatchNorm =
    Respelling<OpRewritePattern<BatchNormOp>, BatchNormOp, expandBatchNorm>;
using StretchProbabilities =
    Respelling<OpRewritePattern<MatMulOp>, MatMulOp, stretchProbabilities>;
} // namespace

bool quantopt::legalizeForTarget(QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  const Target &target = state.getTarget();
  PassLog log("legalize-for-target", network.getLoc());
  MLIRContext *context = network.getContext();
  RewritePatternSet patterns(context);
  bool changed = false;
  if (target.isIntegerOnly)
    patterns.add<ExpandBatchNorm>(context, changed);
  else if (!state.getConfig().node.weightOnly)
    patterns.add<StretchProbabilities>(context, changed);
  if (!target.fusesClamp)
    patterns.add<SplitClamp>(context, changed);
  walkAndApplyPatterns(network, std::move(patterns));
  if (changed)
    assignNodeNames(network);
  return changed;
}
