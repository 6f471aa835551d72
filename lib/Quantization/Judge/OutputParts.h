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

/// A whole tap, or what one operand of its last Concat has put there.
struct OutputPart {
  size_t tap = 0;
  /// The range along `axis`. It is empty for the whole tap.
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

/// What the graph and the float network's first runs tell of a part.
struct KindClues {
  mlir::Value source;
  /// The op that chooses among the part's values, if it is a stand-in.
  mlir::Operation *chooser = nullptr;
  /// Whether the part is a correction to something.
  bool hasBaseline = false;
  /// These are f32.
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
