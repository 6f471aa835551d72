//===- Architecture.h - What a file's metadata says of its decoder --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_GGUF_ARCHITECTURE_H
#define QUANTOPT_LIB_TARGET_GGUF_ARCHITECTURE_H

#include "Container.h"

namespace quantopt::gguf {

/// Describes the rotary embedding of the queries and the keys. Each vector has
/// an entry for each channel of a head.
struct Rotation {
  std::vector<float> frequencies, cosineFactors, sineFactors;
  /// This gives the other channel of each channel's pair.
  std::vector<int64_t> partners;
};

/// Holds the hyperparameters of a decoder. Optional parts, such as biases,
/// further norms and experts, follow from the tensors that the file has.
struct Architecture {
  static Expected<Architecture> read(const Container &file);

  int64_t numLayers = 0, width = 0;
  int64_t numHeads = 0, numKeyHeads = 0, headWidth = 0;
  int64_t numExperts = 0, numExpertsUsed = 0;
  float epsilon = 0;
  bool hasRmsNorm = true;
  bool hasGelu = false;
  /// Whether `ffn_up` holds the gate too, in its first half.
  bool joinsGate = false;
  float embeddingScale = 1, attentionScale = 1, residualScale = 1,
        logitScale = 1;
  /// Unless this cap is 0, a tanh keeps the logits within it.
  float logitCap = 0;

  /// This is empty if the model has learned position embeddings.
  Rotation rotation;
  /// The layers that see only the last `window` tokens have their own rotation.
  std::vector<bool> hasWindow;
  int64_t window = 0;
  Rotation windowRotation;
};

} // namespace quantopt::gguf

#endif // QUANTOPT_LIB_TARGET_GGUF_ARCHITECTURE_H
