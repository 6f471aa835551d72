//===- OpSupport.cpp - Syntax and checks that op families share -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include <charconv>
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static ParseResult parseBound(OpAsmParser &parser, float &bound) {
  double sign = succeeded(parser.parseOptionalMinus()) ? -1 : 1;
  double magnitude = std::numeric_limits<double>::infinity();
  if (failed(parser.parseOptionalKeyword("inf")) &&
      parser.parseFloat(magnitude))
    return failure();
  bound = static_cast<float>(sign * magnitude);
  return success();
}

/// Returns the shortest text that reads back as `bound`, with the decimal point
/// that MLIR insists on.
static std::string formatBound(float bound) {
  char digits[32];
  std::string text(digits, std::to_chars(digits, std::end(digits), bound).ptr);
  if (std::isfinite(bound) && !llvm::is_contained(text, '.'))
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

ParseResult net::parseBounds(OpAsmParser &parser, DenseF32ArrayAttr &bounds) {
  Clamp clamp;
  if (parser.parseLSquare() || parseBound(parser, clamp.min) ||
      parser.parseComma() || parseBound(parser, clamp.max) ||
      parser.parseRSquare())
    return failure();
  bounds = toAttr(parser.getContext(), clamp);
  return success();
}

void net::printBounds(OpAsmPrinter &printer, Operation *,
                      DenseF32ArrayAttr bounds) {
  printer << '[' << formatBound(bounds[0]) << ", " << formatBound(bounds[1])
          << ']';
}

ParseResult net::parseInts(OpAsmParser &parser, DenseI64ArrayAttr &values) {
  return parser.parseCustomAttributeWithFallback(values);
}

void net::printInts(OpAsmPrinter &printer, Operation *,
                    DenseI64ArrayAttr values) {
  printer.printStrippedAttrOrType(values);
}

ParseResult net::parseUnaryTypes(OpAsmParser &parser, Type &input,
                                 Type &result) {
  if (parser.parseType(input))
    return failure();
  result = input;
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseType(result);
  return success();
}

void net::printUnaryTypes(OpAsmPrinter &printer, Operation *, Type input,
                          Type result) {
  printer << input;
  if (result != input)
    printer << " -> " << result;
}

ParseResult net::parseBinaryTypes(OpAsmParser &parser, Type &lhs, Type &rhs,
                                  Type &result) {
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parser.parseType(lhs) || parser.parseComma() ||
                   parser.parseType(rhs) || parser.parseRParen() ||
                   parser.parseArrow() || parser.parseType(result));
  if (parser.parseType(result))
    return failure();
  lhs = rhs = result;
  return success();
}

void net::printBinaryTypes(OpAsmPrinter &printer, Operation *op, Type lhs,
                           Type rhs, Type result) {
  if (lhs == result && rhs == result)
    printer << result;
  else
    printer.printFunctionalType(op);
}

LogicalResult net::reportInvalid(Operation *op, Error error) {
  if (!error)
    return success();
  return op->emitOpError(toString(std::move(error)));
}

Error net::checkTensorTypes(Operation *op) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    QO_TRY(checkTensorType(getTensorType(value)));
  return Error::success();
}

Error net::checkAxes(ShapeRef axes, size_t rank) {
  for (auto [index, axis] : llvm::enumerate(axes)) {
    if (axis < 0 || axis >= static_cast<int64_t>(rank))
      return makeError("axis {0} is out of range for rank {1}", axis, rank);
    if (llvm::is_contained(axes.take_front(index), axis))
      return makeError("axis {0} is named twice", axis);
  }
  return Error::success();
}

/// Returns `values`, or `count` times `min` if there are none.
static Expected<Shape> expandList(StringRef name, ShapeRef values, size_t count,
                                  int64_t min) {
  // Keeps products with extents within 64 bits.
  constexpr int64_t kMax = 1 << 20;
  if (values.empty())
    return Shape(count, min);
  if (values.size() != count)
    return makeError("'{0}' needs {1} entries, not {2}", name, count,
                     values.size());
  for (int64_t value : values)
    if (value < min || value > kMax)
      return makeError("'{0}' must lie between {1} and {2}, not {3}", name, min,
                       kMax, value);
  return Shape(values);
}

Expected<Window> WindowSpec::getAxes(ShapeRef input) const {
  if (input.size() < 3 || input.size() > 2 + kMaxSpatialRank)
    return makeError("the input needs a batch axis, a channel axis and 1 to 3 "
                     "spatial axes, but has shape {0}",
                     formatShape(input));
  size_t rank = input.size() - 2;
  if (kernel.size() != rank || !isStatic(kernel))
    return makeError("the kernel needs {0} static extents, but has shape {1}",
                     rank, formatShape(kernel));
  if (autoPad && !pads.empty())
    return makeError("'pads' and 'auto_pad' exclude each other");
  QO_ASSIGN(Shape sizes, expandList("kernel", kernel, rank, 1));
  QO_ASSIGN(Shape steps, expandList("strides", strides, rank, 1));
  QO_ASSIGN(Shape gaps, expandList("dilations", dilations, rank, 1));
  QO_ASSIGN(Shape padding, expandList("pads", pads, 2 * rank, 0));
  Window window;
  for (size_t i : llvm::seq(rank))
    window.push_back({input[i + 2], kDynamic, sizes[i], steps[i], gaps[i],
                      padding[i], padding[i + rank]});
  return window;
}

Expected<Window> WindowSpec::slideOver(ShapeRef input) const {
  QO_ASSIGN(Window window, getAxes(input));
  for (WindowAxis &axis : window) {
    if (isDynamic(axis.input))
      continue;
    if (autoPad) {
      axis.output = llvm::divideCeilSigned(axis.input, axis.stride);
      int64_t total = std::max<int64_t>(0, (axis.output - 1) * axis.stride +
                                               axis.getSpan() - axis.input);
      axis.padBefore = (total + (autoPad == AutoPad::SameLower ? 1 : 0)) / 2;
      axis.padAfter = total - axis.padBefore;
      continue;
    }
    int64_t room = axis.padBefore + axis.input + axis.padAfter - axis.getSpan();
    if (ceilMode)
      room += axis.stride - 1;
    if (room < 0)
      return makeError("the window spans {0}, more than the padded extent {1} "
                       "of the input",
                       axis.getSpan(),
                       axis.padBefore + axis.input + axis.padAfter);
    axis.output = room / axis.stride + 1;
    if (ceilMode &&
        (axis.output - 1) * axis.stride >= axis.padBefore + axis.input)
      --axis.output;
  }
  return window;
}

Shape net::getWindowedShape(int64_t batch, int64_t channels,
                            const Window &window) {
  Shape shape{batch, channels};
  for (const WindowAxis &axis : window)
    shape.push_back(axis.output);
  return shape;
}
