//===- ModelWeights.h - The quantized weights of all layers ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_MODELWEIGHTS_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_MODELWEIGHTS_H

#include "Weights/Weights.h"
#include "quantopt/Calibration/Rounder.h"

namespace quantopt {

/// One quantized matrix, filter or table.
struct LayerWeights {
  EncodedTensor tensor;
  /// Each output's bias is corrected by its entry, if there are any.
  std::vector<float> biasShifts;
  /// These attributes hold the parts of `tensor`, once a layer reads them.
  SmallVector<mlir::ElementsAttr, 3> constants;

  bool isDone() const { return !tensor.parts.empty(); }

  /// Returns `biasShifts` plus any float bias that `layer` has.
  Tensor correctBias(mlir::Operation *layer) const;
};

/// Returns the parameters that a node with `config` rounds `value` to, if
/// `value` is in a scale group.
std::optional<QuantParams> predictParams(mlir::Value value,
                                         const NodeConfig &config,
                                         QuantizeState &state);

/// Quantizes the weights of all layers before the rewrite, and keeps them for
/// it. Layers with packed blocks share one matrix where theirs are equal.
class ModelWeights {
public:
  /// Which layers are fitted to their inputs on samples.
  enum class Fit : uint8_t { None, Packed, All };

  /// The state must have the placements and the scale groups. A packed table
  /// gets 8 bits, and so does a layer that is tied to it, unless they are among
  /// the nodes that an override or the planner has `narrowed`.
  ModelWeights(QuantizeState &state,
               const llvm::DenseSet<mlir::Operation *> &narrowed, Fit fit);

  /// Whether `layer` is yet to be quantized, and would gain from its inputs.
  bool wantsFit(mlir::Operation *layer) const;
  bool isPacked(mlir::Operation *layer) const;

  /// Fits `layers`, which all read one tensor. `actual` holds that tensor for
  /// each sample in the quantized network, and `reference` in the float one.
  /// `reference` may be empty for packed weights. The last `numOther` samples
  /// are of a kind that the others lack.
  Error fit(ArrayRef<mlir::Operation *> layers,
            const std::vector<Tensor> &actual,
            const std::vector<Tensor> &reference, size_t numOther,
            const QuantizeState &state);

  /// Rounds, in parallel, the weights on uniform grids that are not done.
  /// Unless `isFinal`, it skips those that want a fit.
  void roundUniform(const QuantizeState &state, bool isFinal);
  /// Rounds the packed weights that are not done.
  Error roundPacked(const QuantizeState &state);

  /// Returns the weights for an operand of `layer`, or null if none are done.
  const LayerWeights *find(mlir::Operation *layer, unsigned operand) const;

  /// Returns the weights for an operand of `layer`. `input` holds the
  /// parameters of its input, and is empty for floats. Weights that have
  /// failed, or were made for another input, are quantized anew.
  Expected<LayerWeights *> get(mlir::Operation *layer, unsigned operand,
                               const QuantParams &input,
                               const QuantizeState &state);

private:
  struct Entry {
    /// This is the first layer that reads the weights, and the operand's index.
    mlir::Operation *layer;
    unsigned operand;
    /// This is set if the weights are to be packed in blocks.
    std::optional<Encoding> packed;
    QuantParams input;
    /// Weights that several layers read must suit any input.
    bool isShared = false;
    bool wantsFit = false;
    LayerWeights result;
  };

  void addPacked(ArrayRef<mlir::Operation *> layers, Encoding encoding,
                 Fit fit);
  Entry &getEntry(mlir::Operation *layer, unsigned operand);
  Error quantize(Entry &entry, WeightContext context,
                 const QuantizeState &state) const;
  void store(EncodedTensor &weights) const;
  void share(ArrayRef<mlir::Operation *> group, const QuantizeState &state);

  std::vector<Entry> entries;
  llvm::DenseMap<std::pair<mlir::Operation *, unsigned>, size_t> entryOf;
  std::vector<SmallVector<mlir::Operation *>> sharedGroups;
  /// These layers have seen too few rows for their statistics to guide
  /// rounding.
  llvm::DenseSet<mlir::Operation *> starved;
  /// Whether packed blocks get f16 scales where those can hold them. As f32,
  /// the scales take a seventh of a 4-bit decoder.
  bool hasShortScales = false;
  bool isLarge = false;
};

/// Runs the samples through the float and the quantized network side by side,
/// and fits each layer that wants it to its inputs as it gets there.
Error fitLayers(ModelWeights &weights, std::vector<Sample> samples,
                QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_MODELWEIGHTS_H
