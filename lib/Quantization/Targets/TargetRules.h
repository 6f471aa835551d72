//===- TargetRules.h - Fits a configuration to a target -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETRULES_H
#define QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETRULES_H

#include "mlir/IR/MLIRContext.h"
#include "quantopt/Quantization/Config.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt {

/// Tells what a target lacks, and which key asks for it.
struct TargetConflict {
  StringRef key;
  std::string message;
};

/// Returns the first setting of `node` that `target` cannot run, if it allows
/// only `types`.
std::optional<TargetConflict> findConflict(const Target &target,
                                           const Target::Types &types,
                                           const NodeConfig &node,
                                           bool hasWeights);

void dropZeroPointIfLacking(const Target &target, NodeConfig &node);

/// Whether `target` decodes such `weights` of a float layer when it loads the
/// model, so that they cost no time in a run.
bool decodesAtLoad(const Target &target, const QuantParams &weights);

/// Makes the defaults follow `target`, and fails on a key that contradicts it.
Error fitToTarget(QuantConfig &config, const Target &target,
                  mlir::MLIRContext &context);

/// Returns the target that `module` records, or else the one named `fallback`.
Expected<Target> findRecordedTarget(mlir::Operation *module,
                                    StringRef fallback);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETRULES_H
