//===- LayoutTracker.h - Puts transposes off --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LAYOUTTRACKER_H
#define QUANTOPT_LIB_CONVERSION_LAYOUTTRACKER_H

#include "mlir/IR/Builders.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// A tensor whose axes may lie in another order.
struct Placed {
  /// The value is null if the tensor is a constant.
  mlir::Value value;
  /// Axis `i` of `value` or `constant` is axis `order[i]` of the tensor.
  Shape order;
  Tensor constant;
  /// The tensor before it was reshaped, if it is the result of a reshape.
  std::shared_ptr<const Placed> source;

  static Placed of(mlir::Value value);
  static Placed of(const Tensor &constant);

  size_t getRank() const { return order.size(); }
  Shape getShape() const;
  /// Returns the position of the tensor's `axis` in memory order.
  int64_t locate(int64_t axis) const {
    return llvm::find(order, axis) - order.begin();
  }
  /// Changes only `order`, and creates no op. Result axis `i` is axis
  /// `permutation[i]`.
  Placed transpose(ShapeRef permutation) const;
  /// Transposes each matrix of a batch.
  Placed swapLastAxes() const;
  /// Returns `order` with `axis` moved to its end.
  Shape getOrderWithLast(int64_t axis) const;
  /// Returns the elements of a constant, with its axes in the order `wanted`.
  Tensor getConstant(ShapeRef wanted) const;
};

Shape getIdentity(size_t rank);
/// Returns `[0, 2, 3, ..., 1]`.
Shape getChannelsLast(size_t rank);
/// Returns `values[order[0]], values[order[1]], ...`.
Shape permute(ShapeRef values, ShapeRef order);
/// Returns the extents that are not 1.
Shape dropUnitAxes(ShapeRef shape);

/// Puts transposes off during a conversion. The `net` dialect has its channels
/// first, while TOSA and LiteRT have them last. Each tensor stays in the order
/// that it was computed in until an op needs another order, so no transposes
/// come between layers.
class LayoutTracker {
public:
  explicit LayoutTracker(mlir::MLIRContext *context)
      : builder(context), loc(builder.getUnknownLoc()) {}
  virtual ~LayoutTracker() = default;

  /// New ops go before `op`.
  void enter(mlir::Operation *op) {
    builder.setInsertionPoint(op);
    loc = op->getLoc();
  }

  /// Returns the replacement of a value of the graph that is being converted.
  Placed lookUp(mlir::Value original) const;
  void define(mlir::Value original, Placed placed) {
    converted[original] = std::move(placed);
  }

  /// Frees the replacement of a value that nothing reads any more.
  void forget(mlir::Value original) { converted.erase(original); }

  mlir::NamedAttribute makeInt(StringRef key, int64_t value) {
    return {key, builder.getI64IntegerAttr(value)};
  }
  mlir::NamedAttribute makeInts(StringRef key, ShapeRef values) {
    return {key, builder.getDenseI64ArrayAttr(values)};
  }

  mlir::Type getElementType(const Placed &placed) const;
  /// Returns a constant of rank 0 in the element type of `like`.
  Placed scalarLike(double number, const Placed &like) const;

  /// Returns the tensor with its axes in `order`, and transposes it if needed.
  mlir::Value arrange(const Placed &placed, ShapeRef order);
  mlir::Value arrange(const Placed &placed) {
    return arrange(placed, placed.order);
  }

  /// Returns the tensor with its axes in their logical order.
  mlir::Value straighten(const Placed &placed) {
    return arrange(placed, getIdentity(placed.getRank()));
  }

  /// Moves no element if the axes that merge are neighbours already.
  Placed reshape(const Placed &placed, ShapeRef shape);
  /// Adds a height of 1 to a tensor with one spatial axis, since neither TOSA
  /// nor LiteRT has 1-D windows.
  Placed liftTo2D(const Placed &placed);

  /// Appends the operands to `values`, with one rank and in the memory order of
  /// the largest operand. Returns that order.
  Shape arrangeAlike(ArrayRef<Placed> operands,
                     SmallVector<mlir::Value> &values);

  /// Saves a transpose if `rows` were flattened from permuted axes, by
  /// permuting the columns of the constant `weights`, `[outputs, depth]`, to
  /// match.
  void matchDepthOrder(Placed &rows, Placed &weights);

  /// Makes an unconverted op read the replacements of its operands, in their
  /// logical order.
  void keep(mlir::Operation *op);

  mlir::OpBuilder builder;
  mlir::Location loc;

protected:
  virtual mlir::Value createTranspose(mlir::Value value,
                                      ShapeRef permutation) = 0;
  virtual mlir::Value createReshape(mlir::Value value, ShapeRef shape) = 0;
  virtual mlir::Value createConstant(const Tensor &tensor) = 0;

private:
  llvm::DenseMap<mlir::Value, Placed> converted;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Attribute>, mlir::Value>
      transposes;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_LAYOUTTRACKER_H
