//===- LiteRtBuilder.h - Creates LiteRT's ops -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTBUILDER_H
#define QUANTOPT_LIB_CONVERSION_LITERTBUILDER_H

#include "LayoutTracker.h"
#include "LiteRtOps.h"

#include "quantopt/Support/QuantParams.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt {
struct QuantConfig;
struct Target;
} // namespace quantopt

namespace quantopt::litert {

/// Runs `--convert-net-to-litert` on one network. With `isFloat`, no pass has
/// cleaned the network up yet, so this function does.
Error convertNetwork(mlir::func::FuncOp network, const QuantConfig &config,
                     const Target &target, bool isFloat);

/// LiteRT slices only this many axes.
constexpr int64_t kMostSlicedAxes = 5;

/// The part of one axis that a slice takes. A `count` of `kDynamic` takes the
/// whole axis.
struct Span {
  int64_t start = 0, count = kDynamic, step = 1;
};

class LiteRtBuilder final : public LayoutTracker {
public:
  using LayoutTracker::LayoutTracker;
  using Options = ArrayRef<mlir::NamedAttribute>;

  /// A null operand is one that the op leaves out.
  mlir::ValueRange create(StringRef name, ArrayRef<mlir::Value> operands,
                          mlir::TypeRange results, Options options = {});
  mlir::Value create(StringRef name, ArrayRef<mlir::Value> operands,
                     ShapeRef shape, mlir::Type element, Options options = {});
  mlir::Value createConstant(const Tensor &tensor) override;
  mlir::Value createStored(const Tensor &stored, const QuantParams &params);
  /// LiteRT takes extents and axes as i32, and -1 for an open one.
  mlir::Value createInts(ShapeRef values);

  /// Returns the type in which LiteRT holds elements of `type`. Quantized bytes
  /// become signed.
  mlir::Type getOwnType(mlir::Type type);
  /// Quantizes, dequantizes or casts, and folds a constant.
  Placed convert(const Placed &input, mlir::Type element);

  /// The result has the type of the first operand, unless `element` is given.
  Placed elementwise(StringRef name, ArrayRef<Placed> operands,
                     mlir::Type element = {}, Options options = {});
  /// Applies a binary op to `input` and a scalar.
  Placed elementwise(StringRef name, const Placed &input, double number) {
    return elementwise(name,
                       {input, makeScalar(number, getElementType(input))});
  }
  Placed makeScalar(double number, mlir::Type element);
  Placed concat(ArrayRef<Placed> parts, int64_t axis);
  Placed slice(const Placed &input, ArrayRef<Span> spans);
  Placed slice(const Placed &input, int64_t axis, int64_t start, int64_t count);
  /// Takes the slices at constant `indices`, which are not negative.
  Placed pick(const Placed &input, int64_t axis, ShapeRef indices);
  /// `amounts` are ordered as for `net.pad`. Without a `value`, the input is
  /// mirrored.
  Placed pad(const Placed &input, ShapeRef amounts,
             std::optional<double> value);
  /// The `axes` keep extent 1.
  Placed reduce(StringRef name, const Placed &input, ShapeRef axes,
                mlir::Type element = {});
  Placed clamp(const Placed &input, Clamp bounds);
  /// Returns the fused activation that applies as much of `bounds` as possible
  /// to a result of type `element`, and leaves the rest in `bounds`.
  mlir::NamedAttribute fuse(Clamp &bounds, mlir::Type element);
  /// Reshapes, but fails if the shape would be known only at run time.
  Placed reshapeStatically(const Placed &input, ShapeRef shape);

  /// Notes why the present node cannot be converted, and returns a stand-in.
  Placed fail(const llvm::Twine &reason);
  Placed failForOpenShape() {
    return fail("its shape is open; fix the inputs with 'input_shapes'");
  }
  std::string failure;
  /// Whether the ops are spelled for TFLite Micro rather than for XNNPACK.
  bool isForMicro = false;

private:
  Shape mergeAxes(llvm::MutableArrayRef<mlir::Value> operands, ShapeRef shape);
  Placed sliceEachAxis(const Placed &input, ArrayRef<Span> spans);
  mlir::Value changeUnitAxes(mlir::Value value, ShapeRef shape);
  mlir::Value createTranspose(mlir::Value value, ShapeRef permutation) override;
  mlir::Value createReshape(mlir::Value value, ShapeRef shape) override;

  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> conversions;
};

/// Converts one `net` node to LiteRT's ops. A quantized node stays on integers
/// if LiteRT has the kernel, and otherwise runs in float, between casts.
class NodeWriter {
public:
  NodeWriter(mlir::Operation *op, LiteRtBuilder &file);

  /// Falls back to float unless `hasKernel`. Call this before `read`.
  void useIntegersIf(bool hasKernel);
  bool isOnIntegers() const;
  Placed read(mlir::Value operand);
  Placed read(unsigned index) { return read(op->getOperand(index)); }
  /// Reads an operand in the type of the result, for ops that cannot rescale.
  Placed readAsResult(unsigned index) {
    return file.convert(read(index), element);
  }
  ShapeRef getResultShape() const;
  /// Returns the scale of the quantized `value`.
  static float getScale(mlir::Value value);

  mlir::Operation *op;
  LiteRtBuilder &file;
  /// The element type in which the node computes its result.
  mlir::Type element;
};

// Each function returns the first result, or nothing for an op of another
// family.
std::optional<Placed> writeElementwise(NodeWriter &node);
std::optional<Placed> writeMove(NodeWriter &node);
std::optional<Placed> writeWindow(NodeWriter &node);
/// `writeLayer` also defines the further results of a recurrent layer.
std::optional<Placed> writeLayer(NodeWriter &node);

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTBUILDER_H
