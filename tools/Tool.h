//===- Tool.h - What all our programs do alike ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TOOLS_TOOL_H
#define QUANTOPT_TOOLS_TOOL_H

#include "quantopt/Support/Job.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

namespace quantopt {

/// Adds `--limits` and `--version`, and makes a lack of memory or disk space an
/// error like any other. A process may have only one.
class Tool {
public:
  Tool(StringRef name, int &argc, char **&argv);

  llvm::cl::OptionCategory &getCategory() { return category; }
  Job &getJob() { return job; }
  const llvm::cl::Option &getLimitsOption() const { return limits; }

private:
  llvm::InitLLVM init;
  Job job;
  JobScope scope{job};
  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::opt<std::string> limits;
};

/// Prints the message of a failure, unless a diagnostic has said it already.
int toExitStatus(Error error);

int runQuantOpt(Tool &tool, int argc, char **argv);
int runQuantRun(Tool &tool, int argc, char **argv);
int runQuantTranslate(Tool &tool, int argc, char **argv);
int runLanguageServer(Tool &tool, int argc, char **argv);

/// Does all that the `main` of the tool `name` does. The wheel's commands run
/// inside Python, which reads text and sound for them through `media`, and
/// loads runtimes through `findPackage`.
int runTool(StringRef name, int argc, char **argv,
            const MediaReader *media = nullptr,
            decltype(Job::findPackage) findPackage = nullptr);

} // namespace quantopt

#endif // QUANTOPT_TOOLS_TOOL_H
