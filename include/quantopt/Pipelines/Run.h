//===- Run.h - Running a model file on sample files -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PIPELINES_RUN_H
#define QUANTOPT_PIPELINES_RUN_H

#include "quantopt/Support/Error.h"
#include "quantopt/Support/Progress.h"

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace quantopt {

/// The options of `quant-run`, which docs/Tools.md explains. Paths may be
/// empty.
struct RunRequest {
  std::string model;
  std::string input;
  std::string output;
  std::string reference;
  std::string labels;
  std::string config;
  std::string dumpNodes;
  bool eachSample = false;
  unsigned threads = 0;
  ProgressCallback progress;
  bool measuresPerplexity = false;
  std::string entry;
};

/// Runs the request, and writes what it measures to `report`.
Error runModel(const RunRequest &request, mlir::MLIRContext &context,
               llvm::raw_ostream &report);

} // namespace quantopt

#endif // QUANTOPT_PIPELINES_RUN_H
