//===- Host.cpp - Quantization in another compiler ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: host MODEL SAMPLES.npz OUTPUT

#include "mlir/Pass/PassManager.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Pipelines/Pipeline.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/SampleStream.h"

using namespace quantopt;

static Error compile(StringRef input, StringRef samples, StringRef output) {
  mlir::DialectRegistry registry;
  registerQuantOpt(registry);
  mlir::MLIRContext context(registry);
  QO_ASSIGN(auto module, loadModel(input, context));

  // The callback hands over one sample at a time.
  QO_ASSIGN(std::vector<ArrayReader> arrays, openArrays(samples));
  int64_t row = 0;
  auto next = [&]() -> Expected<std::optional<std::vector<NamedTensor>>> {
    if (row == arrays[0].getDesc().shape[0])
      return std::nullopt;
    QO_ASSIGN(Tensor tensor, arrays[0].readRows(row++, 1));
    return std::vector<NamedTensor>{{arrays[0].getName(), tensor}};
  };

  mlir::PassManager passes(&context);
  QO_TRY(buildQuantizationPipeline(passes, {.keys = {{"target", "onnxruntime"}},
                                            .samples = streamSamples({next})}));
  if (failed(passes.run(*module)))
    return makeError("cannot quantize '{0}'", input);
  return saveModel(*module, output);
}

int main(int argc, char **argv) {
  llvm::ExitOnError check("host: ");
  check(argc == 4 ? compile(argv[1], argv[2], argv[3])
                  : makeError("give a model, samples and an output"));
}
