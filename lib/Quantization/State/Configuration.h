//===- Configuration.h - The configuration of a module --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_CONFIGURATION_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_CONFIGURATION_H

#include "State/Precision.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Quantization/Config.h"

namespace quantopt {

/// Holds the keys of the model, its target, and the overrides of single nodes.
/// It keeps the `net.config` of nodes and inputs up to date.
class Configuration {
public:
  /// Reads what the module of `network` records.
  Error load(mlir::func::FuncOp network);
  /// Writes the model's keys and its target into the module.
  void record(bool withSampleKeys = true);
  /// Records the configuration of a quantized model. It drops the keys for
  /// samples, and the keys of nodes that their types now imply. Until the model
  /// is lowered, a node keeps the keys that the lowering reads.
  void recordFinal(bool isLowered);
  /// Takes the keys of `copy`, whose nodes have become those of the network.
  void take(Configuration &copy);

  const QuantConfig &get() const { return config; }
  const Target &getTarget() const { return target; }
  Error set(QuantConfig next);

  /// Returns null if `value` overrides nothing.
  const NodeConfig *findOverrides(mlir::Value value) const;
  void setNode(mlir::Value value, const NodeConfig &node);

  /// Returns `keys` with overrides in place of the goals, so that it gives the
  /// nodes their `precisions` without a planner.
  QuantConfig spellOut(QuantConfig keys, const Precisions &precisions) const;

  std::string getSamplesPath() const;

private:
  Expected<Target> findTarget(const QuantConfig &next) const;
  Expected<NodeConfig> readNode(mlir::Value value) const;
  Error loadNodes();

  mlir::func::FuncOp network;
  mlir::Operation *module = nullptr;
  QuantConfig config;
  Target target;
  llvm::DenseMap<mlir::Value, NodeConfig> nodes;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_CONFIGURATION_H
