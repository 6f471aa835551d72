//===- Trial.cpp - Work on a copy of the network --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Trial.h"
#include "State/Graft.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"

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
  state.getParts().progress = {.isOpen = base.getParts().progress.isOpen,
                               .isCopy = true};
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

bool Trial::replay(StringRef pass, QuantizeState &base) {
  decisions.playBack(pass);
  auto &snapshots = state.getParts().progress.snapshots;
  if (!snapshots || !snapshots->contains(pass))
    return false;
  OwningOpRef<ModuleOp> snapshot = std::move((*snapshots)[pass]);
  graft(base.getNetwork().front(),
        cantFail(net::findNetwork(*snapshot)).front());
  if (Attribute groups = (*snapshot)->getAttr(net::kScaleGroupsAttr))
    base.getModule()->setAttr(net::kScaleGroupsAttr, groups);
  return true;
}

void Trial::moveInto(QuantizeState &base) { base.takeNetwork(state); }
