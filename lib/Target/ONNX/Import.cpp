//===- Import.cpp - Reads an ONNX model -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Annotations.h"
#include "GraphImporter.h"
#include "Graphs.h"
#include "ImportForeign.h"
#include "ModelParser.h"
#include "Opsets.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Dialect/Net/Transforms/Cut.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Target/ONNX/ONNX.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static ImporterTable makeImporters() {
  ImporterTable table;
  for (auto add :
       {addAttentionImporters, addControlImporters, addEinsumImporter,
        addElementwiseImporters, addFusedAttentionImporters, addFusedImporters,
        addGroupQueryImporters, addIndexImporters, addIntegerImporters,
        addLinearImporters, addNormImporters, addQuantizedImporters,
        addRecurrentImporters, addReduceImporters, addShapeImporters,
        addSignalImporters, addSpatialImporters})
    add(table);
  return table;
}

std::vector<std::string> quantopt::getSupportedOnnxOps() {
  ImporterTable table = makeImporters();
  std::vector<std::string> names(table.keys().begin(), table.keys().end());
  llvm::sort(names);
  return names;
}

static Expected<int64_t> getOpset(const Opsets &opsets, Location loc) {
  constexpr int64_t kOldestOpset = 7;
  if (opsets.empty())
    return makeError("the model declares no ONNX opset; export it again");
  int64_t opset = opsets.contains("") ? opsets.at("") : kLowestOpset;
  if (opset < kOldestOpset)
    return makeError("opset {0} is too old; upgrade the model to {1} or later "
                     "with onnx.version_converter",
                     opset, kOldestOpset);
  if (opset > kNewestOpset)
    emitWarning(loc)
        << "opset " << opset << " is newer than " << kNewestOpset
        << ", the last that quant-opt knows, so its ops are read as in that "
           "one; compare the result with the model in your runtime";
  return opset;
}

static Expected<Type> readInputType(const TypeProto &declared,
                                    MLIRContext *context) {
  QO_TRY(fromDataType(declared.tensor_type().elem_type()).takeError());
  if (!declared.tensor_type().has_shape())
    return makeError("has no shape; export the model with one, in which "
                     "extents may be symbolic");
  return readType(declared, context);
}

/// Before IR version 4, a model had to list all weights as inputs, so older
/// models get no remark.
static void remarkOnFrozenInputs(const ModelProto &model,
                                 const GraphImporter &importer, Location loc) {
  SmallVector<StringRef> frozen;
  for (const ValueInfoProto &input : model.graph().input())
    if (model.ir_version() >= 4 && importer.isInitializer(input.name()))
      frozen.push_back(input.name());
  if (!frozen.empty())
    emitRemark(loc) << formatNames(frozen, 3)
                    << (frozen.size() == 1
                            ? " is an input with a default value, and is"
                            : " are inputs with default values, and are")
                    << " frozen; to keep one an input, name it in 'inputs'";
}

static Error addInputs(const GraphProto &graph, func::FuncOp network,
                       GraphImporter &importer, ImportContext &context) {
  SmallVector<DictionaryAttr> attrs;
  for (const ValueInfoProto &input : graph.input()) {
    if (importer.isInitializer(input.name()))
      continue;
    if (isForeignInput(input)) {
      importer.define(input.name(), createForeignInput(context, input.name()));
      continue;
    }
    QO_ASSIGN(Type type,
              inContext("input '" + input.name() + "'",
                        readInputType(input.type(), network.getContext())));
    importer.define(input.name(),
                    network.front().addArgument(type, context.loc));
    attrs.push_back(readPort(input, type));
  }
  network.setType(
      context.builder.getFunctionType(network.front().getArgumentTypes(), {}));
  network.setAllArgAttrs(attrs);
  return Error::success();
}

static Error importNetwork(ModelProto &model, ImportContext &context) {
  GraphProto &graph = *model.mutable_graph();
  QO_TRY(expandSparseTensors(graph, context.modelPath));
  OpBuilder &builder = context.builder;
  auto network = func::FuncOp::create(builder, context.loc, "main",
                                      builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(network.addEntryBlock());
  GraphImporter importer(graph, context);
  QO_TRY(addInputs(graph, network, importer, context));
  remarkOnFrozenInputs(model, importer, context.loc);

  QO_ASSIGN(SmallVector<Value> outputs, importer.run());
  SmallVector<DictionaryAttr> outputAttrs;
  for (auto [port, output] : llvm::zip_equal(graph.output(), outputs))
    outputAttrs.push_back(readPort(port, output.getType()));
  func::ReturnOp::create(builder, context.loc, outputs);
  net::updateSignature(network);
  network.setAllResultAttrs(outputAttrs);
  if (!context.options.inputs.empty()) {
    SmallVector<net::NamedValue> cuts;
    for (const std::string &name : context.options.inputs) {
      QO_ASSIGN(Value value, importer.lookUp(name));
      cuts.emplace_back(name, value);
    }
    QO_TRY(net::replaceInputs(network, cuts));
  }
  QO_TRY(net::checkSignature(network));
  net::absorbCasts(network);
  net::assignNodeNames(network);
  return net::verifyQuietly(network);
}

Expected<OwningOpRef<ModuleOp>>
quantopt::importOnnx(StringRef bytes, StringRef path, MLIRContext &context,
                     const ImportOptions &options) {
  ModelProto model;
  QO_TRY(parseModel(bytes, model, context.isMultithreadingEnabled() ? 0 : 1));
  Location loc = FileLineColLoc::get(&context, path, 0, 0);
  Opsets opsets = readOpsets(model);
  QO_ASSIGN(int64_t opset, getOpset(opsets, loc));
  QO_TRY(inlineFunctions(model));
  QO_TRY(cutGraph(*model.mutable_graph(), options.inputs, options.outputs));

  context.loadDialect<net::NetDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  net::stampVersion(*module);
  readAnnotations(model, *module);
  ImportContext state{OpBuilder::atBlockEnd(module->getBody()),
                      loc,
                      path,
                      opset,
                      makeImporters(),
                      options};
  state.versions.insert(opsets.begin(), opsets.end());
  QO_TRY(importNetwork(model, state));
  return module;
}
