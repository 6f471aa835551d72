//===- Schema.h - The layout of LiteRT's flatbuffer -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_LITERT_SCHEMA_H
#define QUANTOPT_LIB_TARGET_LITERT_SCHEMA_H

#include "quantopt/Support/ElementType.h"
#include "quantopt/Support/FlatTables.h"

// The schema is data, so that one writer and one reader serve all ops.

namespace quantopt::litert_file {

inline constexpr const char *kIdentifier = "TFL3";
inline constexpr uint32_t kSchemaVersion = 3;

inline constexpr auto kModelVersion = slot(0), kModelCodes = slot(1),
                      kModelGraphs = slot(2), kModelDescription = slot(3),
                      kModelBuffers = slot(4), kModelMetadata = slot(6),
                      kModelSignatures = slot(7);
inline constexpr auto kCodeShort = slot(0), kCodeCustom = slot(1),
                      kCodeVersion = slot(2), kCodeLong = slot(3);
inline constexpr auto kGraphTensors = slot(0), kGraphInputs = slot(1),
                      kGraphOutputs = slot(2), kGraphOps = slot(3),
                      kGraphName = slot(4);
inline constexpr auto kTensorShape = slot(0), kTensorType = slot(1),
                      kTensorBuffer = slot(2), kTensorName = slot(3),
                      kTensorParams = slot(4), kTensorIsVariable = slot(5),
                      kTensorSparsity = slot(6), kTensorOpenShape = slot(7),
                      kTensorHasRank = slot(8), kTensorExternal = slot(10);
inline constexpr auto kParamsScales = slot(2), kParamsZeroPoints = slot(3),
                      kParamsDetails = slot(4), kParamsAxis = slot(6);
inline constexpr auto kOpCode = slot(0), kOpInputs = slot(1),
                      kOpOutputs = slot(2), kOpOptionsKind = slot(3),
                      kOpOptions = slot(4), kOpCustomOptions = slot(5),
                      kOpIntermediates = slot(8), kOpLaterOptions = slot(12);
inline constexpr auto kBufferData = slot(0), kBufferOffset = slot(1),
                      kBufferSize = slot(2);
/// A metadata entry and a signature's port have the same two fields.
inline constexpr auto kEntryName = slot(0), kEntryIndex = slot(1);
inline constexpr auto kSignatureInputs = slot(0), kSignatureOutputs = slot(1),
                      kSignatureKey = slot(2), kSignatureGraph = slot(4);
inline constexpr auto kSparseOrder = slot(0), kSparseBlockAxes = slot(1),
                      kSparseLevels = slot(2);
inline constexpr auto kLevelIsSparse = slot(0), kLevelExtent = slot(1),
                      kLevelSegmentsKind = slot(2), kLevelSegments = slot(3),
                      kLevelIndicesKind = slot(4), kLevelIndices = slot(5);
inline constexpr auto kCompositeGraph = slot(1);

inline constexpr int32_t kCustomCode = 32, kCompositeCode = 206;
/// `kCodeShort`, the older field for an op code, holds at most this value.
inline constexpr int32_t kLongestShortCode = 127;
inline constexpr int8_t kInt4Type = 17;

/// The parameter of a custom op that holds its bytes.
inline constexpr StringRef kCustomOptions = "options";

struct Field {
  enum class Kind : uint8_t { Byte, Int, Long, Float, Ints, Floats, Graph };
  StringRef name;
  flatbuffers::voffset_t place;
  Kind kind;
  /// The default of an integer field that the file leaves out.
  int32_t absent;
};

struct OpSchema {
  StringRef name;
  int32_t code = 0;
  /// The kind of table that holds its options, or 0 if it has none.
  uint8_t optionsKind = 0;
  SmallVector<Field> fields;
};

/// Both overloads return null for an op that we do not know.
const OpSchema *findOp(int32_t code);
const OpSchema *findOp(StringRef name);

/// Returns nothing for strings, complex numbers, resources and types of under 8
/// bits.
std::optional<ElementType> decodeType(int8_t code);
int8_t encodeType(ElementType type);

} // namespace quantopt::litert_file

#endif // QUANTOPT_LIB_TARGET_LITERT_SCHEMA_H
