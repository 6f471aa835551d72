//===- Trial.cpp - Tries a configuration out ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Trial.h"

#include "Attention.h"
#include "Phases.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;

Expected<std::unique_ptr<Trial>> Trial::run(QuantizeState &base,
                                            const QuantConfig &config,
                                            const SampleSourcePtr &toFit) {
  std::unique_ptr<Trial> trial(new Trial(base));
  QuantizeState &state = trial->state;
  trial->inherited = net::getResources(base.getNetwork());
  QO_TRY(state.load());
  QO_TRY(state.setConfig(config));
  QO_TRY(attachNodeConfigs(state));
  state.getStatistics() = base.getStatistics();
  state.getGivenSamples() = base.getGivenSamples();
  QO_TRY(rewriteNetwork(state, toFit));
  return trial;
}

Trial::~Trial() {
  DenseSet<Attribute> own = net::getResources(*module);
  if (state.getReference())
    own.insert_range(net::getResources(*state.getReference()));
  for (Attribute resource : own)
    if (!inherited.contains(resource))
      net::releaseResource(resource);
}

void Trial::moveInto(QuantizeState &base) { base.takeNetwork(state); }
