//===- StretchAttention.cpp - Probabilities that peak at 1 ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/StretchAttention.h"

#include "Analysis/Attention.h"
#include "Analysis/Obstacles.h"
#include "State/Observers.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Value quantopt::stretchProbabilities(MatMulOp product, RewriterBase &rewriter) {
  auto softmax = product.getInput().getDefiningOp<SoftmaxOp>();
  RankedTensorType type = product.getInput().getType();
  int64_t last = type.getRank() - 1;
  if (!softmax || softmax.getLog() ||
      static_cast<int64_t>(softmax.getAxis()) != last ||
      !isF32Tensor(softmax) || product.getBias() ||
      !net::getFusedClamp(product).isIdentity())
    return nullptr;

  rewriter.setInsertionPoint(product);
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
  return result;
}

Error quantopt::stretchAttention(QuantizeState &state) {
  const Target::OpSupport *support =
      state.getTarget().find(MatMulOp::getOperationName());
  // No statistics tell the range of the new product, so it must be in float.
  if (state.getTarget().isIntegerOnly || !support ||
      support->floatResult == Target::FloatResult::Never)
    return Error::success();
  IRRewriter rewriter(state.getModule().getContext());
  SmallVector<std::pair<MatMulOp, Value>> stretched;
  for (Operation *op : getAllOps(state.getBody())) {
    auto product = dyn_cast<MatMulOp>(op);
    if (!product || !readsLongRows(product, state) ||
        !state.findStatistics(product.getInput()))
      continue;
    const NodeConfig &config = state.getNodeConfig(product);
    if (config.outputInt32 || config.keepsFloatTensors() ||
        findObstacle(op, state))
      continue;
    if (Value quotient = stretchProbabilities(product, rewriter))
      stretched.emplace_back(product, quotient);
  }
  if (stretched.empty())
    return Error::success();

  // Statistics are kept by name, so the new nodes need their final names first.
  assignNodeNames(state.getNetwork());
  auto &layers = state.getStatistics().getLayers();
  for (auto [product, quotient] : stretched) {
    NodeConfig config = state.getNodeConfig(product);
    state.setNodeConfig(quotient, config);
    if (auto found = layers.find(getTensorName(product));
        found != layers.end()) {
      TensorStatistics moved = std::move(found->second);
      layers.erase(found);
      QO_TRY(state.getStatistics().merge(getTensorName(quotient),
                                         std::move(moved)));
    }
    QO_ASSIGN(TensorStatistics even, makeEvenStatistics(Clamp{0, 1}));
    QO_TRY(state.getStatistics().merge(getTensorName(product.getInput()),
                                       std::move(even)));
  }
  return Error::success();
}
