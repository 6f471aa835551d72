//===- ExportedValues.cpp - The tensors and casts of each value -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExportedValues.h"
#include "ExportOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

/// Whether quantizing to `params` saturates at least as tightly as `clamp`.
static bool absorbs(const QuantParams &params, Clamp clamp) {
  return llvm::all_of(llvm::seq(params.scales.size()), [&](size_t group) {
    return params.quantize(clamp.min, group) == params.type.getMin() &&
           params.quantize(clamp.max, group) == params.type.getMax();
  });
}

/// Integer kernels take low-bit weights only as bytes, so the file packs them
/// only on request, or where the op runs in float anyway.
static bool shouldPack(Value constant) {
  if (auto decode = constant.getDefiningOp<DecodeOp>())
    return decode.getFormat().element.bits <= 4;
  auto config = constant.getParentRegion()
                    ->getParentOfType<ModuleOp>()
                    ->getAttrOfType<DictionaryAttr>(kConfigAttr);
  auto request = config ? config.getAs<BoolAttr>("pack_weights") : nullptr;
  return isQuantized(constant.getType()) &&
         getQuantParams(constant.getType()).type.bits <= 4 &&
         llvm::all_of(constant.getUsers(), [&](Operation *user) {
           return (request && request.getValue()) || isa<DequantizeOp>(user);
         });
}

Exported &ExportedValues::lookUp(Value value, const Twine &useName) {
  auto decode = value.getDefiningOp<DecodeOp>();
  auto constant =
      (decode ? Value(decode.getData()) : value).getDefiningOp<ConstantOp>();
  if (!constant)
    return values[value];
  // Equal constants share one initializer, whether or not CSE has run.
  Type type = getElementTypeOrSelf(value);
  if (std::optional<QuantParams> params = findQuantParams(value);
      params && decode)
    type =
        llvm::expectedToOptional(getQuantizedType(value.getContext(), *params,
                                                  decode.getType().getShape()))
            .value_or(Type());
  Value first = type ? constants.try_emplace({constant.getValue(), type}, value)
                           .first->second
                     : value;
  bool isNew = !values.contains(first);
  Exported &exported = values[first];
  if (isNew) {
    auto name = dyn_cast_or_null<StringAttr>(getOnnxHint(constant, kNameHint));
    exported.baseName = name ? name.str() : useName.str();
    exported.isFourBit = shouldPack(value);
    exported.stored = writer.addInitializer(
        exported.baseName, getConstant(constant), exported.isFourBit);
  }
  return exported;
}

std::string ExportedValues::readStored(Value value, const Twine &useName) {
  return lookUp(value, useName).stored;
}

std::string ExportedValues::readReal(Value value, const Twine &useName) {
  Exported &exported = lookUp(value, useName);
  // A `net.decode` without parameters also ends here, but `exportOp` refuses
  // it.
  if (!isQuantized(value.getType()) && !findQuantParams(value))
    return exported.stored;
  if (exported.real.empty())
    exported.real =
        addCast("DequantizeLinear", exported.stored, value, exported);
  return exported.real;
}

std::string ExportedValues::addCast(StringRef opType, const std::string &input,
                                    Value value, Exported &exported) {
  QuantParams params = *findQuantParams(value);
  const auto &[axis, blockSize] = params.granularity;
  if (exported.scale.empty()) {
    Shape shape =
        params.granularity.getGroupShape(getTensorType(value).getShape());
    exported.scale =
        writer.addInitializer(exported.baseName + "_scale",
                              Tensor::copyOf<float>(shape, params.scales));
    exported.zeroPoint =
        writer.addInitializer(exported.baseName + "_zero_point",
                              Tensor::copyOf<int32_t>(shape, params.zeroPoints)
                                  .convertTo(params.type.getStorageType()),
                              exported.isFourBit);
  }
  if (params.type.bits == 16 || exported.isFourBit || blockSize) {
    writer.enter(exported.baseName);
    writer.requireOpset(21);
  }
  bool quantizes = opType == "QuantizeLinear";
  NodeWriter node = writer.addNode(
      opType, exported.baseName + (quantizes ? "_quantized" : "_dequantized"),
      {input, exported.scale, exported.zeroPoint}, "");
  if (axis)
    node.setInt("axis", static_cast<int64_t>(*axis));
  if (blockSize)
    node.setInt("block_size", blockSize);
  return node.getOutput();
}

void ExportedValues::define(Value result, StringRef baseName,
                            std::string tensor, Clamp clamp) {
  Exported exported{baseName.str()};
  auto addClamp = [&](Clamp bounds, ElementType type) {
    if (!bounds.isIdentity())
      tensor = writeClamp(writer, baseName + ".clamp", tensor, bounds, type);
  };
  if (!isQuantized(result.getType())) {
    addClamp(clamp, getStorageType(result.getType()));
    exported.stored = tensor;
  } else if (QuantParams params = getQuantParams(result.getType());
             params.type.bits == 32) {
    // QuantizeLinear has no int32, and sums need no rounding.
    addClamp(clamp, ElementType::F32);
    exported.stored = exported.real = tensor;
  } else {
    if (absorbs(params, clamp))
      clamp = {};
    if (params.type.bits < 8 || params.type.isNarrow)
      clamp = {std::max(clamp.min, params.dequantize(params.type.getMin())),
               std::min(clamp.max, params.dequantize(params.type.getMax()))};
    // Between an op and its Q, a clamp would keep the op in float. After a
    // first Q and DQ it gives the same integers.
    if (!clamp.isIdentity() &&
        isa<QuantizableOpInterface>(result.getDefiningOp()))
      tensor = addCast("DequantizeLinear",
                       addCast("QuantizeLinear", tensor, result, exported),
                       result, exported);
    addClamp(clamp, ElementType::F32);
    exported.stored = addCast("QuantizeLinear", tensor, result, exported);
  }
  values[result] = std::move(exported);
}
