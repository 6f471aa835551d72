//===- OutputParts.h - The parts of the outputs, and their kinds *- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_JUDGE_OUTPUTPARTS_H
#define QUANTOPT_LIB_QUANTIZATION_JUDGE_OUTPUTPARTS_H

#include "Analysis/Taps.h"
#include "Judge/Measure.h"
#include "quantopt/Support/Error.h"

namespace quantopt {

struct QuantConfig;

/// A part is a whole tap, or what one operand of its last Concat has put there.
struct OutputPart {
  size_t tap = 0;
  /// The part spans `begin` to `end` along `axis`. A whole tap has an empty
  /// range.
  size_t axis = 0;
  int64_t begin = 0, end = 0;
  /// The tap's name, with the range if there is one, as in "y[:, 4:7]".
  std::string name;
  OutputKind kind = OutputKind::Numbers;
  std::shared_ptr<const Measure> measure;

  /// Returns this part of the tap's row-major tensor.
  Tensor cutFrom(const Tensor &whole) const;
};

/// Splits the tensor `value` of the tap `whole` at its last Concat. It also
/// returns the value that each part comes from.
std::vector<std::pair<OutputPart, mlir::Value>>
splitOutput(const OutputPart &whole, mlir::Value value);

/// Holds what the graph and the float network's first runs reveal of a part.
struct KindClues {
  mlir::Value source;
  /// If the part stands in for an output, this op chooses that output from it.
  mlir::Operation *chooser = nullptr;
  /// Whether the part is a correction to another tensor, such as an input.
  bool hasBaseline = false;
  /// These are the part's f32 values on the surveyed samples.
  std::vector<Tensor> values;
};

/// Sets the kind and the measure of `part`. `wanted` overrules the clues.
void chooseMeasure(OutputPart &part, const KindClues &clues,
                   std::optional<OutputKind> wanted);

/// Reads the key `check.kind`, and returns the kind that it gives each tap.
Expected<std::vector<std::optional<OutputKind>>>
parseKinds(const QuantConfig &config, ArrayRef<Tap> taps);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_OUTPUTPARTS_H
