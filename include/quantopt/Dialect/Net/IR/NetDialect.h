//===- NetDialect.h - The net dialect -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETDIALECT_H
#define QUANTOPT_DIALECT_NET_IR_NETDIALECT_H

#include "mlir/IR/Dialect.h"

#include "quantopt/Dialect/Net/IR/NetDialect.h.inc"

namespace quantopt::net {

// The dialect's own attributes. Its description in NetBase.td explains them.
inline constexpr llvm::StringLiteral kVersionAttr = "net.version";
inline constexpr llvm::StringLiteral kSamplesAttr = "net.samples";
inline constexpr llvm::StringLiteral kSourceAttr = "net.source";
inline constexpr llvm::StringLiteral kStageAttr = "net.stage";
inline constexpr llvm::StringLiteral kConfigAttr = "net.config";
inline constexpr llvm::StringLiteral kTargetAttr = "net.target";
inline constexpr llvm::StringLiteral kMetadataAttr = "net.metadata";
inline constexpr llvm::StringLiteral kOnnxAttr = "net.onnx";
inline constexpr llvm::StringLiteral kGgufAttr = "net.gguf";
inline constexpr llvm::StringLiteral kLiteRtAttr = "net.litert";
inline constexpr llvm::StringLiteral kOpenersAttr = "net.openers";
inline constexpr llvm::StringLiteral kStackAttr = "net.stack";
inline constexpr llvm::StringLiteral kNameAttr = "net.name";
inline constexpr llvm::StringLiteral kDimsAttr = "net.dims";
inline constexpr llvm::StringLiteral kScaleAttr = "net.scale";
inline constexpr llvm::StringLiteral kZeroPointAttr = "net.zero_point";
inline constexpr llvm::StringLiteral kScaleAxisAttr = "net.scale_axis";
inline constexpr llvm::StringLiteral kBackendAttr = "net.backend";
inline constexpr llvm::StringLiteral kSourceBytesAttr = "net.source_bytes";
inline constexpr llvm::StringLiteral kSourceTypeAttr = "net.source_type";
inline constexpr llvm::StringLiteral kSqnrAttr = "net.sqnr";
inline constexpr llvm::StringLiteral kFloatReasonAttr = "net.float_reason";
inline constexpr llvm::StringLiteral kLastStepAttr = "net.last_step";
inline constexpr llvm::StringLiteral kFitWeightsAttr = "net.fit_weights";
inline constexpr llvm::StringLiteral kScaleGroupsAttr = "net.scale_groups";
inline constexpr llvm::StringLiteral kPlacementAttr = "net.placement";
inline constexpr llvm::StringLiteral kSharedTableAttr = "net.shared_table";
inline constexpr llvm::StringLiteral kWitnessesAttr = "net.witnesses";
inline constexpr llvm::StringLiteral kRandomRangesAttr = "net.random_ranges";
inline constexpr llvm::StringLiteral kAdapterAttr = "net.adapter";
inline constexpr llvm::StringLiteral kDynamicAttr = "net.dynamic";
inline constexpr llvm::StringLiteral kExpandWeightsAttr = "net.expand_weights";
inline constexpr llvm::StringLiteral kSingleNodesAttr = "net.single_nodes";
inline constexpr llvm::StringLiteral kEntryAttr = "net.entry";
inline constexpr llvm::StringLiteral kParkedAttr = "net.parked";
inline constexpr llvm::StringLiteral kWrapsAttr = "net.wraps";

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_NETDIALECT_H
