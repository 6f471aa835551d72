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

/// Ranges from fewer samples than this overfit those samples.
inline constexpr uint64_t kEnoughSamples = 32;

struct CheckResult {
  /// This is the judgement of the network itself on `samples`.
  Judgement measured;
  SampleSourcePtr samples;
  /// The verdict decides the grade. It is `measured`, unless unseen samples
  /// tell more.
  Judgement verdict;
  /// This many samples of the verdict had no part in the ranges or the weights.
  size_t numUnseen = 0;
  /// Whether there are too few samples, and none that the ranges have not seen.
  bool isFlattered = false;
  /// Whether `crossValidate` has been called.
  bool isValidated = false;
  /// These outputs depend on an op that cannot run.
  std::vector<std::string> unreached;
  /// Holds the result of `Judge::measureStability`, if it is poor.
  std::optional<double> instability;
  llvm::StringMap<double> multiplyAdds;
  SeenShapes shapes;
  /// See `Judge::getWork`.
  double work = 0;
  /// A poor result names the layers most at fault, with their share of the
  /// error.
  std::vector<std::pair<std::string, double>> culprits;
  /// Holds the results of running the file in a real runtime, or null.
  llvm::json::Value runtime = nullptr;

  /// `state` has the quantized network.
  static CheckResult of(const QuantizeState &state, const Judge &judge,
                        Judgement judgement);
  Grade getGrade() const;
};

/// Checks a network that was just quantized, and stores the result in `state`.
/// It does nothing if there is nothing to check on. `quantize` takes a copy
/// through the passes.
Error checkNetwork(QuantizeState &state, Trial::Work quantize);

/// Judges on unseen samples, although the real ranges come from all samples.
/// `origin` quantizes a copy by `recipe` with ranges from three quarters of the
/// samples, and that copy is judged on the rest. If this is cheap, each quarter
/// is held out in turn. `result` belongs to the network of `quantized`.
Error crossValidate(Search &origin, const Recipe &recipe,
                    QuantizeState &quantized, CheckResult &result);

/// Returns the float network's stability if it is poor and the outputs are
/// ruined.
Expected<std::optional<double>> findInstability(Judge &judge,
                                                const Judgement &judgement);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_CHECK_H
