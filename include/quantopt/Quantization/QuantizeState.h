//===- QuantizeState.h - What the passes share ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_QUANTIZESTATE_H
#define QUANTOPT_QUANTIZATION_QUANTIZESTATE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Dialect/Net/IR/NetEnums.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/ScaleGroups.h"
#include "quantopt/Quantization/TableChains.h"
#include "quantopt/Quantization/Target.h"
#include "quantopt/Support/Samples.h"
#include "llvm/ADT/MapVector.h"

namespace quantopt {

/// How one node will run. It is what the node's `#net.placement` says.
struct Placement {
  using Kind = net::PlacementKind;
  Kind kind = Kind::Float;
  /// Whether its readers get a quantized value.
  bool hasQuantizedResult = false;
  /// It numbers a table, or the operand that a residual sum rounds.
  size_t index = 0;
};

/// The analysis that the passes hand on to each other. What must last it also
/// writes into the module, and `load` rebuilds it from there, so passes may be
/// split over processes.
///
/// A state stands for one net. Its copies and children share all else.
class QuantizeState {
public:
  enum class Stage : uint8_t {
    Float,
    Configured,
    Calibrated,
    Quantized,
    Integer
  };

  explicit QuantizeState(mlir::Operation *module);

  /// Call this first. It does nothing the second time.
  Error load();

  /// Turns to the function of that name, and loads what is known of it.
  Error loadEntry(StringRef name);

  /// The module that holds the network, which may be a nested one.
  mlir::ModuleOp getModule() const;
  mlir::func::FuncOp getNetwork() const;
  Stage getStage() const;
  /// Records the stage, and as much of the configuration as it needs.
  void setStage(Stage next);

  //===--------------------------------------------------------------------===//
  // The walk
  //===--------------------------------------------------------------------===//

  /// The state for `nested`, which is a net of one of this net's nodes.
  QuantizeState enterNetScope(mlir::Block &nested) const;
  mlir::Block &getBody() const { return body ? *body : getNetwork().front(); }
  /// What the names of this net's nodes start with, such as "MLA_1/".
  std::string getScope() const;

  /// Takes the body, the configuration and the statistics of a quantized copy.
  void takeNetwork(QuantizeState &copy);

  /// The float network that the walk started from, with its channels equalized.
  /// It is null unless `--quantize` has run on this state.
  mlir::OwningOpRef<mlir::func::FuncOp> &getReference();

  /// Whether the network returns `value`.
  bool isResult(mlir::Value value) const;

  //===--------------------------------------------------------------------===//
  // Configuration
  //===--------------------------------------------------------------------===//

  const QuantConfig &getConfig() const;
  const Target &getTarget() const;
  Rounding getRounding() const {
    return getConfig().rounding.value_or(getTarget().roundings.front());
  }
  /// What nodes override stays, on top of the new configuration.
  Error setConfig(QuantConfig next);

  /// The configuration of the node or input that `value` comes from.
  const NodeConfig &getNodeConfig(mlir::Value value) const;
  bool hasOverrides(mlir::Value value) const;
  void setNodeConfig(mlir::Value value, const NodeConfig &node);

  /// Where the samples are: `data`, else `net.samples`, else empty.
  std::string getSamplesPath() const;
  /// Null until a caller hands samples over, or a pass opens them.
  SampleSourcePtr &getGivenSamples();

  //===--------------------------------------------------------------------===//
  // The plan
  //===--------------------------------------------------------------------===//

  // The plan stands in the network's attributes. These read and write them.

  Placement getPlacement(mlir::Operation *node) const;
  void setPlacement(mlir::Operation *node, Placement placement);
  /// Records why `node` computes in float.
  void keepInFloat(mlir::Operation *node, const llvm::Twine &reason);
  /// Removes all of the plan but those reasons.
  void clearPlan();

  /// The plan's tables and scale groups, with their tensors looked up. A pass
  /// fills them by `indexPlan`, and they are dropped when it ends.
  std::vector<TableChain> &getTableChains();
  ScaleGroups &getScaleGroups();

  //===--------------------------------------------------------------------===//
  // Statistics and casts
  //===--------------------------------------------------------------------===//

  DynamicRangeCalibrator &getStatistics();
  /// Whether a caller has handed them over, in place of samples.
  bool &hasImportedStatistics() const;
  /// Null if `value` was not observed.
  const TensorStatistics *findStatistics(mlir::Value value) const;
  /// Writes the statistics into the network, as `net.observe` ops.
  void insertObservers();
  /// Takes those ops out again. The statistics stay here.
  void removeObservers();

  /// The cast of `value` to `elementType`, which is f32 or quantized. Each is
  /// created once, so the builder must only ever move forward.
  mlir::Value castTo(mlir::Value value, mlir::Type elementType,
                     mlir::OpBuilder &builder);

  /// What the state is made of. Only the library itself knows their layout.
  struct Parts;
  Parts &getParts() const { return *parts; }

private:
  std::shared_ptr<Parts> parts;
  /// Null for the network itself.
  mlir::Block *body = nullptr;
};

/// Opens samples for the network, with the configuration's `image` keys.
Expected<SampleSourcePtr> openSamples(StringRef path,
                                      const QuantizeState &state);

/// The same, for any samples. Both fill in the inputs that follow from the
/// model.
Expected<SampleSourcePtr> openSamples(const SampleProvider &open,
                                      const QuantizeState &state);

/// The files at `path`, as they are.
SampleProvider readSamples(StringRef path, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_QUANTIZESTATE_H
