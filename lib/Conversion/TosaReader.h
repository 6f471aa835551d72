//===- TosaReader.h - The net form of each TOSA op --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_TOSAREADER_H
#define QUANTOPT_LIB_CONVERSION_TOSAREADER_H

#include "NetBuilder.h"

namespace quantopt {

/// Reads the attributes and the converted operands of one TOSA op.
class TosaReader {
public:
  /// The result is unset if the op cannot be converted.
  using Result = std::optional<Placed>;

  TosaReader(mlir::Operation *op, NetBuilder &net);

protected:
  Placed read(unsigned operand) const;
  SmallVector<Placed> readAll() const;
  /// Returns a `!tosa.shape` operand, or an empty shape if it is not a
  /// constant.
  Shape readShape(unsigned operand) const;
  /// Returns the operand's value if it is a constant of one element.
  std::optional<double> readNumber(unsigned operand) const;
  /// Returns an operand of one element, as an i64 of rank 0.
  Placed readWideScalar(unsigned operand) const;
  /// Returns an operand as i64, less the zero point in operand `zeroPoint`.
  Placed readCentered(unsigned operand, unsigned zeroPoint) const;

  ShapeRef getInts(StringRef key) const;
  bool getFlag(StringRef key) const;
  int64_t getAxis() const;
  ShapeRef getResultShape() const;
  /// Returns the element type that the first result has after the conversion.
  mlir::Type getResultType() const;
  bool holdsFloats() const;

  /// Adds the zero point in operand `zeroPoint` to an i64 value, and saturates
  /// it to the result's type.
  Placed saturate(const Placed &centered, unsigned zeroPoint) const;

  mlir::Operation *op;
  NetBuilder &net;
  StringRef name;

private:
  mlir::Type chooseType(mlir::Value value) const;

  /// Whether the op computes in f32 instead of f64, because its f64 operands
  /// are widened f32 values or constants.
  bool staysNarrow = false;
};

// Each function converts one family of ops, and returns nothing for others.
TosaReader::Result readElementwise(const TosaReader &reader);
TosaReader::Result readLayer(const TosaReader &reader);
TosaReader::Result readMove(const TosaReader &reader);
TosaReader::Result readResize(const TosaReader &reader);

/// Turns `tosa.cond_if` and `tosa.while_loop` into `net.if` and `net.loop`.
/// Their bodies stay TOSA.
void adoptControlFlow(mlir::Operation *root);

/// Returns `[0, rank - 1, 1, 2, ...]`.
Shape getChannelsFirst(size_t rank);

/// Reorders pads from TOSA's pairs, one for each axis, to all starts followed
/// by all ends.
Shape splitEnds(ShapeRef pairs);

/// Returns the element type that holds `type` in `net`, which lacks i4 and i48.
mlir::Type getHeldType(mlir::Type type);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_TOSAREADER_H
