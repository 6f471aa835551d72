//===- PlanAttrs.cpp - The plan of a quantization -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Kernels/BlockTypes.h"
#include "quantopt/Kernels/Rescale.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using EmitError = function_ref<InFlightDiagnostic()>;

LogicalResult PrecisionAttr::verify(EmitError emitError, PlacementKind kind,
                                    unsigned weightBits,
                                    unsigned activationBits, unsigned blockSize,
                                    StringAttr format) {
  using enum PlacementKind;
  if (format && (kind != Dynamic || parseBlockType(format) == BlockType::None))
    return emitError() << "a format is one of GGUF's, for a 'dynamic' node";
  if (!llvm::is_contained({Quantized, Dynamic, WeightOnly, Float}, kind))
    return emitError()
           << "a precision is 'quantized', 'dynamic', 'weight_only' or 'float'";
  for (unsigned bits : {weightBits, activationBits})
    if (!llvm::is_contained({0U, 2U, 4U, 8U, 16U}, bits))
      return emitError() << "a precision has 2, 4, 8 or 16 bits";
  if ((kind == Float && (weightBits != 0 || blockSize != 0)) ||
      (kind != Quantized && activationBits != 0))
    return emitError() << "floats have no bits to choose; remove the field";
  return success();
}

LogicalResult PlacementAttr::verify(EmitError emitError, PlacementKind kind,
                                    bool /*hasQuantizedResult*/,
                                    unsigned index) {
  if (kind == PlacementKind::ResidualAdd && index > 1)
    return emitError() << "a sum has the operands 0 and 1";
  if (index != 0 && kind != PlacementKind::ResidualAdd &&
      kind != PlacementKind::InTable)
    return emitError() << "only 'table' and 'residual_add' have an 'index'";
  return success();
}

static LogicalResult verifyActivationType(EmitError emitError, Type type) {
  if (!type || isa<ShapedType>(type) || !isQuantized(type))
    return emitError()
           << "expected a type such as !quant.uniform<u8:f32, 0.5:3>";
  if (Error error = checkTensorType(RankedTensorType::get({}, type)))
    return emitError() << toString(std::move(error));
  if (getQuantParams(type).type.bits > 16)
    return emitError() << "an activation has at most 16 bits";
  return success();
}

LogicalResult ScaleGroupAttr::verify(EmitError emitError, ArrayAttr tensors,
                                     ArrayAttr affine, ArrayAttr symmetric,
                                     Type given, bool /*isPinned*/) {
  if (!tensors || !llvm::all_of(tensors, llvm::IsaPred<StringAttr>))
    return emitError() << "a group needs a list of 'tensors', by name";
  SmallVector<Type> types;
  if (given)
    types.push_back(given);
  for (ArrayAttr list : {affine, symmetric})
    for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>())
      types.push_back(isa<TypeAttr>(entry) ? cast<TypeAttr>(entry).getValue()
                                           : Type());
  if (types.empty())
    return emitError()
           << "a group needs a list of 'affine' or 'symmetric' types";
  return success(llvm::all_of(types, [&](Type type) {
    return succeeded(verifyActivationType(emitError, type));
  }));
}

LogicalResult SharedTableAttr::verify(EmitError emitError, Type input,
                                      Type output, DenseI32ArrayAttr entries) {
  if (failed(verifyActivationType(emitError, input)) ||
      failed(verifyActivationType(emitError, output)))
    return failure();
  QuantType from = getQuantParams(input).type;
  int64_t size = from.bits <= 8 ? kTableSize8 : kTableSize16;
  if (!entries || entries.size() != size ||
      from.getStorageType() != getQuantParams(output).type.getStorageType())
    return emitError() << "needs " << size
                       << " 'entries', and types that are stored alike";
  return success();
}

static bool canStandOn(PlacementKind kind, Operation *op) {
  if (kind == PlacementKind::Float)
    return true;
  if (isa<NestingOpInterface>(op) || kind == PlacementKind::Nested)
    return isa<NestingOpInterface>(op) && kind == PlacementKind::Nested;
  return isNode(op) && op->getNumResults() != 0 &&
         (kind != PlacementKind::ResidualAdd || isa<BinaryOpInterface>(op));
}

/// Version 2 stored these attributes as dictionaries, which `upgradePlan`
/// verifies.
template <typename Attr>
static bool isCurrentOrOld(Attribute attr) {
  return isa<Attr, DictionaryAttr>(attr);
}

LogicalResult net::verifyPlanAttribute(Operation *op, NamedAttribute attr) {
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitError() << "attribute " << attr.getName() << " must be "
                           << what;
  };
  Attribute value = attr.getValue();
  if (attr.getName() == kPrecisionAttr)
    return expect(isa<PrecisionAttr>(value) &&
                      canStandOn(PlacementKind::Quantized, op),
                  "a #net.precision, on a node that holds no others");
  if (attr.getName() == kScaleGroupsAttr)
    return expect(isa<ArrayAttr>(value) &&
                      llvm::all_of(cast<ArrayAttr>(value),
                                   isCurrentOrOld<ScaleGroupAttr>),
                  "an array of #net.scale_group");
  if (attr.getName() == kSharedTableAttr)
    return expect(isCurrentOrOld<SharedTableAttr>(value) &&
                      op->hasAttr(kPlacementAttr),
                  "a #net.shared_table, on a node that is placed in a table");
  if (auto placement = dyn_cast<PlacementAttr>(value);
      placement && !canStandOn(placement.getKind(), op))
    return op->emitError() << "it cannot be placed as '"
                           << stringifyPlacementKind(placement.getKind())
                           << "'; remove the attribute";
  return expect(isCurrentOrOld<PlacementAttr>(value), "a #net.placement");
}
