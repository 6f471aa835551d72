//===- Attention.h - The parts of all attention ops -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_ATTENTION_H
#define QUANTOPT_LIB_TARGET_ONNX_ATTENTION_H

#include "Composer.h"

namespace quantopt::onnx {

/// Reads a number of heads, which must be positive.
Expected<int64_t> getHeads(NodeReader &node, StringRef attribute);

/// ONNX Runtime's ops take a scale of 0 for none.
std::optional<float> getScale(NodeReader &node);

/// Splits the last axis into three parts of these lengths.
std::array<Value, 3> splitThree(Value x, ShapeRef lengths, Composer &c);

/// From `[batch, time, heads * size]` to `[batch, time, heads, size]`.
Value splitHeads(Value x, int64_t heads, Composer &c);

/// The same, and on to `[batch, heads, time, size]`.
Value toHeads(Value x, int64_t heads, Composer &c);
Value fromHeads(Value x, Composer &c);

/// Turns the pairs among the first `width` elements of the last of four axes.
/// `cos` and `sin` broadcast to half of those.
Value rotate(Value x, Value cos, Value sin, Value width, bool isInterleaved,
             Composer &c);

/// Builds attention on `[batch, heads, time, size]` operands.
class Attention {
public:
  Attention(NodeReader &node, Composer &c, Value query, Value key)
      : node(node), c(c), query(query), key(key) {}

  /// Adds a term to the scores.
  void addBias(Value term);
  /// Adds `penalty` where a key is not seen.
  void allow(Value isSeen, double penalty = -INFINITY);
  /// Lets each query see so many keys before and after its own position, or all
  /// for -1. The queries start at `offset`: null for 0, or a vector of one
  /// entry or of one for each batch.
  void allowWindow(Value offset, int64_t before, int64_t after);
  /// Hides the keys from each batch's length on.
  void allowLengths(Value lengths, double penalty = -INFINITY);

  /// ONNX Runtime's causal mask hides no key from the last query, even where
  /// there are more keys than queries. `allowWindow` then does the same.
  bool lastSeesAll = false;
  /// A query that may see no key then gives zeros, not NaN.
  bool mayHideAll = false;
  /// Unset, it is the inverse root of the size.
  std::optional<float> scale;
  float cap = 0;
  /// If set, a score that takes part in each softmax but has no value.
  Value sink;

  Value attend(Value value);
  /// The scores as they are, after the cap and after the bias, and the
  /// probabilities.
  SmallVector<Value, 4> stages;

private:
  Value computeScores();

  NodeReader &node;
  Composer &c;
  Value query, key, bias;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_ATTENTION_H
