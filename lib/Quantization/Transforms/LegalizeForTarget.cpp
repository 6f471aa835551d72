//===- LegalizeForTarget.cpp - Respells nodes for a target ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Transforms/StretchAttention.h"
#include "Transforms/Substitutes.h"
#include "Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/PlanBuilder.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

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

static LogicalResult expandBlocks(Operation *op, PatternRewriter &rewriter) {
  auto blocks = dyn_cast<DecodeOp>(op);
  if (!blocks || !blocks.getFormat().isPacked)
    return failure();
  auto packed = llvm::map_to_vector(blocks.getOperands(), getConstant);
  if (!llvm::all_of(packed, llvm::identity()))
    return failure();
  auto real = evaluateNode(blocks, packed);
  if (!real)
    return report(blocks.getLoc(), real.takeError());
  Value weights =
      createConstant(rewriter, blocks.getLoc(), real->front(), "unpacked");
  logDecision("expanded-blocks", blocks, "becomes a float constant");
  rewriter.replaceOp(blocks, weights);
  // The driver erases the roundings that no layer reads any more.
  for (Operation *reader : llvm::to_vector(weights.getUsers()))
    if (roundsDynamically(reader))
      rewriter.modifyOpInPlace(reader, [&] {
        reader->setOperand(0, skipDynamicRounding(reader->getOperand(0)));
      });
  return success();
}

static LogicalResult stretchIfLong(MatMulOp product,
                                   PatternRewriter &rewriter) {
  ShapeRef shape = product.getInput().getType().getShape();
  return success(*llvm::max_element(shape.take_back(2)) >=
                     kLeastStretchedTokens &&
                 stretchProbabilities(product, rewriter));
}

using Respell = function_ref<LogicalResult(Operation *, PatternRewriter &)>;

namespace {

struct Respelling final : RewritePattern {
  Respelling(MLIRContext *context, Respell respell, bool &changed)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context),
        respell(respell), changed(changed) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!getBackend(op).empty() || failed(respell(op, rewriter)))
      return failure();
    changed = true;
    return success();
  }

  Respell respell;
  bool &changed;
};

} // namespace

/// Tries `respell` on each op that no other back end runs. Returns whether any
/// op changed.
static bool respellAll(func::FuncOp network, Respell respell) {
  bool changed = false;
  RewritePatternSet patterns(network.getContext());
  patterns.add<Respelling>(network.getContext(), respell, changed);
  walkAndApplyPatterns(network, std::move(patterns));
  return changed;
}

static bool openComposites(func::FuncOp network, const Target &target) {
  auto isToOpen = [&](Operation *op) {
    auto composite = dyn_cast<CompositeOp>(op);
    return composite && !composite.isOpaque() && getBackend(op).empty() &&
           (composite.getWeighted() ||
            (!composite.getDomain().empty() &&
             !llvm::is_contained(target.domains, composite.getDomain())));
  };
  // The body of a composite may hold further composites.
  for (bool openedAny = false;; openedAny = true) {
    auto ops = llvm::filter_to_vector(getAllOps(network.front()), isToOpen);
    if (ops.empty())
      return openedAny;
    for (Operation *op : ops) {
      logDecision("opened", op->getResult(0),
                  "is no {0} any more, but its parts", getKindName(op));
      openComposite(cast<CompositeOp>(op));
    }
  }
}

FailureOr<bool> quantopt::legalizeForTarget(QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  const Target &target = state.getTarget();
  PassLog log("legalize-for-target", network.getLoc());
  bool changed = openComposites(network, target);
  if (changed && failed(cleanUp(network)))
    return failure();
  if (!target.hasBlockKernels && respellAll(network, expandBlocks)) {
    changed = true;
    if (failed(cleanUp(network)))
      return failure();
  }
  // Without floats, large constants could not be computed at run time.
  size_t numOps = getAllOps(network.front()).size();
  if (target.isIntegerOnly && failed(foldAllConstants(network)))
    return failure();
  changed |= numOps != getAllOps(network.front()).size();
  if (!target.hasFloats) {
    changed |=
        respellAll(network, [&](Operation *op, PatternRewriter &rewriter) {
          return substitute(op, state, rewriter);
        });
    eraseDeadNodes(network.front());
  }
  bool stretches = !target.isIntegerOnly && target.stretchesAttention &&
                   !state.getConfig().node.keepsFloatTensors();
  changed |= respellAll(network, [&](Operation *op, PatternRewriter &rewriter) {
    if (auto norm = dyn_cast<BatchNormOp>(op); norm && target.isIntegerOnly)
      return expandBatchNorm(norm, rewriter);
    if (auto product = dyn_cast<MatMulOp>(op);
        product && stretches && succeeded(stretchIfLong(product, rewriter)))
      return success();
    auto clampable = dyn_cast<ClampableOpInterface>(op);
    return clampable && !target.fusesClamp ? splitClamp(clampable, rewriter)
                                           : failure();
  });
  if (changed)
    assignNodeNames(network);
  return changed;
}
