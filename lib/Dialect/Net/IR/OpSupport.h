//===- OpSupport.h - Syntax and checks that op families share -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_DIALECT_NET_IR_OPSUPPORT_H
#define QUANTOPT_LIB_DIALECT_NET_IR_OPSUPPORT_H

#include "quantopt/Dialect/Net/IR/OpBase.h"

namespace quantopt::net {

// custom<Bounds>: `[0.0, inf]`.
mlir::ParseResult parseBounds(mlir::OpAsmParser &parser,
                              mlir::DenseF32ArrayAttr &bounds);
void printBounds(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                 mlir::DenseF32ArrayAttr bounds);

// custom<Ints>: `[1, 2]`. Within an oilist, ODS would parse an `ArrayAttr`.
mlir::ParseResult parseInts(mlir::OpAsmParser &parser,
                            mlir::DenseI64ArrayAttr &values);
void printInts(mlir::OpAsmPrinter &printer, mlir::Operation *op,
               mlir::DenseI64ArrayAttr values);

// custom<UnaryTypes>: `T`, or `T -> U`.
mlir::ParseResult parseUnaryTypes(mlir::OpAsmParser &parser, mlir::Type &input,
                                  mlir::Type &result);
void printUnaryTypes(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                     mlir::Type input, mlir::Type result);

// custom<BinaryTypes>: `T`, or `(T, U) -> V`.
mlir::ParseResult parseBinaryTypes(mlir::OpAsmParser &parser, mlir::Type &lhs,
                                   mlir::Type &rhs, mlir::Type &result);
void printBinaryTypes(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                      mlir::Type lhs, mlir::Type rhs, mlir::Type result);

/// Whether the bytecode being read has at least this version of our format.
bool isVersionAtLeast(mlir::DialectBytecodeReader &reader, uint64_t version);

/// Turns a failure into a verifier error on `op`.
mlir::LogicalResult reportInvalid(mlir::Operation *op, Error error);

/// Applies `checkTensorType` to each operand and result.
Error checkTensorTypes(mlir::Operation *op);

/// Checks that the one block of `body` takes `arguments` and yields `results`.
Error checkBody(mlir::Region &body, mlir::TypeRange arguments,
                mlir::TypeRange results);

/// Checks that the axes are distinct and below `rank`.
Error checkAxes(ShapeRef axes, size_t rank);

/// Holds the attributes of a sliding window. Empty lists take their defaults.
struct WindowSpec {
  ShapeRef kernel, strides, dilations, pads;
  std::optional<AutoPad> autoPad;
  bool ceilMode = false;

  template <typename Op>
  static WindowSpec of(Op op, ShapeRef kernel) {
    return {kernel, op.getStrides().value_or(ShapeRef()),
            op.getDilations().value_or(ShapeRef()),
            op.getPads().value_or(ShapeRef())};
  }

  /// Checks the attributes against an input of shape `[N, C, spatial...]`, and
  /// returns the axes without their output extents.
  Expected<Window> getAxes(ShapeRef input) const;
  /// Works as `getAxes` does, but also resolves `autoPad` and the output
  /// extents.
  Expected<Window> slideOver(ShapeRef input) const;
};

/// Returns `[batch, channels, output extents...]`.
Shape getWindowedShape(int64_t batch, int64_t channels, const Window &window);

} // namespace quantopt::net

#endif // QUANTOPT_LIB_DIALECT_NET_IR_OPSUPPORT_H
