//===- Schema.cpp - The layout of TOSA's flatbuffer -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schema.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantopt;

/// Lists each op and its attributes, in the order of their codes from 1. The
/// gaps are custom ops, control flow and variables.
static constexpr StringRef kOps[] = {
    "argmax axis nan_mode",
    "avg_pool2d kernel stride pad acc_type",
    "conv2d pad stride dilation local_bound acc_type",
    "conv3d pad stride dilation local_bound acc_type",
    "depthwise_conv2d pad stride dilation local_bound acc_type",
    "fft2d inverse local_bound",
    "matmul",
    "max_pool2d kernel stride pad nan_mode",
    "rfft2d local_bound",
    "transpose_conv2d out_pad stride local_bound acc_type",
    "clamp min_val max_val nan_mode",
    "erf",
    "sigmoid",
    "tanh",
    "add",
    "arithmetic_right_shift round",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "intdiv",
    "logical_and",
    "logical_left_shift",
    "logical_right_shift",
    "logical_or",
    "logical_xor",
    "maximum nan_mode",
    "minimum nan_mode",
    "mul",
    "pow",
    "sub",
    "table",
    "abs",
    "bitwise_not",
    "ceil",
    "clz",
    "cos",
    "exp",
    "floor",
    "log",
    "logical_not",
    "negate",
    "reciprocal",
    "rsqrt",
    "sin",
    "select",
    "equal",
    "greater",
    "greater_equal",
    "reduce_all axis",
    "reduce_any axis",
    "reduce_max axis nan_mode",
    "reduce_min axis nan_mode",
    "reduce_product axis",
    "reduce_sum axis",
    "concat axis",
    "pad",
    "reshape",
    "reverse axis",
    "slice",
    "tile",
    "transpose perms",
    "gather",
    "scatter",
    "resize mode",
    "cast",
    "rescale scale32 rounding_mode per_channel input_unsigned output_unsigned",
    "const",
    "identity",
    "",
    "",
    "",
    "",
    "",
    "",
    "const_shape"};

uint32_t tosa_file::getOpCode(StringRef opName) {
  if (!opName.consume_front("tosa."))
    return 0;
  const auto *found = llvm::find_if(
      kOps, [&](StringRef entry) { return entry.split(' ').first == opName; });
  return found == std::end(kOps) ? 0 : static_cast<uint32_t>(found - kOps + 1);
}

std::string tosa_file::getOpName(uint32_t code) {
  if (code == 0 || code > std::size(kOps) || kOps[code - 1].empty())
    return "";
  return ("tosa." + kOps[code - 1].split(' ').first).str();
}

SmallVector<StringRef> tosa_file::getAttributeNames(uint32_t code) {
  SmallVector<StringRef> names;
  kOps[code - 1].split(' ').second.split(names, ' ', -1, /*KeepEmpty=*/false);
  return names;
}

tosa_file::FieldKind tosa_file::getFieldKind(StringRef attribute) {
  return llvm::StringSwitch<FieldKind>(attribute)
      .Case("axis", FieldKind::Axis)
      .Cases({"dilation", "kernel", "out_pad", "pad", "perms", "stride"},
             FieldKind::Ints)
      .Cases({"min_val", "max_val"}, FieldKind::Bytes)
      .Case("acc_type", FieldKind::Type)
      .EndsWith("mode", FieldKind::Mode)
      .Default(FieldKind::Flag);
}

/// Returns the element types in the order of their codes.
static SmallVector<Type, 10> listTypes(MLIRContext *context) {
  Builder builder(context);
  SmallVector<Type, 10> types{nullptr};
  for (unsigned bits : {1, 4, 8, 16, 32, 48})
    types.push_back(builder.getIntegerType(bits));
  types.append(
      {builder.getF32Type(), builder.getF16Type(), builder.getBF16Type()});
  return types;
}

uint32_t tosa_file::encodeType(Type type) {
  SmallVector<Type, 10> types = listTypes(type.getContext());
  return static_cast<uint32_t>((llvm::find(types, type) - types.begin()) %
                               std::ssize(types));
}

Type tosa_file::decodeType(uint32_t code, MLIRContext *context) {
  SmallVector<Type, 10> types = listTypes(context);
  return code < types.size() ? types[code] : nullptr;
}

/// Returns the values of `attribute` in the order of their codes, from 1.
static SmallVector<Attribute, 3> listModes(StringRef attribute,
                                           MLIRContext *context) {
  using namespace tosa;
  if (attribute == "nan_mode")
    return {NanPropagationModeAttr::get(context, NanPropagationMode::PROPAGATE),
            NanPropagationModeAttr::get(context, NanPropagationMode::IGNORE)};
  if (attribute == "rounding_mode")
    return {RoundingModeAttr::get(context, RoundingMode::SINGLE_ROUND),
            RoundingModeAttr::get(context, RoundingMode::INEXACT_ROUND),
            RoundingModeAttr::get(context, RoundingMode::DOUBLE_ROUND)};
  return {ResizeModeAttr::get(context, ResizeMode::NEAREST_NEIGHBOR),
          ResizeModeAttr::get(context, ResizeMode::BILINEAR)};
}

uint32_t tosa_file::encodeMode(Attribute mode) {
  // Only `nan_mode` may be absent, and its first value is its default.
  if (mode)
    for (StringRef attribute : {"nan_mode", "rounding_mode", "mode"})
      for (auto [index, each] :
           llvm::enumerate(listModes(attribute, mode.getContext())))
        if (each == mode)
          return index + 1;
  return 1;
}

Attribute tosa_file::decodeMode(StringRef attribute, uint32_t code,
                                MLIRContext *context) {
  SmallVector<Attribute, 3> modes = listModes(attribute, context);
  // Writers leave the mode of NaNs unset for integers.
  code = std::max<uint32_t>(code, attribute == "nan_mode");
  return code - 1 < modes.size() ? modes[code - 1] : nullptr;
}

static unsigned getStoredBits(Type type) {
  if (type.isIndex())
    return 64;
  return type.isInteger(1) ? 8 : type.getIntOrFloatBitWidth();
}

std::vector<uint8_t> tosa_file::packElements(DenseElementsAttr elements) {
  Type type = elements.getElementType();
  unsigned bits = getStoredBits(type);
  std::vector<uint8_t> bytes(
      llvm::divideCeil(elements.getNumElements() * bits, 8));
  if (!elements.isSplat() && elements.getRawData().size() == bytes.size() &&
      !type.isInteger(1)) {
    llvm::copy(elements.getRawData(), bytes.begin());
    return bytes;
  }
  if (isa<FloatType>(type))
    elements = elements.bitcast(IntegerType::get(type.getContext(), bits));
  size_t position = 0;
  for (const APInt &element : elements.getValues<APInt>()) {
    uint64_t word = element.getZExtValue() << position % 8;
    for (unsigned byte : llvm::seq(llvm::divideCeil(bits, 8U)))
      bytes[position / 8 + byte] |= static_cast<uint8_t>(word >> 8 * byte);
    position += bits;
  }
  return bytes;
}

DenseElementsAttr tosa_file::unpackElements(ArrayRef<uint8_t> bytes,
                                            ShapedType type) {
  unsigned bits = getStoredBits(type.getElementType());
  size_t size = llvm::divideCeil(type.getNumElements() * bits, 8);
  if (bytes.size() < size)
    return nullptr;
  unsigned width = type.getElementType().isInteger(1) ? 1 : bits;
  if (width % 8 == 0)
    return DenseElementsAttr::getFromRawBuffer(
        type, {reinterpret_cast<const char *>(bytes.data()), size});
  SmallVector<APInt, 0> elements;
  for (int64_t index : llvm::seq(type.getNumElements()))
    elements.emplace_back(width, bytes[index * bits / 8] >> index * bits % 8 &
                                     ((1U << width) - 1));
  return DenseElementsAttr::get(type, elements);
}

Type tosa_file::getShapeType(int rank, MLIRContext *context) {
  context->getOrLoadDialect<tosa::TosaDialect>();
  return tosa::shapeType::get(context, rank);
}
