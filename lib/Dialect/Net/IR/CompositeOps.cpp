//===- CompositeOps.cpp - Ops that are not ours ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/CompositeOps.cpp.inc"

void NetDialect::registerCompositeOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/CompositeOps.cpp.inc"
      >();
}

/// Checks the positions of absent inputs or outputs, beside `numPresent`
/// present ones.
static Error checkAbsent(std::optional<ShapeRef> positions, size_t numPresent) {
  ShapeRef absent = positions.value_or(ShapeRef());
  if (llvm::is_sorted(absent) &&
      !errorToBool(checkAxes(absent, numPresent + absent.size())))
    return Error::success();
  return makeError("the absent positions must be in order, and within range");
}

static bool isParameter(NamedAttribute parameter) {
  Attribute value = parameter.getValue();
  if (auto list = dyn_cast<ArrayAttr>(value))
    return llvm::all_of(list, llvm::IsaPred<StringAttr>);
  if (auto bytes = dyn_cast<DenseElementsAttr>(value))
    return bytes.getElementType().isInteger(8);
  if (auto number = dyn_cast<IntegerAttr>(value))
    return number.getType().isSignlessInteger(64);
  return isa<FloatAttr, StringAttr, DenseI64ArrayAttr, DenseF32ArrayAttr>(
      value);
}

static Error checkComposite(CompositeOp op) {
  size_t numCaptures = op.getCaptures() ? op.getCaptures()->size() : 0;
  if (op.getNumResults() == 0 || numCaptures > op.getNumOperands())
    return makeError("needs a result, and an operand for each capture");
  QO_TRY(checkAbsent(op.getAbsentInputs(), op.getNumOperands() - numCaptures));
  QO_TRY(checkAbsent(op.getAbsentOutputs(), op.getNumResults()));
  if (op.getParameters() && !llvm::all_of(*op.getParameters(), isParameter))
    return makeError("an attribute must be an i64, a float or a string, a list "
                     "of one of those, or dense bytes");
  for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults())) {
    if (isHeld(value.getType()))
      QO_TRY(checkTensorType(getTensorType(value)));
    else if (!op.isOpaque() || !isUnknown(value.getType()))
      return makeError("cannot take or give {0}", value.getType());
  }
  if (op.isOpaque())
    return Error::success();
  return checkBody(op.getBody(), op.getOperandTypes(), op.getResultTypes());
}

LogicalResult CompositeOp::verifyRegions() {
  return reportInvalid(*this, checkComposite(*this));
}

bool net::isOpaque(Operation *op) {
  auto composite = dyn_cast_or_null<CompositeOp>(op);
  return composite && composite.isOpaque();
}

std::string net::getKindName(Operation *op) {
  auto composite = dyn_cast<CompositeOp>(op);
  if (!composite)
    return op->getName().getStringRef().str();
  StringRef domain = composite.getDomain();
  return (domain + (domain.empty() ? "" : ".") + composite.getOpType()).str();
}

void net::openComposite(CompositeOp op) {
  for (Operation &node : op.getBody().front())
    if (node.hasTrait<Named>())
      inheritNames(&node, op);
  replaceByBody(op);
}

CompositeOp net::createOpaque(OpBuilder &builder, Location loc,
                              const ForeignOp &op, ArrayRef<Value> operands,
                              TypeRange results, StringAttr name) {
  SmallVector<Value> present;
  Shape absent;
  for (auto [position, operand] : llvm::enumerate(operands))
    if (operand)
      present.push_back(operand);
    else
      absent.push_back(static_cast<int64_t>(position));
  return CompositeOp::create(
      builder, loc, results, present, op.domain, op.type, op.version,
      op.parameters.empty() ? nullptr
                            : builder.getDictionaryAttr(op.parameters),
      absent.empty() ? nullptr : builder.getDenseI64ArrayAttr(absent),
      /*absent_outputs=*/nullptr, /*captures=*/nullptr, /*weighted=*/false,
      name,
      /*fused=*/nullptr);
}
