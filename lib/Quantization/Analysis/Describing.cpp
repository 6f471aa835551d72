//===- Describing.cpp - Ranges and parameters in words --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"

#include "llvm/Support/Format.h"

#include <cmath>

using namespace quantopt;

static std::string formatReal(float value) {
  return llvm::formatv("{0}", llvm::format("%g", value));
}

std::string quantopt::formatRange(Range range) {
  if (range.isEmpty())
    return "[]";
  return "[" + formatReal(range.min) + ", " + formatReal(range.max) + "]";
}

std::string quantopt::formatParams(const QuantParams &params) {
  if (params.isPerTensor())
    return llvm::formatv("{0} with scale {1} and zero point {2}",
                         params.type.str(), formatReal(params.scales[0]),
                         params.zeroPoints[0]);
  auto [least, most] = std::ranges::minmax(params.scales);
  return llvm::formatv("{0} with {1} scales in {2}", params.type.str(),
                       params.scales.size(), formatRange({least, most}));
}

std::string quantopt::formatSqnr(double sqnr) {
  if (std::isinf(sqnr))
    return sqnr > 0 ? "exact" : "not finite";
  return llvm::formatv("{0:f1} dB", sqnr);
}
