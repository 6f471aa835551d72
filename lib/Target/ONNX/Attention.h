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

/// Reads `scale`. In ONNX Runtime's ops, 0 selects the default.
std::optional<float> getScale(NodeReader &node);

/// Splits the last axis into three parts of these lengths.
std::array<Value, 3> splitThree(Value x, ShapeRef lengths, Composer &c);

/// Reshapes `[batch, time, heads * size]` to `[batch, time, heads, size]`.
Value splitHeads(Value x, int64_t heads, Composer &c);

/// Converts between `[batch, time, heads * size]` and
/// `[batch, heads, time, size]`.
Value toHeads(Value x, int64_t heads, Composer &c);
Value fromHeads(Value x, Composer &c);

/// Applies a rotary embedding to the first `width` elements of the last of four
/// axes. `cos` and `sin` broadcast to `width / 2` elements.
Value rotate(Value x, Value cos, Value sin, Value width, bool isInterleaved,
             Composer &c);

/// Builds attention on `[batch, heads, time, size]` operands.
class Attention {
public:
  Attention(NodeReader &node, Composer &c, Value query, Value key)
      : node(node), c(c), query(query), key(key) {}

  /// Adds a term to the scores.
  void addBias(Value term);
  /// Adds `penalty` to the scores where `isSeen` is false.
  void allow(Value isSeen, double penalty = -INFINITY);
  /// Lets each query see `before` earlier and `after` later keys, where -1
  /// means all. `offset` is the first query's position, in a vector with one
  /// entry or one for each batch. Null means 0.
  void allowWindow(Value offset, int64_t before, int64_t after);
  /// Hides the keys from each batch's length on.
  void allowLengths(Value lengths, double penalty = -INFINITY);

  /// If set, `allowWindow` hides no later key from the last query, even where
  /// there are more keys than queries. ONNX Runtime's causal mask works so.
  bool lastSeesAll = false;
  /// If set, a query whose keys are all hidden gives zeros, not NaN.
  bool mayHideAll = false;
  /// The scale defaults to `1 / sqrt(size)`.
  std::optional<float> scale;
  float cap = 0;
  /// If set, this score takes part in each softmax, but selects no value.
  Value sink;

  Value attend(Value value);
  /// `attend` leaves four values here: the raw scores, the capped scores, the
  /// biased scores and the probabilities.
  SmallVector<Value, 4> stages;

private:
  Value computeScores();

  NodeReader &node;
  Composer &c;
  Value query, key, bias;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_ATTENTION_H
