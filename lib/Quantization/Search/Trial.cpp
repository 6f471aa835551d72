//===- Trial.cpp - Work on a copy of the network --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Trial.h"

#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Constants.h"

using namespace mlir;
using namespace quantopt;

Expected<std::unique_ptr<Trial>> Trial::run(QuantizeState &base, Work work) {
  std::unique_ptr<Trial> trial(new Trial(base));
  QuantizeState &state = trial->state;
  trial->inherited = net::getResources(base.getNetwork());
  QO_TRY(state.load());
  state.getParts().subject.stage = base.getStage();
  state.getParts().evidence = base.getParts().evidence;
  QO_TRY(state.setConfig(base.getConfig()));
  QO_TRY(trial->decisions.record([&] { return work(state); }));
  return trial;
}

Expected<std::shared_ptr<QuantizeState>> Trial::snapshot(QuantizeState &base) {
  QO_ASSIGN(std::shared_ptr<Trial> copy,
            run(base, [](QuantizeState &) { return Error::success(); }));
  return std::shared_ptr<QuantizeState>(copy, &copy->state);
}

Trial::~Trial() {
  DenseSet<Attribute> own = net::getResources(*module);
  if (state.getReference())
    own.insert_range(net::getResources(*state.getReference()));
  for (Attribute resource : own)
    if (!inherited.contains(resource))
      net::releaseResource(resource);
}

void Trial::moveInto(QuantizeState &base) {
  base.takeNetwork(state);
  decisions.playBack();
}
