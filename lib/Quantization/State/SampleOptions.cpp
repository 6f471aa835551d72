//===- SampleOptions.cpp - How a module reads sample files ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/SampleOptions.h"

#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Host.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace quantopt;

static auto emitOnce(Location loc, InFlightDiagnostic (*emit)(Location)) {
  return [loc, emit, told = std::make_shared<llvm::StringSet<>>()](
             const std::string &message) {
    if (told->insert(message).second)
      emit(loc) << Twine(message);
  };
}

SampleFileOptions quantopt::getSampleFileOptions(ModuleOp module,
                                                 const QuantConfig &config) {
  SampleFileOptions options{config.image,
                            Host::get(*module.getContext()).readTensorProto};
  // A key that is set to its default counts too.
  options.hasImageKeys = config.image != ImageOptions() ||
                         llvm::any_of(config.origins.keys(), [](StringRef key) {
                           return key.starts_with("image.");
                         });
  if (StringRef model = net::getSourceFile(module); !model.empty())
    options.models.push_back(model.str());
  options.warn = emitOnce(module.getLoc(), emitWarning);
  options.remark = emitOnce(module.getLoc(), emitRemark);
  return options;
}
