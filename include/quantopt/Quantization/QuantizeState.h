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

/// Says how one node will run. It mirrors the node's `#net.placement`.
struct Placement {
  using Kind = net::PlacementKind;
  Kind kind = Kind::Float;
  /// Whether the node's readers get a quantized value.
  bool hasQuantizedResult = false;
  /// This is the index of the node's table chain, or of the operand that a
  /// residual sum rounds.
  size_t index = 0;
};

/// The MLIR analysis that the passes hand on to each other. It writes whatever
/// must last into the module too, and `load` rebuilds it from there, so passes
/// may be split over processes.
///
/// A state stands for one net, which is the network's body or a nested block. A
/// copy of a state, and the state of a nested net, share all other data with
/// the original.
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

  /// Reads the state from the module. Call this first. A second call does
  /// nothing.
  Error load();

  /// Selects the function `name` as the network, and loads its state. An empty
  /// name keeps the current network.
  Error loadEntry(StringRef name);

  /// Returns the module that holds the network, which may be a nested module.
  mlir::ModuleOp getModule() const;
  mlir::func::FuncOp getNetwork() const;
  Stage getStage() const;
  /// Records the stage in the module, with the configuration that later passes
  /// still need.
  void setStage(Stage next);

  //===--------------------------------------------------------------------===//
  // The walk
  //===--------------------------------------------------------------------===//

  /// Returns the state for `nested`, which is a block of one of this net's
  /// nodes.
  QuantizeState enterNetScope(mlir::Block &nested) const;
  mlir::Block &getBody() const { return body ? *body : getNetwork().front(); }
  /// Returns the prefix of the names of this net's nodes, such as "MLA_1/".
  std::string getScope() const;

  /// Takes the body, the configuration and the statistics of a quantized copy.
  void takeNetwork(QuantizeState &copy);

  /// Returns the float network that the rewrite started from, with its channels
  /// equalized. It is null unless `--quantize` has run on this state.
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
  /// Replaces the model's configuration. The nodes keep their overrides.
  Error setConfig(QuantConfig next);

  /// Returns the configuration of the node or input that `value` comes from.
  const NodeConfig &getNodeConfig(mlir::Value value) const;
  bool hasOverrides(mlir::Value value) const;
  void setNodeConfig(mlir::Value value, const NodeConfig &node);

  /// Returns the key `data`, or else the module's `net.samples`, or else "".
  std::string getSamplesPath() const;
  /// The samples are null until a caller hands them over, or a pass opens them.
  SampleSourcePtr &getGivenSamples();

  //===--------------------------------------------------------------------===//
  // The plan
  //===--------------------------------------------------------------------===//

  // The plan is stored in the network's attributes, which these methods read
  // and write.

  Placement getPlacement(mlir::Operation *node) const;
  void setPlacement(mlir::Operation *node, Placement placement);
  /// Records why `node` computes in float.
  void keepInFloat(mlir::Operation *node, const llvm::Twine &reason);
  /// Removes the placements, shared tables and scale groups, but keeps each
  /// `net.float_reason`.
  void clearPlan();

  /// Return the plan's tables and scale groups, with their names resolved to
  /// values. A pass fills them with `indexPlan`, and they are dropped when the
  /// pass ends.
  std::vector<TableChain> &getTableChains();
  ScaleGroups &getScaleGroups();

  //===--------------------------------------------------------------------===//
  // Statistics and casts
  //===--------------------------------------------------------------------===//

  DynamicRangeCalibrator &getStatistics();
  /// Whether a caller has handed statistics over, in place of samples.
  bool &hasImportedStatistics() const;
  /// Returns null if `value` was not observed.
  const TensorStatistics *findStatistics(mlir::Value value) const;
  /// Writes the statistics into the network, as `net.observe` ops.
  void insertObservers();
  /// Removes the `net.observe` ops. The statistics stay in the state.
  void removeObservers();

  /// Casts `value` to `elementType`, which is f32 or quantized. Each cast is
  /// created once and then reused, so the builder must only ever move forward.
  mlir::Value castTo(mlir::Value value, mlir::Type elementType,
                     mlir::OpBuilder &builder);

  /// The parts hold the state's data. Their layout is private to the library.
  struct Parts;
  Parts &getParts() const { return *parts; }

private:
  std::shared_ptr<Parts> parts;
  /// This is the nested net, or null for the network itself.
  mlir::Block *body = nullptr;
};

/// Opens the files at `path` as samples for the network, with the
/// configuration's `image` keys.
Expected<SampleSourcePtr> openSamples(StringRef path,
                                      const QuantizeState &state);

/// Opens any samples for the network. Both overloads fill in the inputs that
/// follow from the model, such as its states.
Expected<SampleSourcePtr> openSamples(const SampleProvider &open,
                                      const QuantizeState &state);

/// Returns a provider of the files at `path`, which fills in no inputs.
SampleProvider readSamples(StringRef path, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_QUANTIZESTATE_H
