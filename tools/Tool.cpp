//===- Tool.cpp - What all our programs do alike --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <cstdio>

using namespace quantopt;
namespace cl = llvm::cl;

/// Exits without allocating or unwinding. No clean-up is needed, since outputs
/// have no name until they are complete.
[[noreturn]] static void exitWithError(const char *message) {
  std::fprintf(stderr, "error: %s\n", message);
  std::_Exit(1);
}

static void exitOutOfMemory() {
  exitWithError("out of memory; use smaller inputs or fewer threads");
}

Tool::Tool(StringRef name, int &argc, char **&argv)
    : init(argc, argv),
      limits("limits", cl::cat(category), cl::value_desc("name=N,..."),
             cl::desc("Set limits on input, such as "
                      "tensor_mb=32768,loop_trips=5000000"),
             cl::callback([this](const std::string &text) {
               if (toExitStatus(Limits::parse(text).moveInto(job.limits)) != 0)
                 std::exit(1);
             })) {
  keepFreedMemory();
  job.files = std::make_shared<FileLedger>();
  job.mapsWeights = true;
#ifdef SIGXFSZ
  // A write past `ulimit -f` then fails, as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  std::set_new_handler(exitOutOfMemory);
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { exitOutOfMemory(); });
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { exitWithError(reason); });
  cl::SetVersionPrinter([name](llvm::raw_ostream &os) {
    os << name << ' ' << getVersion() << " (MLIR " LLVM_VERSION_STRING ")\n";
  });
}

int quantopt::toExitStatus(Error error) {
  if (!error)
    return 0;
  if (std::string message = toString(std::move(error)); !message.empty())
    llvm::WithColor::error() << escapeText(message) << '\n';
  return 1;
}

int quantopt::runTool(StringRef name, int argc, char **argv,
                      const MediaReader *media,
                      decltype(Job::findPackage) findPackage) {
  Tool tool(name, argc, argv);
  tool.getJob().media = media;
  tool.getJob().findPackage = findPackage;
  auto *run = llvm::StringSwitch<decltype(&runQuantOpt)>(name)
                  .Case("quant-run", runQuantRun)
                  .Case("quant-translate", runQuantTranslate)
                  .Case("quant-lsp-server", runLanguageServer)
                  .Default(runQuantOpt);
  return run(tool, argc, argv);
}
