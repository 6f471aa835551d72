//===- EncodingAttr.cpp - The format of stored weights --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/EncodedOps.h"

#include "quantopt/Dialect/Net/IR/NetTypes.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static ParseResult parseElement(AsmParser &parser, Encoding &encoding) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<QuantType> element = QuantType::parse(name);
  if (!element)
    return parser.emitError(loc, "expected an element such as int8 or uint4");
  encoding.element = *element;
  encoding.isPacked = succeeded(parser.parseOptionalKeyword("packed"));
  return success();
}

static ParseResult parseBlock(AsmParser &parser, Granularity &block) {
  if (succeeded(parser.parseOptionalKeyword("tensor")))
    return success();
  if (parser.parseKeyword("axis", " or 'tensor'") ||
      parser.parseInteger(block.axis.emplace()))
    return failure();
  if (failed(parser.parseOptionalKeyword("block")))
    return success();
  return parser.parseInteger(block.blockSize);
}

Attribute EncodingAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Encoding encoding;
  FloatType scaleType;
  if (parser.parseLess())
    return {};
  if (StringRef name; succeeded(parser.parseOptionalKeyword(
          &name, ArrayRef(kBlockTypeNames).drop_front())))
    return parser.parseGreater()
               ? Attribute()
               : get(parser.getContext(),
                     Encoding::getBlocks(parseBlockType(name)));
  if (parseElement(parser, encoding) || parser.parseComma() ||
      parseBlock(parser, encoding.block) || parser.parseComma() ||
      parser.parseType(scaleType) || parser.parseComma())
    return {};
  if (succeeded(parser.parseOptionalKeyword("zero_point")))
    encoding.offset = Encoding::Offset::ZeroPoint;
  else if (parser.parseKeyword("none", " or 'zero_point'"))
    return {};
  if (parser.parseGreater())
    return {};
  // The verifier refuses f64, and so any float that we cannot hold.
  encoding.scaleType =
      isPlain(scaleType) ? getStorageType(scaleType) : ElementType::F64;
  return parser.getChecked<EncodingAttr>(loc, parser.getContext(), encoding);
}

void EncodingAttr::print(AsmPrinter &printer) const {
  Encoding encoding = getValue();
  if (encoding.layout != BlockType::None) {
    printer << '<' << getName(encoding.layout) << '>';
    return;
  }
  printer << '<' << encoding.element.str()
          << (encoding.isPacked ? " packed, " : ", ");
  if (encoding.block.axis)
    printer << "axis " << *encoding.block.axis;
  else
    printer << "tensor";
  if (encoding.block.blockSize)
    printer << " block " << encoding.block.blockSize;
  printer << ", " << getPlainType(getContext(), encoding.scaleType)
          << (encoding.offset == Encoding::Offset::None ? ", none>"
                                                        : ", zero_point>");
}

LogicalResult EncodingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   Encoding encoding) {
  if (Error error = encoding.check())
    return emitError() << toString(std::move(error));
  return success();
}
