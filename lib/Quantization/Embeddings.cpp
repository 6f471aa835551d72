//===- Embeddings.cpp - Quantizes embedding tables ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Phases.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

bool quantopt::isEmbedding(Operation *op) {
  // A scale for each shorter row would save too little.
  constexpr int64_t kLeastWidth = 8;
  auto gather = dyn_cast<GatherOp>(op);
  return gather && gather.getAxis() == 0 && isF32Tensor(gather.getInput()) &&
         isConstant(gather.getInput()) &&
         gather.getInput().getType().getRank() == 2 &&
         gather.getInput().getType().getDimSize(1) >= kLeastWidth &&
         gather.getInput().getType().getDimSize(0) > 0;
}

Expected<QuantizedWeights> quantopt::quantizeTable(Operation *op,
                                                   const NodeConfig &config) {
  Tensor table = getConstant(cast<GatherOp>(op).getInput());
  QuantScheme scheme = QuantScheme().setQType(
      {std::max<unsigned>(config.weights.bits, 8), true, true});
  if (config.weights.level != QuantScheme::Level::Tensor)
    scheme.setLevel(QuantScheme::Level::Channel);
  QO_ASSIGN(GroupRanges ranges, scheme.computeRange(table, {}));
  QuantParams params = scheme.computeQParams(
      ranges, config.weights.getScaleMin(scheme.qType.bits));

  return QuantizedWeights{params, quantize(table, params)};
}

// A runtime would dequantize the whole table before each gather, so the rows
// are gathered as plain integers, and scaled afterwards.
Value quantopt::rewriteEmbedding(Operation *op, const QuantizedWeights &table,
                                 OpBuilder &builder) {
  auto gather = cast<GatherOp>(op);
  const QuantParams &params = table.params;
  Location loc = op->getLoc();
  auto name = [&](StringRef suffix) {
    return builder.getStringAttr(getNodeName(op) + suffix);
  };
  RankedTensorType type = gather.getType();
  Value stored = createConstant(builder, loc, table.stored,
                                name(".quantized_table").getValue());
  gather.getInputMutable().assign(stored);
  gather.getResult().setType(type.clone(getElementTypeOrSelf(stored)));
  builder.setInsertionPointAfter(op);
  Value scales = createConstant(
      builder, loc,
      Tensor::vectorOf<float>(params.scales)
          .reshape(params.isPerTensor() ? Shape()
                                        : Shape{std::ssize(params.scales), 1}),
      name(".scales").getValue());
  if (!params.isPerTensor()) {
    Shape shape(type.getShape());
    shape.back() = 1;
    scales = GatherOp::create(builder, loc, type.clone(shape), scales,
                              gather.getIndices(), 0, name(".scales"), nullptr);
  }
  Value steps =
      CastOp::create(builder, loc, type, gather, name(".steps"), nullptr);
  return MulOp::create(builder, loc, type, steps, scales, name(".scaled"),
                       nullptr);
}
