//===- Export.cpp - From a module to an ONNX model ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Annotations.h"
#include "Composites.h"
#include "GraphExporter.h"
#include "Graphs.h"
#include "ModelSerializer.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Target/ONNX/ONNX.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

/// The graphs of a foreign node keep the names of their tensors.
static void reserveInnerNames(NodeProto &node, GraphWriter &writer) {
  for (GraphProto *graph : getGraphs(node)) {
    for (const ValueInfoProto &input : graph->input())
      writer.reserveTensorName(input.name());
    for (const TensorProto &tensor : graph->initializer())
      writer.reserveTensorName(tensor.name());
    for (NodeProto &inner : *graph->mutable_node()) {
      for (const std::string &output : inner.output())
        writer.reserveTensorName(output);
      reserveInnerNames(inner, writer);
    }
  }
}

static Error exportGraph(func::FuncOp network, ModuleOp module,
                         ModelProto &model, CompanionWriter writeCompanion,
                         LooseWeights &weights) {
  std::optional<int> wanted;
  if (auto config = module->getAttrOfType<DictionaryAttr>(kConfigAttr))
    if (auto opset = config.getAs<IntegerAttr>("opset"))
      wanted = static_cast<int>(opset.getValue().getLimitedValue(kNewestOpset));
  Opsets source = readSourceOpsets(module);
  int ceiling = source.contains("") && !getOnnxHint(module, kAnyOpsetHint)
                    ? static_cast<int>(std::clamp<int64_t>(
                          source.at(""), kLowestOpset, kNewestOpset))
                    : kNewestOpset;
  GraphWriter writer(*model.mutable_graph(), source, wanted.value_or(ceiling));
  if (auto domain =
          dyn_cast_or_null<StringAttr>(getOnnxHint(module, kCastDomainHint)))
    writer.castDomain = domain;
  writer.wantsLocalWeights = getOnnxHint(module, kLocalWeightsHint) != nullptr;
  for (const std::string &name : getForeignInputs(module))
    writer.reserveTensorName(name);
  network.walk([&](CompositeOp op) {
    if (!op.isOpaque())
      return;
    NodeProto node =
        restoreNode(op, std::vector<std::string>(op.getNumOperands()),
                    std::vector<std::string>(op.getNumResults()));
    reserveInnerNames(node, writer);
  });

  QO_TRY(exportNetwork(network, *model.mutable_graph(), writer));
  QO_ASSIGN(Opsets opsets, writer.finish(writeCompanion, wanted));
  declareOpsets(opsets, model);
  weights = writer.getLooseWeights();
  return Error::success();
}

Error quantopt::exportOnnx(ModuleOp module, raw_ostream &os,
                           CompanionWriter writeCompanion) {
  if (auto stage = module->getAttrOfType<StringAttr>(kStageAttr);
      stage && stage == "integer")
    return makeError("ONNX cannot express the integer form; export before "
                     "--lower-to-integer, or write a .mlir file");
  // ONNX has no plain nested graphs, so a copy is flattened. It shares the
  // weights.
  OwningOpRef<ModuleOp> copy = module.clone();
  QO_ASSIGN(func::FuncOp network, findNetwork(*copy));
  QO_TRY(flattenNetwork(network));
  module = network->getParentOfType<ModuleOp>();
  ModelProto model;
  model.set_producer_name("quant-opt");
  model.mutable_graph()->set_name(network.getName().str());
  LooseWeights weights;
  QO_TRY(exportGraph(network, module, model, writeCompanion, weights));
  writeAnnotations(module, model);
  return serializeModel(model, weights, os);
}
