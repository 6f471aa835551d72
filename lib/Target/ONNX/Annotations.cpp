//===- Annotations.cpp - What a file says besides its nodes ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Annotations.h"
#include "Composites.h"
#include "Graphs.h"
#include "Opsets.h"
#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/JsonAttr.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

namespace {

/// Holds the entries of a `net.onnx` attribute, and leaves out empty ones.
struct Notes {
  MLIRContext *context;
  NamedAttrList entries;

  static Notes of(DictionaryAttr holder) {
    return {nullptr,
            holder ? holder.getAs<DictionaryAttr>(net::kOnnxAttr) : nullptr};
  }
  void add(StringRef key, StringRef text) {
    if (!key.empty() && !text.empty())
      entries.set(key, StringAttr::get(context, text));
  }
  void add(StringRef key, const Notes &nested) {
    if (!nested.entries.empty())
      entries.set(key, nested.entries.getDictionary(context));
  }
  Notes getNested(StringRef key) const {
    return {context, dyn_cast_or_null<DictionaryAttr>(entries.get(key))};
  }
  /// Calls `set` with the text, if there is one.
  void pass(StringRef key, function_ref<void(const std::string &)> set) const {
    if (auto text = dyn_cast_or_null<StringAttr>(entries.get(key)))
      set(text.str());
  }
};

} // namespace

Shape onnx::readExtents(const TypeProto &type) {
  Shape shape;
  for (const auto &dim : type.tensor_type().shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? dim.dim_value()
                        : kDynamic);
  return shape;
}

Expected<Type> onnx::readType(const TypeProto &type, MLIRContext *context) {
  std::optional<ElementType> elements =
      llvm::expectedToOptional(fromDataType(type.tensor_type().elem_type()));
  if (!elements)
    return NoneType::get(context);
  Type plain = net::getPlainType(context, *elements);
  if (!type.tensor_type().has_shape())
    return UnrankedTensorType::get(plain);
  Shape shape = readExtents(type);
  QO_TRY(checkLimits({*elements, shape}));
  return RankedTensorType::get(shape, plain);
}

DictionaryAttr onnx::readPort(const ValueInfoProto &port, Type type) {
  Builder builder(type.getContext());
  Notes notes{type.getContext()};
  notes.add("doc_string", port.doc_string());
  notes.add("denotation", port.type().denotation());
  SmallVector<Attribute> dims;
  for (const auto &dim : port.type().tensor_type().shape().dim()) {
    notes.add("denotation" + std::to_string(dims.size()), dim.denotation());
    if (dim.has_dim_value())
      dims.push_back(builder.getI64IntegerAttr(dim.dim_value()));
    else
      dims.push_back(builder.getStringAttr(dim.dim_param()));
  }
  NamedAttrList attributes;
  attributes.set(net::kNameAttr, builder.getStringAttr(port.name()));
  Shape shape = readExtents(port.type());
  auto actual = dyn_cast<RankedTensorType>(type);
  if (!actual && port.has_type())
    notes.entries.set("type", toBytesAttr(port.type(), type.getContext()));
  // The declared extents are kept only where they add something to the type.
  if (actual && std::ssize(shape) == actual.getRank() &&
      (!isStatic(shape) || shape != actual.getShape()))
    attributes.set(net::kDimsAttr, builder.getArrayAttr(dims));
  if (!notes.entries.empty())
    attributes.set(net::kOnnxAttr,
                   notes.entries.getDictionary(type.getContext()));
  return attributes.getDictionary(type.getContext());
}

void onnx::describePort(ValueInfoProto &port, StringRef name, Type type,
                        DictionaryAttr attrs) {
  port.set_name(name.str());
  Notes notes = Notes::of(attrs);
  notes.pass("doc_string", [&](auto &text) { port.set_doc_string(text); });
  if (Attribute bytes = notes.entries.get("type"))
    return fromBytesAttr(bytes, *port.mutable_type());
  if (!isa<TensorType>(type))
    return;
  notes.pass("denotation",
             [&](auto &text) { port.mutable_type()->set_denotation(text); });
  auto &tensor = *port.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(toDataType(net::getStorageType(type)));
  if (!net::isHeld(type))
    return;
  TensorShapeProto &shape = *tensor.mutable_shape();
  auto declared = attrs ? attrs.getAs<ArrayAttr>(net::kDimsAttr) : nullptr;
  for (auto [axis, extent] :
       llvm::enumerate(cast<ShapedType>(type).getShape())) {
    Attribute given =
        declared && axis < declared.size() ? declared[axis] : Attribute();
    auto &dim = *shape.add_dim();
    notes.pass("denotation" + std::to_string(axis),
               [&](auto &text) { dim.set_denotation(text); });
    if (auto symbol = dyn_cast_or_null<StringAttr>(given);
        symbol && !symbol.empty())
      dim.set_dim_param(symbol.str());
    else if (!isDynamic(extent))
      dim.set_dim_value(extent);
    else if (auto number = dyn_cast_or_null<IntegerAttr>(given))
      dim.set_dim_value(number.getInt());
  }
}

bool onnx::isForeignInput(const ValueInfoProto &input) {
  int dataType = input.type().tensor_type().elem_type();
  return input.type().has_tensor_type()
             ? isForeignType(dataType) || isFourBit(dataType)
             : input.type().ByteSizeLong() != 0;
}

void onnx::readAnnotations(const ModelProto &model, ModuleOp module) {
  MLIRContext *context = module.getContext();
  Builder builder(context);
  NamedAttrList metadata;
  for (const StringStringEntryProto &entry : model.metadata_props())
    if (!entry.key().empty())
      metadata.set(entry.key(), builder.getStringAttr(entry.value()));
  if (!metadata.empty())
    module->setAttr(net::kMetadataAttr, metadata.getDictionary(context));

  const GraphProto &graph = model.graph();
  Notes notes{context}, nodes{context}, inputs{context}, opsets{context};
  notes.add("doc_string", model.doc_string());
  notes.add("domain", model.domain());
  notes.add("graph_name", graph.name());
  notes.add("graph_doc_string", graph.doc_string());
  if (model.model_version() != 0)
    notes.entries.set("model_version",
                      builder.getI64IntegerAttr(model.model_version()));
  std::map<std::string, StringRef> docStrings;
  for (int index : llvm::seq(graph.node_size()))
    if (!graph.node(index).doc_string().empty())
      docStrings[getNodeName(graph, index)] = graph.node(index).doc_string();
  for (const auto &[name, text] : docStrings)
    nodes.add(name, text);
  notes.add("node_doc_strings", nodes);
  llvm::StringSet<> weights;
  for (const TensorProto &tensor : graph.initializer())
    weights.insert(tensor.name());
  // A foreign input's key is its position, padded so that the keys sort.
  int position = 0;
  for (const ValueInfoProto &input : graph.input()) {
    if (weights.contains(input.name()))
      continue;
    if (isForeignInput(input))
      inputs.entries.set(llvm::formatv("{0,0+6}", position).str(),
                         toBytesAttr(input, context));
    ++position;
  }
  notes.add("foreign_inputs", inputs);
  // If most weights are also inputs, a runtime must expect them to change in
  // each run, and optimizes less.
  if (model.ir_version() >= 4 &&
      2 * (graph.input_size() - position) > graph.initializer_size())
    notes.entries.set("overridable_weights", builder.getUnitAttr());
  for (const auto &[domain, version] : readOpsets(model))
    opsets.entries.set(domain.empty() ? "ai.onnx" : domain,
                       builder.getI64IntegerAttr(version));
  notes.add("opsets", opsets);
  module->setAttr(net::kOnnxAttr, notes.entries.getDictionary(context));
}

Opsets onnx::readSourceOpsets(ModuleOp module) {
  Opsets opsets;
  for (NamedAttribute entry :
       Notes::of(module->getAttrDictionary()).getNested("opsets").entries)
    if (auto version = dyn_cast<IntegerAttr>(entry.getValue()))
      opsets[isStandardDomain(entry.getName()) ? "" : entry.getName().str()] =
          static_cast<int64_t>(version.getValue().getLimitedValue(INT32_MAX));
  return opsets;
}

static std::vector<std::pair<int, ValueInfoProto>>
readForeignInputs(ModuleOp module) {
  std::vector<std::pair<int, ValueInfoProto>> inputs;
  for (NamedAttribute entry : Notes::of(module->getAttrDictionary())
                                  .getNested("foreign_inputs")
                                  .entries) {
    auto &[position, port] = inputs.emplace_back();
    std::ignore = entry.getName().getValue().getAsInteger(10, position);
    fromBytesAttr(entry.getValue(), port);
  }
  return inputs;
}

std::vector<std::string> onnx::getForeignInputs(ModuleOp module) {
  std::vector<std::string> names;
  for (const auto &[position, port] : readForeignInputs(module))
    names.push_back(port.name());
  return names;
}

void onnx::writeAnnotations(ModuleOp module, ModelProto &model) {
  GraphProto &graph = *model.mutable_graph();
  Notes notes = Notes::of(module->getAttrDictionary());
  notes.pass("doc_string", [&](auto &text) { model.set_doc_string(text); });
  notes.pass("domain", [&](auto &text) { model.set_domain(text); });
  notes.pass("graph_name", [&](auto &text) { graph.set_name(text); });
  notes.pass("graph_doc_string",
             [&](auto &text) { graph.set_doc_string(text); });
  if (auto version =
          dyn_cast_or_null<IntegerAttr>(notes.entries.get("model_version")))
    model.set_model_version(
        static_cast<int64_t>(version.getValue().getLimitedValue()));
  Notes docStrings = notes.getNested("node_doc_strings");
  for (NodeProto &node : *graph.mutable_node())
    docStrings.pass(node.name(),
                    [&](auto &text) { node.set_doc_string(text); });
  for (const auto &[position, port] : readForeignInputs(module)) {
    *graph.add_input() = port;
    for (int at = graph.input_size() - 1; at > std::max(position, 0); --at)
      graph.mutable_input()->SwapElements(at, at - 1);
  }

  NamedAttrList metadata(
      module->getAttrOfType<DictionaryAttr>(net::kMetadataAttr));
  if (Attribute config = module->getAttr(net::kConfigAttr))
    metadata.set(
        "quant_opt.config",
        StringAttr::get(module.getContext(), formatJson(net::toJson(config))));
  for (NamedAttribute entry : metadata) {
    StringStringEntryProto &property = *model.add_metadata_props();
    property.set_key(entry.getName().str());
    property.set_value(cast<StringAttr>(entry.getValue()).str());
  }
}
