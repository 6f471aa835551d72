//===- Observe.cpp - The two forms of net.observe -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

std::optional<size_t> ObserveOp::getChannelAxis() {
  if (getStatistics().empty())
    return std::nullopt;
  return getStatistics().getShapedType().getRank() - 2;
}

SmallVector<Clamp> ObserveOp::getChannelRanges() {
  std::vector<float> ends =
      cantFail(readElementsAttr(getStatistics())).toVector<float>();
  SmallVector<Clamp> ranges;
  for (size_t at = 0; at < ends.size(); at += 2)
    ranges.push_back({ends[at], ends[at + 1]});
  return ranges;
}

/// Parses `axis 1 channels [[0.0, 1.0], ...]`, if it is there.
static ParseResult parseChannels(OpAsmParser &parser, int64_t &axis,
                                 SmallVector<float> &ends) {
  if (failed(parser.parseOptionalKeyword("axis")))
    return success();
  if (parser.parseInteger(axis) || parser.parseKeyword("channels"))
    return failure();
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    DenseF32ArrayAttr bounds;
    if (parseBounds(parser, bounds))
      return failure();
    llvm::append_range(ends, bounds.asArrayRef());
    return success();
  });
}

ParseResult ObserveOp::parse(OpAsmParser &parser, OperationState &result) {
  OpAsmParser::UnresolvedOperand input;
  DenseF32ArrayAttr range;
  int64_t axis = 0;
  SmallVector<float> ends;
  RankedTensorType type;
  if (parser.parseOperand(input) || parser.parseKeyword("range") ||
      parseBounds(parser, range) || parseChannels(parser, axis, ends) ||
      parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperand(input, type, result.operands))
    return failure();
  result.addTypes(type);
  result.attributes.set(getRangeAttrName(result.name), range);
  StringAttr statistics = getStatisticsAttrName(result.name);
  if (result.attributes.get(statistics))
    return ends.empty() ? success()
                        : parser.emitError(parser.getNameLoc(),
                                           "takes either channels or "
                                           "statistics; remove one");
  if (axis < 0 || axis >= std::max<int64_t>(type.getRank(), 1))
    return parser.emitError(parser.getNameLoc(), "has no axis ")
           << axis << "; its rank is " << type.getRank();
  Shape shape(axis, 1);
  shape.append({std::ssize(ends) / 2, 2});
  result.attributes.set(
      statistics,
      DenseElementsAttr::get(
          RankedTensorType::get(shape, parser.getBuilder().getF32Type()),
          ArrayRef(ends)));
  return success();
}

void ObserveOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getInput() << " range ";
  printBounds(printer, *this, getRangeAttr());
  SmallVector<StringRef> elided{getRangeAttrName()};
  if (isWritten())
    elided.push_back(getStatisticsAttrName());
  if (isWritten() && getChannelAxis()) {
    printer << " axis " << *getChannelAxis() << " channels [";
    llvm::interleaveComma(getChannelRanges(), printer, [&](Clamp range) {
      printBounds(printer, *this, toAttr(getContext(), range));
    });
    printer << ']';
  }
  printer.printOptionalAttrDict((*this)->getAttrs(), elided);
  printer << " : " << getType();
}

static Error checkWritten(ObserveOp op) {
  Clamp whole = toClamp(op.getRangeAttr());
  if (!std::isfinite(whole.min) || !std::isfinite(whole.max))
    return makeError("a written range must be finite");
  if (op.getStatistics().empty())
    return Error::success();
  ShapeRef written = op.getStatistics().getShapedType().getShape();
  if (written.size() < 2 || written.back() != 2 ||
      getNumElements(written.drop_back(2)) != 1 ||
      std::ssize(written) - 2 >= op.getType().getRank())
    return makeError(
        "statistics must be a tensor of ui8, or hold a range for each channel");
  SmallVector<Clamp> ranges = op.getChannelRanges();
  if (op.getType().getDimSize(*op.getChannelAxis()) != std::ssize(ranges))
    return makeError("has {0} channels, but its shape is {1}; write a range "
                     "for each index of axis {2}",
                     ranges.size(), formatShape(op.getType().getShape()),
                     *op.getChannelAxis());
  Clamp hull = ranges.front();
  for (Clamp range : ranges) {
    if (!(range.min <= range.max))
      return makeError("each channel needs a minimum and a maximum, in order");
    hull = {std::min(hull.min, range.min), std::max(hull.max, range.max)};
  }
  if (hull != whole)
    return makeError(
        "its channels span [{0:e}, {1:e}]; write that as its range", hull.min,
        hull.max);
  return Error::success();
}

LogicalResult ObserveOp::verify() {
  if (!isWritten() && !getStatistics().getElementType().isUnsignedInteger(8))
    return emitOpError("statistics must be a tensor of ui8");
  if (failed(reportInvalid(*this, checkElementsAttr(getStatistics()))))
    return failure();
  return isWritten() ? reportInvalid(*this, checkWritten(*this)) : success();
}
