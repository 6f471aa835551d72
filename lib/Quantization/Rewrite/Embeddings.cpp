//===- Embeddings.cpp - Quantizes embedding tables ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/Embeddings.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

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

Value quantopt::findScaledRows(Value rows) {
  if (!rows.getDefiningOp<GatherOp>() || !rows.hasOneUse())
    return nullptr;
  auto steps = dyn_cast<CastOp>(*rows.user_begin());
  if (!steps || !steps->hasOneUse())
    return nullptr;
  auto scaled = dyn_cast<MulOp>(*steps->user_begin());
  return scaled ? scaled.getResult() : Value();
}
