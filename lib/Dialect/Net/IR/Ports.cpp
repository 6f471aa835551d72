//===- Ports.cpp - Integer inputs and outputs -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Ports.h"

#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"

using namespace mlir;
using namespace quantopt;

Expected<std::optional<QuantParams>> net::getPortParams(Type type,
                                                        DictionaryAttr attrs) {
  if (isQuantized(type))
    return getQuantParams(type);
  if (!attrs || !attrs.contains(kScaleAttr) || !isHeld(type))
    return std::nullopt;
  ElementType storage = getStorageType(type);
  if (isFloat(storage) || storage == ElementType::Bool)
    return makeError("'{0}' needs a tensor of integers", kScaleAttr);
  QuantParams params{
      {8 * static_cast<unsigned>(getByteWidth(storage)), !isUnsigned(storage)}};
  if (auto scale = attrs.getAs<FloatAttr>(kScaleAttr))
    params.scales = {static_cast<float>(scale.getValueAsDouble())};
  else if (auto scales = attrs.getAs<DenseF32ArrayAttr>(kScaleAttr))
    params.scales = scales.asArrayRef();
  params.zeroPoints.resize(params.scales.size());
  if (auto zero = attrs.getAs<IntegerAttr>(kZeroPointAttr))
    params.zeroPoints = {static_cast<int32_t>(zero.getInt())};
  else if (auto zeros = attrs.getAs<DenseI32ArrayAttr>(kZeroPointAttr))
    params.zeroPoints = zeros.asArrayRef();
  if (auto axis = attrs.getAs<IntegerAttr>(kScaleAxisAttr))
    params.granularity.axis = axis.getInt();
  QO_TRY(getQuantizedType(type.getContext(), params,
                          cast<ShapedType>(type).getShape())
             .takeError());
  return params;
}

DictionaryAttr net::addPortParams(MLIRContext *context, DictionaryAttr attrs,
                                  const QuantParams &params) {
  Builder builder(context);
  NamedAttrList list(attrs);
  if (std::optional<size_t> axis = params.granularity.axis) {
    list.set(kScaleAttr, builder.getDenseF32ArrayAttr(params.scales));
    list.set(kZeroPointAttr, builder.getDenseI32ArrayAttr(params.zeroPoints));
    list.set(kScaleAxisAttr,
             builder.getI64IntegerAttr(static_cast<int64_t>(*axis)));
  } else {
    list.set(kScaleAttr, builder.getF32FloatAttr(params.scales[0]));
    list.set(kZeroPointAttr, builder.getI32IntegerAttr(params.zeroPoints[0]));
  }
  return list.getDictionary(context);
}
