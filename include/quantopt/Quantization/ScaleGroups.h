//===- ScaleGroups.h - Tensors that share a scale -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_SCALEGROUPS_H
#define QUANTOPT_QUANTIZATION_SCALEGROUPS_H

#include "mlir/IR/Value.h"
#include "quantopt/Quantization/Config.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/IntEqClasses.h"

#include <deque>

namespace quantopt {

/// Sorts tensors into groups, and keeps the parameters chosen for each.
class ScaleGroups {
public:
  struct Group {
    /// Names the group in messages.
    std::string name;
    /// The statistics cover all members. They are null if no member was
    /// observed.
    std::shared_ptr<const TensorStatistics> statistics;
    /// The configuration of the tensor's producer sets the calibrator and the
    /// smallest scale.
    NodeConfig config;
    /// A unit interval is [0, 1), or [-1, 1) if it is signed, whatever the
    /// statistics say.
    bool isUnitInterval = false, isSigned = false;
    /// If this range is set, it takes the place of the statistics.
    std::optional<Range> range;
    /// Parameters that came with the model hold for every scheme.
    std::optional<QuantParams> given;
    /// This is the smallest step that any member would have had on its own.
    std::optional<float> finestStep;
    unsigned size = 1;
    std::map<QuantScheme, QuantParams> chosen;
    /// Whether `--share-tables` must leave the group's parameters alone.
    bool isPinned = false;

    bool isFixed() const { return isUnitInterval || range || given; }

    /// Returns the parameters for `scheme`, and chooses them on first use.
    Expected<QuantParams> getParams(const QuantScheme &scheme,
                                    const CalibratorRegistry &calibrators);
    void setParams(const QuantScheme &scheme, QuantParams params);
  };

  /// Puts `value` into a group of its own.
  void add(mlir::Value value, Group group);
  /// Puts `value` into the group of `member`, whose statistics do not change.
  void follow(mlir::Value value, mlir::Value member);
  /// Replaces the groups of `a` and `b` by `joined`.
  void join(mlir::Value a, mlir::Value b, Group joined);

  bool contains(mlir::Value value) const { return indexOf.contains(value); }
  Group &get(mlir::Value value) { return groups[find(value)]; }

private:
  size_t find(mlir::Value value) const {
    return joinedGroups.findLeader(indexOf.at(value));
  }

  llvm::DenseMap<mlir::Value, size_t> indexOf;
  /// Of a set of joined groups, only the leader's entry is valid.
  std::deque<Group> groups;
  llvm::IntEqClasses joinedGroups;
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_SCALEGROUPS_H
