//===- LoadedModel.cpp - A model that is ready to run ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LoadedModel.h"
#include "FileFormats.h"
#include "ModelFolders.h"
#include "quantopt/Conversion/Tosa.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Dialect/Net/Transforms/Cut.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Pipelines/ModelFiles.h"

using namespace mlir;
using namespace quantopt;

Expected<OwningOpRef<ModuleOp>> quantopt::loadPart(StringRef path,
                                                   MLIRContext &context) {
  QO_ASSIGN(LoadedModel model, LoadedModel::load(path, context, {}));
  return std::move(model.module);
}

Expected<func::FuncOp> quantopt::openEntry(ModuleOp module, StringRef entry) {
  module.getContext()->loadDialect<net::NetDialect>();
  QO_TRY(net::selectEntry(module, entry));
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  if (llvm::any_of(net::listFunctions(module), [](func::FuncOp each) {
        return net::usesDialect(each, "tosa");
      }))
    QO_TRY(convertTosaToNet(network));
  return network;
}

Expected<LoadedModel> LoadedModel::load(StringRef path, MLIRContext &context,
                                        const ImportOptions &options,
                                        StringRef entry) {
  QO_ASSIGN(OwningOpRef<ModuleOp> module, loadModel(path, context, options));
  QO_ASSIGN(func::FuncOp network, inContext(path, openEntry(*module, entry)));
  QO_TRY(inContext(
      path,
      net::cutNetwork(network, options.inputs, options.outputs).takeError()));
  QO_ASSIGN(std::string file, findModelFile(path));
  QO_ASSIGN(const FileFormat *format, getFileFormat(file));
  if (format->prepareToRun)
    format->prepareToRun(network);
  return inContext(path, create(std::move(module)));
}

Expected<LoadedModel> LoadedModel::create(OwningOpRef<ModuleOp> module) {
  LoadedModel model{std::move(module)};
  QO_ASSIGN(model.network, net::findNetwork(*model.module));
  QO_TRY(net::expandCalls(model.network));
  net::assignNodeNames(model.network);
  QO_ASSIGN(model.interpreter, Interpreter::create(model.network));
  model.outputNames = net::getOutputNames(model.network);
  // `findNetwork` has checked the parameters of the ports.
  for (auto [index, type] : llvm::enumerate(model.network.getArgumentTypes()))
    model.inputParams.push_back(cantFail(
        net::getPortParams(type, model.network.getArgAttrDict(index))));
  for (auto [index, type] : llvm::enumerate(model.network.getResultTypes()))
    model.outputParams.push_back(cantFail(
        net::getPortParams(type, model.network.getResultAttrDict(index))));
  model.inputs = net::getInputSpecs(model.network);
  for (auto [input, params] : llvm::zip_equal(model.inputs, model.inputParams))
    input.takesFloats = params.has_value();
  return model;
}

std::optional<size_t> LoadedModel::findInput(StringRef name) const {
  for (auto [index, input] : llvm::enumerate(inputs))
    if (input.name == name)
      return index;
  return std::nullopt;
}

Expected<Outputs> LoadedModel::run(Sample sample, const RunInfo &info) {
  for (auto [tensor, params] : llvm::zip_equal(sample, inputParams))
    if (params && isFloat(tensor.getElementType()))
      tensor = quantize(tensor, *params);
  QO_ASSIGN(std::vector<Tensor> outputs,
            sessions[info.worker].run(sample, info));
  Outputs results;
  for (auto [name, tensor] : llvm::zip_equal(outputNames, outputs))
    results.push_back({name, tensor});
  return results;
}

Outputs LoadedModel::toReal(Outputs results) const {
  for (auto [result, params] : llvm::zip_equal(results, outputParams))
    if (params)
      result.tensor = dequantize(result.tensor, *params);
  return results;
}
