//===- QuantizeState.h - What the passes share ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_QUANTIZESTATE_H
#define QUANTOPT_QUANTIZATION_QUANTIZESTATE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/ScaleGroups.h"
#include "quantopt/Quantization/Target.h"
#include "llvm/ADT/MapVector.h"

namespace quantopt {

/// How one node will run.
struct Placement {
  enum class Kind : uint8_t { Float, WeightOnly, Quantized };

  Kind kind = Kind::Float;
  /// Whether its readers get a quantized value.
  bool hasQuantizedResult = false;
};

/// The analysis that `--configure`, `--calibrate` and `--quantize` hand on to
/// each other. What must last it also writes into the module, and `load`
/// rebuilds it from there, so passes may be split over processes.
class QuantizeState {
public:
  enum class Stage : uint8_t { Float, Configured, Calibrated, Quantized };

  explicit QuantizeState(mlir::Operation *module)
      : module(llvm::cast<mlir::ModuleOp>(module)) {}

  /// Call this first. It does nothing the second time.
  Error load();

  mlir::ModuleOp getModule() const { return module; }
  mlir::func::FuncOp getNetwork() const { return network; }
  Stage getStage() const { return stage; }
  /// Records the stage, and as much of the configuration as it needs.
  void setStage(Stage next);

  //===--------------------------------------------------------------------===//
  // Configuration
  //===--------------------------------------------------------------------===//

  const QuantConfig &getConfig() const { return config; }
  const Target &getTarget() const { return target; }
  /// Also forgets what nodes override.
  Error setConfig(QuantConfig next);

  /// The configuration of the node or input that `value` comes from.
  const NodeConfig &getNodeConfig(mlir::Value value) const;
  bool hasOverrides(mlir::Value value) const {
    return nodeConfigs.contains(value);
  }
  void setNodeConfig(mlir::Value value, const NodeConfig &node);

  /// Where the samples are: `data`, else `net.samples`, else empty.
  std::string getSamplesPath() const;

  //===--------------------------------------------------------------------===//
  // Placement
  //===--------------------------------------------------------------------===//

  Placement getPlacement(mlir::Operation *node) const {
    return placements.lookup(node);
  }
  void setPlacement(mlir::Operation *node, Placement placement);
  /// Adds `node` to the float node list.
  void keepInFloat(mlir::Operation *node, const llvm::Twine &reason);
  /// Each node that stays in float, with the reason, in topological order.
  const llvm::MapVector<mlir::Operation *, StringRef> &getFloatNodes() const {
    return floatNodes;
  }
  void clearPlacements();

  //===--------------------------------------------------------------------===//
  // Statistics, parameters and casts
  //===--------------------------------------------------------------------===//

  DynamicRangeCalibrator &getStatistics() { return statistics; }
  /// Null if `value` was not observed.
  const TensorStatistics *findStatistics(mlir::Value value) const;
  /// Writes the statistics into the network, as `net.observe` ops.
  void insertObservers();
  /// Takes those ops out again. The statistics stay here.
  void removeObservers();

  ScaleGroups &getScaleGroups() { return scaleGroups; }

  /// The cast of `value` to `elementType`, which is f32 or quantized. Each is
  /// created once, so the builder must only ever move forward.
  mlir::Value castTo(mlir::Value value, mlir::Type elementType,
                     mlir::OpBuilder &builder);

private:
  Error loadNodeConfigs();
  Error loadStatistics();

  mlir::ModuleOp module;
  mlir::func::FuncOp network;
  Stage stage = Stage::Float;
  QuantConfig config;
  Target target;
  llvm::DenseMap<mlir::Value, NodeConfig> nodeConfigs;
  llvm::DenseMap<mlir::Operation *, Placement> placements;
  llvm::MapVector<mlir::Operation *, StringRef> floatNodes;
  DynamicRangeCalibrator statistics;
  ScaleGroups scaleGroups;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> casts;
};

/// The inputs of `network`, and then the results of its nodes, in order.
SmallVector<mlir::Value> getNamedValues(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_QUANTIZESTATE_H
