//===- Check.h - Checks the quantized network against float -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H

#include "Judge/Judge.h"
#include "Search/Search.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

/// Ranges from fewer samples than this fit those far better than any others.
inline constexpr uint64_t kEnoughSamples = 32;

struct CheckResult {
  /// What the network itself gave on `samples`.
  Judgement measured;
  SampleSourcePtr samples;
  /// This decides the grade. It is `measured`, unless other samples tell more.
  Judgement verdict;
  /// How many samples of the verdict neither ranges nor weights were fitted to.
  size_t numUnseen = 0;
  /// Whether there are too few samples, and none that the ranges have not seen.
  bool isFlattered = false;
  /// Whether `crossValidate` has had its turn.
  bool isValidated = false;
  /// The outputs that are behind an op that cannot run.
  std::vector<std::string> unreached;
  /// This is `Judge::measureStability`, where that is poor.
  std::optional<double> instability;
  llvm::StringMap<double> multiplyAdds;
  SeenShapes shapes;
  /// See `Judge::getWork`.
  double work = 0;
  /// A poor result names the layers most at fault, with their share of the
  /// error.
  std::vector<std::pair<std::string, double>> culprits;
  /// What a real runtime has made of the file, or null if none has run.
  llvm::json::Value runtime = nullptr;

  /// `state` has the quantized network.
  static CheckResult of(const QuantizeState &state, const Judge &judge,
                        Judgement judgement);
  Grade getGrade() const;
};

/// Leaves the result in the state of a network that was just quantized, unless
/// there is nothing to check it on. `quantize` takes a copy through the passes.
Error checkNetwork(QuantizeState &state, Trial::Work quantize);

/// The ranges are best made from all samples, which leaves none unseen. So this
/// has `origin` follow `recipe` with ranges from three quarters of them, and
/// judges that copy on the rest. If that is cheap, each quarter has its turn.
/// `result` is that of the network of `quantized`.
Error crossValidate(Search &origin, const Recipe &recipe,
                    QuantizeState &quantized, CheckResult &result);

/// Returns nothing unless the outputs are ruined and the float network is
/// unstable.
Expected<std::optional<double>> findInstability(Judge &judge,
                                                const Judgement &judgement);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H
