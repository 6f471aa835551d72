//===- NetInterfaces.h - Facts about ops ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETINTERFACES_H
#define QUANTOPT_DIALECT_NET_IR_NETINTERFACES_H

#include "mlir/IR/OpDefinition.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Kernels/Window.h"

#include <functional>

namespace quantopt::net {

/// Tells shape inference what is known of the operands. This class knows only
/// what the IR says, and the interpreter overrides it with the values of a run.
class ShapeQuery {
public:
  virtual ~ShapeQuery() = default;

  virtual Shape getShape(mlir::Value value) const;
  /// Returns a null tensor if the elements are not known.
  virtual Tensor getConstant(mlir::Value value) const;

  /// Returns the elements of a short integer vector of static length, with
  /// `kDynamic` for each unknown element. It sees through shape arithmetic.
  Expected<Shape> getIntegers(mlir::Value value) const;
};

enum class OperandRole : uint8_t {
  /// The operand is data that flows through the network.
  Activation,
  Weight,
  Bias,
  /// The operand is a shape, an index or the like, and is never quantized.
  Parameter,
};

enum class ScaleRule : uint8_t {
  /// The scale is chosen from the result's own statistics.
  Free,
  /// The scale is that of operand 0, as the op only moves or picks elements.
  Shared,
  /// The scale is fixed to cover [0, 1).
  UnitInterval,
};

enum class Fragility : uint8_t {
  None,
  /// The result is NaN if the operand is below zero.
  Root,
  /// The result is infinite at zero.
  Pole,
  /// The function is periodic, so a large operand needs as fine a scale as a
  /// small one.
  Angle,
  /// The operand says where to read.
  Coordinate,
};

/// Describes weights as `[groups][outputs][inputs][taps]`, or with `inputs`
/// before `outputs` if `isInputMajor`. Both count the channels of one group. A
/// *tap* is one position of a filter's window.
struct FilterLayout {
  int64_t groups = 1;
  int64_t outputs = 1;
  int64_t inputs = 1;
  int64_t taps = 1;
  bool isInputMajor = false;

  /// Returns the axis of the weights that per-channel scales run along.
  size_t getOutputAxis() const { return isInputMajor ? 1 : 0; }

  /// Whether each index of the output axis serves several output channels.
  bool sharesScales() const { return isInputMajor && groups > 1; }
  /// Whether each group has one input and one output, in weights that share
  /// scales. Axis 0 then has an index for each output channel.
  bool hasGroupPerOutput() const {
    return sharesScales() && inputs == 1 && outputs == 1;
  }

  /// Calls `visit(inputChannel, outputChannel, taps)` for each pair that the
  /// row-major `weights` connect.
  template <typename Visit>
  void forEachFilter(float *weights, Visit visit) const {
    int64_t major = isInputMajor ? inputs : outputs;
    int64_t minor = isInputMajor ? outputs : inputs;
    for (int64_t row = 0; row < groups * major; ++row) {
      int64_t first = row / major * minor;
      for (int64_t column = first; column < first + minor; ++column) {
        visit(isInputMajor ? row : column, isInputMajor ? column : row,
              llvm::MutableArrayRef<float>(weights, taps));
        weights += taps;
      }
    }
  }
};

/// Stands for `y = x * factor + term`, with one pair for each channel.
struct ChannelAffine {
  std::vector<double> factors;
  std::vector<double> terms;
};

/// Channel `c` of an operand scales with channel `offset + c` of the result.
struct ChannelLink {
  unsigned operand = 0;
  int64_t offset = 0;
};

using ScalarFunction = std::function<double(double)>;

template <typename ConcreteOp>
struct Named : mlir::OpTrait::TraitBase<ConcreteOp, Named> {};

template <typename ConcreteOp>
struct SharedScale : mlir::OpTrait::TraitBase<ConcreteOp, SharedScale> {};

template <typename ConcreteOp>
struct AllOperandsAreData
    : mlir::OpTrait::TraitBase<ConcreteOp, AllOperandsAreData> {};

template <typename ConcreteOp>
struct ReadsShapeOnly : mlir::OpTrait::TraitBase<ConcreteOp, ReadsShapeOnly> {};

template <typename ConcreteOp>
struct Counts : mlir::OpTrait::TraitBase<ConcreteOp, Counts> {};

template <typename ConcreteOp>
struct JoinsScales : mlir::OpTrait::TraitBase<ConcreteOp, JoinsScales> {};

template <typename ConcreteOp>
struct CopiesOperands : mlir::OpTrait::TraitBase<ConcreteOp, CopiesOperands> {};

template <typename ConcreteOp>
struct Rearranges : mlir::OpTrait::TraitBase<ConcreteOp, Rearranges> {};

/// Whether clamping commutes with scaling by a positive factor.
bool isScaleFree(Clamp clamp);
/// Returns the range of real numbers that the per-tensor `params` can hold.
Clamp getRepresentable(const QuantParams &params);

bool isValidClamp(mlir::Attribute bounds);
/// A null attribute clamps nothing.
Clamp toClamp(mlir::DenseF32ArrayAttr bounds);
mlir::DenseF32ArrayAttr toAttr(mlir::MLIRContext *context, Clamp clamp);
/// Returns the clamp that is fused into `op`, which may be of any kind.
Clamp getFusedClamp(mlir::Operation *op);

OperandRole getDefaultRole(mlir::Operation *op, unsigned index);

/// Returns the name by which a target can exclude this form of an op, such as
/// "cubic" for a resize. Most ops have none. docs/reference/TargetFile.md lists
/// the names.
StringRef getVariant(mlir::Operation *op);

/// Returns the result of `getVariant`, and all further variants that `op` has.
SmallVector<StringRef> getVariants(mlir::Operation *op);

/// Checks that a quantizable op has a legal combination of element types.
Error checkElementTypes(mlir::Operation *op);

/// Returns the parameters of the integer sums, and so of the bias, of a
/// weighted op whose `channels` outputs run along `axis`.
QuantParams getSumParams(const QuantParams &input, const QuantParams &weights,
                         int64_t channels, size_t axis);

mlir::LogicalResult verifyShapes(mlir::Operation *op);
mlir::LogicalResult verifyElementTypes(mlir::Operation *op);

} // namespace quantopt::net

#include "quantopt/Dialect/Net/IR/NetInterfaces.h.inc"

#endif // QUANTOPT_DIALECT_NET_IR_NETINTERFACES_H
