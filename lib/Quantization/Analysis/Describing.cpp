//===- Describing.cpp - Ranges and parameters in words --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"

#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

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

std::string quantopt::getFamiliarName(Operation *node) {
  auto capitalize = [](StringRef name) {
    return llvm::convertToCamelFromSnakeCase(name, /*capitalizeFirst=*/true);
  };
  if (!isa_and_nonnull<NetDialect>(node->getDialect()))
    return node->getName().getStringRef().str();
  if (auto composite = dyn_cast<CompositeOp>(node))
    return composite.getOpType().str();
  if (auto cell = dyn_cast<RecurrentOp>(node))
    return stringifyEnum(cell.getKind()).upper();
  if (auto reduce = dyn_cast<ReduceOp>(node))
    return "Reduce" + capitalize(stringifyEnum(reduce.getKind()));
  if (auto norm = dyn_cast<LayerNormOp>(node); norm && norm.getRms())
    return "RMSNormalization";
  if (auto softmax = dyn_cast<SoftmaxOp>(node); softmax && softmax.getLog())
    return "LogSoftmax";
  if (auto clamp = dyn_cast<ClampOp>(node))
    return clamp.getBounds()[0] == 0 && std::isinf(clamp.getBounds()[1])
               ? "Relu"
               : "Clip";
  StringRef name = node->getName().stripDialect();
  return llvm::StringSwitch<std::string>(name)
      .Case("avg_pool", "AveragePool")
      .Case("batch_norm", "BatchNormalization")
      .Case("fourier", "DFT")
      .Case("gather_nd", "GatherND")
      .Case("global_avg_pool", "GlobalAveragePool")
      .Case("layer_norm", "LayerNormalization")
      .Case("matmul", "MatMul")
      .Case("prelu", "PRelu")
      .Case("scatter_nd", "ScatterND")
      .Case("select", "Where")
      .Case("silu", "SiLU")
      .Default(capitalize(name));
}
