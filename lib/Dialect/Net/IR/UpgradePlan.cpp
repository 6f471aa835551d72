//===- UpgradePlan.cpp - Plans of version 2 -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Diagnostics.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error checkKeys(DictionaryAttr fields, ArrayRef<StringRef> known) {
  for (NamedAttribute field : fields)
    if (!llvm::is_contained(known, field.getName().getValue()))
      return makeError("unknown key '{0}'{1}", field.getName().getValue(),
                       suggestNearest(field.getName(), known));
  return Error::success();
}

/// A person may have edited the old plan, so the verifier may refuse it.
template <typename Attr, typename... Parameters>
static Expected<Attribute> build(MLIRContext *context,
                                 Parameters... parameters) {
  auto emit = [&] { return emitError(UnknownLoc::get(context)); };
  Attribute attr;
  QO_TRY(captureErrors(context, [&] {
    attr = Attr::getChecked(function_ref<InFlightDiagnostic()>(emit), context,
                            parameters...);
    return success(attr != nullptr);
  }));
  return attr;
}

static Type getType(DictionaryAttr fields, StringRef key) {
  auto type = fields.getAs<TypeAttr>(key);
  return type ? type.getValue() : nullptr;
}

static Expected<Attribute> upgradePlacement(DictionaryAttr fields) {
  QO_TRY(checkKeys(fields, {"kind", "quantized_result", "index"}));
  auto name = fields.getAs<StringAttr>("kind");
  auto kind = symbolizePlacementKind(name ? name.getValue() : "");
  if (!kind)
    return makeError("'kind' must be one of quantized, weight_only, dynamic, "
                     "table, residual_add and nested");
  auto index = fields.getAs<IntegerAttr>("index");
  bool hasIndex = index && (kind == PlacementKind::InTable ||
                            kind == PlacementKind::ResidualAdd);
  return build<PlacementAttr>(
      fields.getContext(), *kind, fields.contains("quantized_result"),
      hasIndex
          ? static_cast<unsigned>(index.getValue().getLimitedValue(UINT_MAX))
          : 0U);
}

static Expected<Attribute> upgradeTable(DictionaryAttr fields) {
  QO_TRY(checkKeys(fields, {"input", "output", "entries"}));
  return build<SharedTableAttr>(fields.getContext(), getType(fields, "input"),
                                getType(fields, "output"),
                                fields.getAs<DenseI32ArrayAttr>("entries"));
}

static Expected<Attribute> upgradeGroup(DictionaryAttr fields) {
  QO_TRY(
      checkKeys(fields, {"tensors", "pinned", "given", "affine", "symmetric"}));
  return build<ScaleGroupAttr>(
      fields.getContext(), fields.getAs<ArrayAttr>("tensors"),
      fields.getAs<ArrayAttr>("affine"), fields.getAs<ArrayAttr>("symmetric"),
      getType(fields, "given"), fields.contains("pinned"));
}

/// Returns `value` unchanged unless it is part of an old plan.
static Expected<Attribute> upgradeValue(StringRef name, Attribute value) {
  auto fields = dyn_cast<DictionaryAttr>(value);
  if (fields && name == kPlacementAttr)
    return upgradePlacement(fields);
  if (fields && name == kSharedTableAttr)
    return upgradeTable(fields);
  if (fields && name == kScaleGroupsAttr)
    return upgradeGroup(fields);
  if (fields && name == kParkedAttr) {
    NamedAttrList parked(fields);
    for (NamedAttribute attr : fields) {
      QO_ASSIGN(Attribute upgraded,
                upgradeValue(attr.getName(), attr.getValue()));
      parked.set(attr.getName(), upgraded);
    }
    return parked.getDictionary(value.getContext());
  }
  if (name != kScaleGroupsAttr || !isa<ArrayAttr>(value))
    return value;
  SmallVector<Attribute> groups;
  for (Attribute group : cast<ArrayAttr>(value)) {
    QO_ASSIGN(groups.emplace_back(), upgradeValue(name, group));
  }
  return ArrayAttr::get(value.getContext(), groups);
}

/// Version 2 had a pass for each of four searches, which left their choices in
/// the configuration. The planner does the work of any that have not run.
static void upgradeLastStep(Operation *op) {
  auto step = op->getAttrOfType<StringAttr>(kLastStepAttr);
  auto version = op->getAttrOfType<IntegerAttr>(kVersionAttr);
  if (!step || !version || version.getValue().sge(3))
    return;
  if (step == "choose-regions")
    op->setAttr(kLastStepAttr,
                StringAttr::get(op->getContext(), "choose-precision"));
  else if (llvm::is_contained(
               {"choose-precision", "widen-layers", "repair-layers"},
               step.getValue()))
    op->removeAttr(kLastStepAttr);
}

Error net::upgradePlan(Operation *op) {
  upgradeLastStep(op);
  for (NamedAttribute attr : op->getRawDictionaryAttrs()) {
    Expected<Attribute> value = upgradeValue(attr.getName(), attr.getValue());
    if (!value) {
      Error error = inContext(attr.getName().getValue(), value.takeError());
      return isNode(op) ? atNode(op, std::move(error)) : std::move(error);
    }
    if (*value != attr.getValue())
      op->setAttr(attr.getName(), *value);
  }
  return Error::success();
}
