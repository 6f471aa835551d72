//===- quant-opt.cpp - The optimizer driver -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include <map>

using namespace quantopt;
namespace cl = llvm::cl;

static void printHelp(llvm::raw_ostream &os,
                      ArrayRef<const cl::Option *> options) {
  auto line = [&](const llvm::Twine &name, StringRef text) {
    os << llvm::formatv("  {0,-28} {1}\n", name.str(), text);
  };
  os << "Post-training quantization of ONNX and MLIR models.\n\n"
        "USAGE: quant-opt INPUT [passes] [-o OUTPUT]\n\n"
        "EXAMPLE:\n"
        "  quant-opt model.onnx --calibrate=data=samples/ --quantize -o "
        "model.int8.onnx\n\n"
        "PASSES, which run in the order given:\n";
  for (StringRef name : {"configure", "calibrate", "quantize", "quant-report",
                         "lower-to-integer", "convert-net-to-tosa",
                         "convert-tosa-to-net", "quantize-pipeline"}) {
    const mlir::PassRegistryEntry *entry = mlir::PassInfo::lookup(name);
    line("--" + name, (entry ? entry : mlir::PassPipelineInfo::lookup(name))
                          ->getPassDescription());
  }
  os << "\n--quantize runs these, which can also run one by one, as can "
        "--legalize-for-target and --print-quantization-plan:\n  --"
     << llvm::join(getQuantizePassNames(), " --") << "\n";
  os << "\nOPTIONS:\n";
  line("-o FILE", "Write " + listModelExtensions());
  for (const cl::Option *option : options)
    line("--" + option->ArgStr, option->HelpStr);
  line("--remarks-filter=PASS", "Trace the decisions of these passes");
  line("--mlir-pass-statistics", "Count what each pass did");
  line("--version", "Print the version");
  line("--help-hidden", "List all passes and options, MLIR's too");
  os << "\nKEYS, as in --configure=\"effort=high weight_bits=4\":\n";
  // The keys that tune one thing share a line.
  std::map<StringRef, SmallVector<StringRef>> families{{"fast_dist", {}},
                                                       {"histogram", {}},
                                                       {"image", {}},
                                                       {"refine", {}},
                                                       {"state", {}}};
  for (auto [key, text] : getOptionKeys())
    if (auto family = families.find(key.split('.').first);
        family != families.end())
      family->second.push_back(key);
    else
      line(key, text);
  for (const auto &keys : llvm::make_second_range(families))
    os << "  " << llvm::join(keys, ", ") << '\n';
}

/// MLIR's own counters are compiled out unless it was built with assertions.
static void printCounts(StringRef pass,
                        ArrayRef<std::pair<StringRef, size_t>> counts) {
  llvm::errs() << pass << '\n';
  for (auto [kind, count] : counts)
    llvm::errs() << "  (S) " << count << ' ' << kind << '\n';
}

static Error fillPage(StringRef input, StringRef output) {
  QO_ASSIGN(auto page, readFile(input));
  QO_ASSIGN(std::string filled,
            inContext(input, fillKeyTables(page->getBuffer())));
  return writeText(output, filled);
}

int quantopt::runQuantOpt(Tool &tool, int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerQuantOpt(registry, makeTerminalProgressBar());
  registerUpstreamTosaPasses();
  mlir::registerTransformsPasses();

  cl::opt<bool> listsNodes(
      "list-nodes",
      cl::desc("Print the names that overrides can use, not the model"));
  cl::opt<bool> printsSchema(
      "print-config-schema",
      cl::desc("Print the JSON Schema of configuration files"));
  cl::opt<bool> fillsTables(
      "fill-key-tables", cl::Hidden,
      cl::desc(
          "Print a page of the docs with its tables of keys written anew"));

  for (StringRef argument : ArrayRef(argv, argc).drop_front())
    if (llvm::is_contained({"-h", "-help", "--help"}, argument)) {
      printHelp(llvm::outs(),
                {&listsNodes, &printsSchema, &tool.getLimitsOption()});
      return 0;
    }
#ifdef QUANTOPT_STATIC
  // A plugin would bring a second copy of MLIR into the process.
  for (StringRef argument : ArrayRef(argv, argc).drop_front())
    if (StringRef option = argument.split('=').first;
        option.ends_with("-load-pass-plugin") ||
        option.ends_with("-load-dialect-plugin"))
      return toExitStatus(
          makeError("{0}: this quant-opt has MLIR linked in, as that of the "
                    "wheel has, and cannot load plugins; build it from source",
                    option));
#endif
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Post-training quantization of MLIR and ONNX models\n",
      registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (static_cast<cl::opt<bool> *>(
          cl::getRegisteredOptions()["mlir-pass-statistics"])
          ->getValue())
    tool.getJob().takeCounts = printCounts;

  if (printsSchema)
    return toExitStatus(
        writeText(output, formatJson(getConfigSchema()) + "\n"));
  if (fillsTables)
    return toExitStatus(fillPage(input, output));
  if (listsNodes)
    return toExitStatus(listNodes(input, output, registry, config));
  // These two options print a list, and read no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(
        llvm::outs(), llvm::MemoryBuffer::getMemBuffer(""), registry, config));
  return toExitStatus(optimizeFile(input, output, registry, config));
}
