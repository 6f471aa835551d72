//===- ConfigFuzzer.cpp - Reads configurations and targets ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Labels.h"
#include "llvm/Support/JSON.h"

using namespace quantopt;

static constexpr StringRef kNetwork = R"mlir(
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = net.constant dense<[[1.0, -2.0], [0.5, 3.0]]> : tensor<2x2xf32>
  %0 = "net.matmul"(%x, %w) <{node_name = "a"}> : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = "net.tanh"(%0) <{node_name = "b"}> : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = "net.matmul"(%1, %w) <{node_name = "c"}> : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
})mlir";

/// Returns whether `config` names a file, which the fuzzer must not touch.
static bool namesFile(const QuantConfig &config) {
  return Target::isFile(config.target) || !config.savePath.empty() ||
         !config.loadPaths.empty() || !config.goal.savePath.empty() ||
         !config.goal.labels.empty() || !config.data.empty();
}

void fuzz::tryInput(StringRef bytes) {
  std::string path = toFile(bytes);
  for (StringRef sample : {StringRef(path), StringRef("no file")})
    accept(Labels::load(path, *makeMemorySamples({Sample()}, {sample.str()})));
  accept(Target::parse(bytes, "target.yaml"));
  if (std::optional<ConfigOptions> options = accept(parseOptions(bytes)))
    accept(toSettings(*options));

  QuantConfig config;
  if (errorToBool(config.applyOptions(Setting{"config", {path}})) ||
      namesFile(config))
    return;
  // What a module records must read back.
  cantFail(QuantConfig().apply(
      cantFail(parseConfig(formatJson(config.toJson(true)), "dump"))));
  exercise(*mlir::parseSourceString<mlir::ModuleOp>(kNetwork, &getContext()),
           path);
}
