//===- WorkKinds.h - The kinds of work that a target prices ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H
#define QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H

#include "llvm/ADT/StringRef.h"

namespace quantopt {

/// docs/Targets.md gives the unit of each.
enum class WorkKind : uint8_t {
  Node,
  Group,
  FloatConv,
  FloatPointwise,
  FloatDepthwise,
  FloatMatmul,

  FloatPatch,
  FloatLoad,

  IntegerConv,
  IntegerDepthwise,
  IntegerMatmul,
  IntegerResult,
  IntegerPatch,
  IntegerTap,
  WeightByte,

  Gate,
  Quantize,
  Dequantize,
  FloatElement,
  IntegerElement,
  Row,
  Function,
  Table,
  Softmax,
  Norm,
  Reduce,
  FloatPool,
  IntegerPool,
  Resize,
  Copy,
  Reorder,
  Transpose
};

inline constexpr llvm::StringRef kWorkNames[] = {"node",
                                                 "group",
                                                 "float_conv",
                                                 "float_pointwise",
                                                 "float_depthwise",
                                                 "float_matmul",

                                                 "float_patch",
                                                 "float_load",

                                                 "integer_conv",
                                                 "integer_depthwise",
                                                 "integer_matmul",
                                                 "integer_result",
                                                 "integer_patch",
                                                 "integer_tap",
                                                 "weight_byte",

                                                 "gate",
                                                 "quantize",
                                                 "dequantize",
                                                 "float_element",
                                                 "integer_element",
                                                 "row",
                                                 "function",
                                                 "table",
                                                 "softmax",
                                                 "norm",
                                                 "reduce",
                                                 "float_pool",
                                                 "integer_pool",
                                                 "resize",
                                                 "copy",
                                                 "reorder",
                                                 "transpose"};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_WORKKINDS_H
