//===- LiteRtFilters.cpp - The weights and the bias of LiteRT's layers ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtFilters.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

Filter::Filter(Value weights, size_t axis, LiteRtBuilder &file) {
  auto decode = weights.getDefiningOp<DecodeOp>();
  Tensor stored = getConstant(decode ? decode.getData() : weights);
  if (!stored) {
    elements = file.lookUp(weights);
    if (isQuantized(weights.getType()))
      elements = file.convert(elements, file.builder.getF32Type());
    return;
  }
  elements = Placed::of(stored);
  if (!decode && !isQuantized(weights.getType()))
    return;
  params = findQuantParams(weights);
  // Wider weights were chosen for their accuracy, which floats keep. Halves do
  // too, unless a channel's weights are too small or too large for them.
  if (params && params->type.bits > 8) {
    constexpr float kLeastScale = 1e-8F, kMostScale = 1;
    isHalved =
        !file.isForMicro && llvm::all_of(params->scales, [](float scale) {
          return scale >= kLeastScale && scale <= kMostScale;
        });
    elements =
        Placed::of(dequantize(stored, *std::exchange(params, std::nullopt)));
    return;
  }
  if (!params || !params->type.isSigned ||
      llvm::any_of(params->zeroPoints, llvm::identity()) ||
      !(params->isPerTensor() || params->granularity == Granularity{axis})) {
    std::ignore = file.fail(
        "LiteRT takes only symmetric weights of up to 8 bits, with a scale for "
        "each channel; quantize the float model with 'target=litert'");
    params.reset();
    return;
  }
  params->type = {params->type.bits <= 4 ? 4U : 8U};
}

Value Filter::finish(size_t axis, bool readsIntegers,
                     LiteRtBuilder &file) const {
  if (isHalved) {
    Tensor floats = elements.getConstant(getIdentity(elements.getRank()));
    return file.create("DEQUANTIZE",
                       file.createConstant(floats.convertTo(ElementType::F16)),
                       floats.getShape(), file.builder.getF32Type());
  }
  if (!params)
    return file.straighten(elements);
  QuantParams own = *params;
  if (own.granularity.axis)
    own.granularity.axis = axis;
  Tensor stored = elements.getConstant(getIdentity(elements.getRank()));
  // XNNPACK misreads rows that end within a byte.
  if (stored.getShape().back() % 2 != 0)
    own.type.bits = 8;
  Value weights = file.createStored(stored, own);
  return readsIntegers ? weights
                       : file.create("DEQUANTIZE", weights, stored.getShape(),
                                     file.builder.getF32Type());
}

bool Filter::suitsIntegerKernel(Operation *layer) const {
  // XNNPACK refuses the whole model if a layer rescales by this much or more.
  constexpr float kLargestRescale = 256;
  Value input = layer->getOperand(0);
  Value result = layer->getResult(0);
  if (!params || !isQuantized(input.getType()) ||
      !isQuantized(result.getType()) ||
      getQuantParams(input.getType()).type.bits !=
          getQuantParams(result.getType()).type.bits)
    return false;
  return (layer->getNumOperands() < 3 || isConstant(layer->getOperand(2))) &&
         NodeWriter::getScale(input) * *llvm::max_element(params->scales) <
             kLargestRescale * NodeWriter::getScale(result);
}

Value Filter::createBias(Value bias, int64_t count, Value input,
                         LiteRtBuilder &file) const {
  if (bias && !isConstant(bias))
    return file.straighten(file.lookUp(bias));
  Tensor values = bias ? getConstant(bias)
                       : Tensor::vectorOf<float>(std::vector<float>(count));
  bool isStored = bias && isQuantized(bias.getType());
  if (!isQuantized(input.getType()))
    return file.createConstant(
        isStored ? dequantize(values, getQuantParams(bias.getType()))
                 : values.convertTo(getStorageType(input.getType())));
  QuantParams from = getQuantParams(input.getType());
  QuantParams sums = getSumParams(from, *params, count, 0);
  Value stored =
      file.createStored(isStored ? values : quantize(values, sums), sums);
  if (from.type.bits == 16)
    setLiteRtHint(stored.getDefiningOp(), kWideHint,
                  file.builder.getUnitAttr());
  return stored;
}
