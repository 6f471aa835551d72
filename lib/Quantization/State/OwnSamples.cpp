//===- OwnSamples.cpp - A decoder's own text as samples -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/OwnSamples.h"

#include "State/Parts.h"
#include "State/Threads.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Interpreter/OwnText.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/SampleOptions.h"

using namespace mlir;
using namespace quantopt;

bool quantopt::hasManyWeights(func::FuncOp network) {
  constexpr int64_t kManyWeights = 500'000'000;
  int64_t numWeights = 0;
  network.walk([&](net::ConstantOp constant) {
    numWeights += constant.getType().getNumElements();
  });
  return numWeights >= kManyWeights;
}

static int64_t countWantedTokens(const QuantizeState &state) {
  // A plan needs less text than a fit, and a large model gets half as much.
  constexpr int64_t kTokensToPlan = 4096, kTokensToFit = 16384;
  const QuantConfig &config = state.getConfig();
  if (config.ownText)
    return *config.ownText;
  if (config.effort != QuantConfig::Effort::High)
    return config.goal.isSet() ? kTokensToPlan : 0;
  return hasManyWeights(getFloatNetwork(state)) ? kTokensToFit / 2
                                                : kTokensToFit;
}

bool quantopt::wantsOwnText(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  return config.node.hasDynamicBlocks() && !config.wantsNoise() &&
         countWantedTokens(state) > 0 &&
         canWriteOwnText(getFloatNetwork(state));
}

/// Gives rows of tokens their masks, positions and empty caches.
static Expected<std::vector<Sample>> complete(ArrayRef<Tensor> rows,
                                              const QuantizeState &state) {
  auto provide = [&](ArrayRef<InputSpec> inputs) -> Expected<SampleSourcePtr> {
    std::vector<Sample> samples;
    for (const Tensor &row : rows) {
      QO_ASSIGN(samples.emplace_back(),
                bindSample(NamedTensor{"input_ids", row}, inputs));
    }
    return makeMemorySamples(std::move(samples));
  };
  QO_ASSIGN(SampleSourcePtr source, openSamples(provide, state));
  std::vector<Sample> samples;
  for (size_t index : llvm::seq(rows.size())) {
    QO_ASSIGN(samples.emplace_back(), source->fetch(index)());
  }
  return samples;
}

Expected<const OwnSamples *> quantopt::getOwnSamples(QuantizeState &state) {
  constexpr size_t kCalibrated = 16;
  auto &known = state.getParts().evidence.ownSamples;
  if (known)
    return known.get();
  func::FuncOp network = getFloatNetwork(state);
  QO_ASSIGN(OwnText text,
            inContext("writing text for 'own_text'",
                      writeOwnText(network, countWantedTokens(state),
                                   getNumThreads(state),
                                   Host::get(*network.getContext()).progress)));
  QO_ASSIGN(std::vector<Sample> samples, complete(text.rows, state));
  OwnSamples own;
  std::vector<std::string> names;
  for (auto [index, sample] : llvm::enumerate(samples)) {
    names.push_back("the model's own text " + std::to_string(index));
    if (text.isOfOtherKind[index])
      own.otherKind.insert(hashSample(sample));
  }
  own.all = makeMemorySamples(std::move(samples), std::move(names));
  own.toCalibrate = takeSamples(own.all, kCalibrated);
  known = std::make_shared<OwnSamples>(std::move(own));
  return known.get();
}

bool quantopt::isOfOtherKind(const Sample &sample, const QuantizeState &state) {
  const auto &own = state.getParts().evidence.ownSamples;
  return own && own->otherKind.contains(hashSample(sample));
}
