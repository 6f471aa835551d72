//===- JsonAttr.cpp - JSON kept in attributes -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/JsonAttr.h"

#include "mlir/IR/Builders.h"
#include "quantopt/Support/Json.h"

using namespace mlir;
using namespace quantopt;
namespace json = llvm::json;

Attribute net::toAttr(MLIRContext *context, const json::Value &json) {
  Builder builder(context);
  if (const json::Object *object = json.getAsObject()) {
    SmallVector<NamedAttribute> entries;
    for (const auto &[key, value] : *object)
      entries.emplace_back(key.str(), toAttr(context, value));
    return builder.getDictionaryAttr(entries);
  }
  if (const json::Array *array = json.getAsArray()) {
    SmallVector<Attribute> elements;
    for (const json::Value &element : *array)
      elements.push_back(toAttr(context, element));
    return builder.getArrayAttr(elements);
  }
  if (std::optional<StringRef> text = json.getAsString())
    return builder.getStringAttr(*text);
  if (std::optional<bool> flag = json.getAsBoolean())
    return builder.getBoolAttr(*flag);
  if (std::optional<int64_t> integer = json.getAsInteger())
    return builder.getI64IntegerAttr(*integer);
  if (std::optional<double> number = json.getAsNumber())
    return builder.getF64FloatAttr(*number);
  return builder.getUnitAttr();
}

json::Value net::toJson(Attribute attr) {
  if (auto dictionary = dyn_cast<DictionaryAttr>(attr)) {
    json::Object object;
    for (NamedAttribute entry : dictionary)
      object[toValidUtf8(entry.getName())] = toJson(entry.getValue());
    return object;
  }
  if (auto elements = dyn_cast<ArrayAttr>(attr))
    return json::Array(llvm::map_range(elements, toJson));
  if (auto text = dyn_cast<StringAttr>(attr))
    return toValidUtf8(text);
  if (auto flag = dyn_cast<BoolAttr>(attr))
    return flag.getValue();
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return integer.getValue().trySExtValue();
  if (auto number = dyn_cast<FloatAttr>(attr))
    return number.getValueAsDouble();
  return nullptr;
}
