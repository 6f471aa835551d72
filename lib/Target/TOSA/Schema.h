//===- Schema.h - The layout of TOSA's flatbuffer ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_TOSA_SCHEMA_H
#define QUANTOPT_LIB_TARGET_TOSA_SCHEMA_H

#include "mlir/IR/BuiltinAttributes.h"
#include "quantopt/Support/Error.h"
#include "quantopt/Support/FlatTables.h"

// This file holds the standard's schema as data, so that one writer and one
// reader serve all ops.
namespace quantopt::tosa_file {

inline constexpr const char *kIdentifier = "TOSA";

// These are the fields of each table that version 1.0 needs.
inline constexpr auto kGraphVersion = slot(0), kGraphRegions = slot(1);
inline constexpr auto kMajor = slot(0), kMinor = slot(1), kPatch = slot(2),
                      kDraft = slot(3);
/// This field names a region, a block, a tensor or a shape. It also holds the
/// text of a location.
inline constexpr auto kName = slot(0);
inline constexpr auto kRegionBlocks = slot(1);
inline constexpr auto kBlockOps = slot(1), kBlockTensors = slot(2),
                      kBlockInputs = slot(3), kBlockOutputs = slot(4),
                      kBlockShapes = slot(5);
inline constexpr auto kTensorShape = slot(1), kTensorType = slot(2),
                      kTensorData = slot(3);
inline constexpr auto kShapeRank = slot(1), kShapeData = slot(2);
inline constexpr auto kOpCode = slot(0), kOpAttributeKind = slot(1),
                      kOpAttributes = slot(2), kOpInputs = slot(3),
                      kOpOutputs = slot(4), kOpLocation = slot(5);

/// The keys of the dictionary in the first op's location, which holds the
/// attributes of the inputs and of the outputs.
inline constexpr StringRef kInputsKey = "inputs", kOutputsKey = "outputs";

/// Returns the code of an op, which also tags its attributes, or 0 if the op
/// has none.
uint32_t getOpCode(StringRef opName);
/// Returns an empty string for an unknown code.
std::string getOpName(uint32_t code);
/// Returns the names of an op's attributes, in the order of their fields.
SmallVector<StringRef> getAttributeNames(uint32_t code);

enum class FieldKind : uint8_t { Flag, Axis, Ints, Bytes, Type, Mode };
FieldKind getFieldKind(StringRef attribute);

/// Returns 0 for a type that version 1.0 lacks.
uint32_t encodeType(mlir::Type type);
/// Returns null for an unknown code.
mlir::Type decodeType(uint32_t code, mlir::MLIRContext *context);

uint32_t encodeMode(mlir::Attribute mode);
/// Returns null for a code that `attribute` does not have.
mlir::Attribute decodeMode(StringRef attribute, uint32_t code,
                           mlir::MLIRContext *context);

/// Packs elements in little-endian order, with two i4 or one i1 in a byte.
std::vector<uint8_t> packElements(mlir::DenseElementsAttr elements);
/// Returns null if there are too few bytes.
mlir::DenseElementsAttr unpackElements(ArrayRef<uint8_t> bytes,
                                       mlir::ShapedType type);

mlir::Type getShapeType(int rank, mlir::MLIRContext *context);

} // namespace quantopt::tosa_file

#endif // QUANTOPT_LIB_TARGET_TOSA_SCHEMA_H
