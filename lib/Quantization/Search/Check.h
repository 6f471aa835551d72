//===- Check.h - How near a quantized network is to float -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H

#include "Search/Judge.h"

namespace quantopt {

/// Outputs under this many dB get a warning.
inline constexpr double kPoorSqnr = 20;
/// Those over this many need no repair.
inline constexpr double kGoodSqnr = 25;

/// The statistics have seen the witnesses. With fewer samples than this, others
/// do so much worse that only a good figure can be trusted.
inline constexpr uint64_t kEnoughSamples = 32;

struct CheckResult {
  struct Output {
    std::string name;
    /// In dB. Minus infinity if it has a new NaN or infinity, and unset if its
    /// shape was never that of float.
    std::optional<double> sqnr;
    /// Whether it is what an output is chosen from, or computed from by an op
    /// that cannot run.
    bool isStandIn = false;
    bool isChosenFrom = false;
    /// Set if it scores tokens. `sqnr` is then the figure that this is as good
    /// as, and `plainSqnr` that of the scores.
    std::optional<double> divergence;
    double plainSqnr = 0;
  };
  std::vector<Output> outputs;
  /// The outputs that are behind an op that cannot run.
  std::vector<std::string> unreached;
  size_t numSamples = 0;
  bool hasFewSamples = false;
  /// Set to `Judge::measureStability` where that is under `kPoorSqnr`.
  std::optional<double> instability;
  /// Of the rows of a first output that scores classes or tokens.
  std::optional<double> topClassAgreement;
  /// Of each node, by name.
  llvm::StringMap<double> multiplyAdds;
  SeenShapes shapes;
  /// If it is poor: the layers most at fault, with their share of the error.
  std::vector<std::pair<std::string, double>> culprits;

  static CheckResult of(const QuantizeState &state, const Judge &judge,
                        const Judge::Verdict &verdict);
  const Output *findWorst() const;
  bool isPoor() const;
};

/// Runs half of the witnesses, and the rest unless those leave no doubt.
Expected<Judge::Verdict> judgeOnWitnesses(Judge &judge,
                                          mlir::func::FuncOp network);

/// Leaves the result in the state of a network that was just quantized, unless
/// there is nothing to check it on.
Error checkNetwork(QuantizeState &state, bool isFitted);

/// Unset if the outputs are not ruined, or the float network is stable.
Expected<std::optional<double>> findInstability(Judge &judge,
                                                const Judge::Verdict &verdict);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H
