//===- Upgrade.cpp - Modules of earlier versions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Upgrade.h"
#include "UpgradeRuntimes.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/UpgradeWeights.h"

using namespace mlir;
using namespace quantopt;

Error net::upgradeModule(Operation *root) {
  std::vector<Operation *> ops;
  root->walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    QO_TRY(upgradePlan(op));
  root->walk([](ModuleOp module) {
    upgradeRuntimes(module);
    if (module->hasAttr(kVersionAttr))
      stampVersion(module);
  });
  upgradeWeights(root);
  return Error::success();
}
