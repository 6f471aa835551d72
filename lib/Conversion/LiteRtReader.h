//===- LiteRtReader.h - One op of LiteRT, on its way to ours --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTREADER_H
#define QUANTOPT_LIB_CONVERSION_LITERTREADER_H

#include "LiteRtOps.h"
#include "NetBuilder.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"

#include "llvm/ADT/StringMap.h"

namespace quantopt::litert {

/// The results of an op. If there are none, the op stays as it is.
using Converted = SmallVector<Placed, 1>;

class OpReader {
public:
  OpReader(net::CompositeOp op, NetBuilder &net);

  /// Returns null for an operand that the op leaves out.
  mlir::Value getOperand(size_t index) const {
    return index < operands.size() ? operands[index] : nullptr;
  }
  size_t getNumOperands() const { return operands.size(); }

  /// Returns an operand, dequantized if it is quantized.
  Placed read(size_t index);
  /// Returns the elements of an operand, if it is a constant of integers.
  std::optional<Shape> getInts(size_t index);
  /// Returns a constant operand as non-negative axes of operand `of`, if all
  /// are in range.
  std::optional<Shape> getAxes(size_t index, size_t of = 0);
  /// Works like `getAxes`, for an operand that must name exactly one axis.
  std::optional<int64_t> getAxis(size_t index, size_t of = 0);
  static std::optional<int64_t> toAxis(int64_t axis, size_t rank);

  /// Returns null if the file leaves the option out.
  template <typename Attr>
  Attr getOption(StringRef option) {
    mlir::DictionaryAttr all = op.getParametersAttr();
    return all ? all.getAs<Attr>(option) : nullptr;
  }
  int64_t getInt(StringRef option, int64_t absent = 0);
  float getFloat(StringRef option);

  /// Applies the activation that the op has fused.
  Converted activate(const Placed &result);
  Placed clamp(const Placed &input, Clamp bounds);
  /// Returns nothing unless `shape` holds as many elements as `input`.
  Converted reshape(const Placed &input, Shape shape);
  /// Drops `axes`, which must have extent 1.
  Converted dropAxes(const Placed &input, ShapeRef axes);
  /// Creates an op that keeps the order of the axes of `input`.
  template <typename Op>
  Placed keepOrder(const Placed &input, ArrayRef<mlir::Value> others,
                   ArrayRef<mlir::NamedAttribute> attributes) {
    SmallVector<mlir::Value> all{net.arrange(input)};
    llvm::append_range(all, others);
    return {net.create<Op>(all, attributes), input.order};
  }
  mlir::NamedAttribute makeFlag(StringRef key) {
    return {key, net.builder.getUnitAttr()};
  }

  net::CompositeOp op;
  NetBuilder &net;

private:
  SmallVector<mlir::Value> operands;
};

struct OpConversion {
  /// The op stays unconverted unless this many leading operands are present.
  size_t numOperands;
  std::function<Converted(OpReader &)> convert;
};
using OpConversions = llvm::StringMap<OpConversion>;

void addElementwise(OpConversions &conversions);
void addMoves(OpConversions &conversions);
void addLayers(OpConversions &conversions);

/// Gives an unconverted op a body, if we know what the op computes.
void addBody(net::CompositeOp op);

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTREADER_H
