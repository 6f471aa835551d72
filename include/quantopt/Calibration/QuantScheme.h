//===- QuantScheme.h - How a tensor is quantized --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_QUANTSCHEME_H
#define QUANTOPT_CALIBRATION_QUANTSCHEME_H

#include "quantopt/Calibration/CalibrationConfig.h"
#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/QuantParams.h"
#include "llvm/ADT/Hashing.h"

namespace llvm::json {
class Value;
} // namespace llvm::json

namespace quantopt {

/// The range of each group of a tensor.
struct GroupRanges {
  std::vector<Range> ranges;
  Granularity granularity;
};

/// Describes how a tensor is quantized. The default is symmetric int8 with one
/// scale for the tensor.
struct QuantScheme {
  enum class Level : uint8_t { Tensor, Channel, Block };
  enum class Mode : uint8_t { Symmetric, Affine };
  enum class AccPrecision : uint8_t { Full, Half };
  enum class Propagation : uint8_t { Propagate, Inhibit };

  static constexpr StringRef kLevelNames[] = {"tensor", "channel", "block"};
  static constexpr StringRef kModeNames[] = {"symmetric", "affine"};
  static constexpr StringRef kAccPrecisionNames[] = {"full", "half"};
  static constexpr StringRef kPropagationNames[] = {"propagate", "inhibit"};

  Level level = Level::Tensor;
  Mode mode = Mode::Symmetric;
  QuantType qType;
  /// Only `Level::Block` reads the block size.
  int64_t blockSize = 32;
  AccPrecision accPrecision = AccPrecision::Full;
  Propagation propagation = Propagation::Propagate;

  QuantScheme &setLevel(Level value) { return set(level, value); }
  QuantScheme &setMode(Mode value) { return set(mode, value); }
  QuantScheme &setQType(QuantType value) { return set(qType, value); }
  QuantScheme &setBlockSize(int64_t value) { return set(blockSize, value); }
  QuantScheme &setAccPrecision(AccPrecision value) {
    return set(accPrecision, value);
  }
  QuantScheme &setPropagation(Propagation value) {
    return set(propagation, value);
  }

  bool isSymmetric() const { return mode == Mode::Symmetric; }

  /// Returns the groups of a tensor whose channels or blocks run along `axis`.
  Granularity getGranularity(size_t axis) const;

  /// Returns the range that `calibration` chooses for each group of `tensor`.
  /// Non-finite values are left out.
  Expected<GroupRanges> computeRange(const Tensor &tensor,
                                     const CalibrationConfig &calibration,
                                     size_t axis = 0) const;

  /// In affine mode, the range is widened to include 0, the step is (max - min)
  /// / (qmax - qmin), and the zero point is qmin - round(min / step). In
  /// symmetric mode, the step is the largest magnitude / qmax, and the zero
  /// point is 0. No step is less than `scaleMin`.
  QuantParams
  computeQParams(const GroupRanges &groups,
                 double scaleMin = CalibrationConfig().scaleMin) const;
  QuantParams
  computeQParams(Range range,
                 double scaleMin = CalibrationConfig().scaleMin) const {
    return computeQParams(GroupRanges{{range}}, scaleMin);
  }

  llvm::json::Value toJson() const;
  /// Absent keys keep their defaults.
  static Expected<QuantScheme> fromJson(const llvm::json::Value &json);

  auto operator<=>(const QuantScheme &) const = default;

private:
  template <typename T>
  QuantScheme &set(T &field, T value) {
    field = value;
    return *this;
  }
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM looks it up by name.
llvm::hash_code hash_value(const QuantScheme &scheme);

} // namespace quantopt

template <>
struct std::hash<quantopt::QuantScheme> {
  size_t operator()(const quantopt::QuantScheme &scheme) const {
    return hash_value(scheme);
  }
};

#endif // QUANTOPT_CALIBRATION_QUANTSCHEME_H
