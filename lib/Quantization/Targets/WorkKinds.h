//===- WorkKinds.h - The kinds of work that a target prices ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H
#define QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H

#include "llvm/ADT/StringRef.h"

namespace quantopt {

/// docs/reference/TargetFile.md gives the unit of each kind.
enum class WorkKind : uint8_t {
  Call,
  Node,
  Group,
  FloatConv,
  FloatPointwise,
  FloatDepthwise,
  FloatMatmul,
  FloatPatch,
  FloatLoad,
  FloatEdge,
  FloatPack,
  FloatResult,
  IntegerConv,
  IntegerDepthwise,
  OddDepthwise,
  IntegerMatmul,
  UnsignedMatmul,
  BlockMatmul,
  BlockScale,
  IntegerResult,
  DirectResult,
  IntegerPatch,
  IntegerTap,
  IntegerRun,
  WeightByte,
  StepByte,
  FarByte,
  Gate,
  Quantize,
  Dequantize,
  FloatElement,
  IntegerElement,
  Row,
  Scalar,
  Function,
  Sigmoid,
  Silu,
  Table,
  Softmax,
  Norm,
  Reduce,
  FloatPool,
  IntegerPool,
  VectorPool,
  Resize,
  Copy,
  Reorder,
  Transpose
};

inline constexpr llvm::StringRef kWorkNames[] = {
    "call",
    "node",
    "group",
    "float_conv",
    "float_pointwise",
    "float_depthwise",
    "float_matmul",
    "float_patch",
    "float_load",
    "float_edge",
    "float_pack",
    "float_result",
    "integer_conv",
    "integer_depthwise",
    "odd_depthwise",
    "integer_matmul",
    "unsigned_matmul",
    "block_matmul",
    "block_scale",
    "integer_result",
    "direct_result",
    "integer_patch",
    "integer_tap",
    "integer_run",
    "weight_byte",
    "step_byte",
    "far_byte",
    "gate",
    "quantize",
    "dequantize",
    "float_element",
    "integer_element",
    "row",
    "scalar",
    "function",
    "sigmoid",
    "silu",
    "table",
    "softmax",
    "norm",
    "reduce",
    "float_pool",
    "integer_pool",
    "vector_pool",
    "resize",
    "copy",
    "reorder",
    "transpose",
};
static_assert(std::size(kWorkNames) ==
              static_cast<size_t>(WorkKind::Transpose) + 1);

/// Each pair is a kind of work, and the broader kind that it was split from. A
/// target file that prices only the broader kind prices both.
inline constexpr std::pair<WorkKind, WorkKind> kSplitWork[] = {
    {WorkKind::OddDepthwise, WorkKind::IntegerDepthwise},
    {WorkKind::UnsignedMatmul, WorkKind::IntegerMatmul},
    {WorkKind::BlockMatmul, WorkKind::IntegerMatmul},
    {WorkKind::DirectResult, WorkKind::IntegerResult},
    {WorkKind::IntegerRun, WorkKind::IntegerTap},
    {WorkKind::Sigmoid, WorkKind::Function},
    {WorkKind::Silu, WorkKind::Function},
    {WorkKind::VectorPool, WorkKind::FloatPool},
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H
