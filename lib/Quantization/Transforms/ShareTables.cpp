//===- ShareTables.cpp - Fits the tables into their budget ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Plan.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Quantization/Host.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Expected<TableLayer> describeLayer(const TableChain &chain,
                                          QuantizeState &state) {
  QuantScheme scheme =
      state.getNodeConfig(chain.getResult()).getActivationScheme();
  const CalibratorRegistry &calibrators =
      Host::get(*chain.source.getContext()).calibrators;
  ScaleGroups &groups = state.getScaleGroups();
  QO_ASSIGN(QuantParams input,
            groups.get(getOrigin(chain.source)).getParams(scheme, calibrators));
  QO_ASSIGN(QuantParams output,
            groups.get(chain.getResult()).getParams(scheme, calibrators));
  const TensorStatistics *statistics = state.findStatistics(chain.source);
  if (!statistics)
    return makeError("there are no statistics for '{0}'; run --calibrate first",
                     getTensorName(getOrigin(chain.source)));
  ScalarFunction function = chain.getFunction();
  return TableLayer{function, LookupTable::create(function, input, output),
                    statistics, scheme.isSymmetric()};
}

/// Gives the chain's input and result the shared table's scales, unless other
/// tensors depend on their scales. In that case the rewrite requantizes them.
static void adopt(const TableChain &chain, const LookupTable &table,
                  QuantizeState &state) {
  QuantScheme scheme =
      state.getNodeConfig(chain.getResult()).getActivationScheme();
  ScaleGroups::Group &input =
      state.getScaleGroups().get(getOrigin(chain.source));
  if (!input.isPinned && input.size == 1 &&
      llvm::all_of(chain.source.getUsers(), [&](Operation *user) {
        return llvm::is_contained(chain.ops, user);
      }))
    input.setParams(scheme, table.input);
  if (ScaleGroups::Group &output =
          state.getScaleGroups().get(chain.getResult());
      !output.isPinned)
    output.setParams(scheme, table.output);
}

static void reportClustering(const Clustering &clustering,
                             ArrayRef<TableChain> chains, Location loc) {
  InFlightDiagnostic remark = emitRemark(loc);
  auto losses = llvm::map_to_vector(
      clustering.members,
      [](const Clustering::Member &member) { return member.getLoss(); });
  remark << llvm::formatv(
                "{0} layers share {1} tables, by {2}; a layer loses {3:f2} dB "
                "on average, and {4:f2} dB at most",
                chains.size(), clustering.numTables,
                kClusteringMethodNames[static_cast<size_t>(clustering.method)],
                llvm::sum_of(losses) / static_cast<double>(losses.size()),
                *llvm::max_element(losses))
                .str();
  for (auto [chain, member, loss] :
       llvm::zip_equal(chains, clustering.members, losses))
    remark.attachNote() << llvm::formatv(
                               "'{0}' uses table {1}, and loses {2:f2} dB",
                               getTensorName(chain.getResult()), member.cluster,
                               loss)
                               .str();
}

Error quantopt::shareTables(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  ClusteringOptions options = config.tables;
  if (!options.maxTables)
    options.maxTables = state.getTarget().maxTables;
  if (!options.maxTables && !options.tolerance)
    return Error::success();
  QO_TRY(indexPlan(state));
  ArrayRef<TableChain> chains = state.getTableChains();
  if (chains.empty())
    return Error::success();

  std::vector<TableLayer> layers;
  for (const TableChain &chain : chains) {
    QO_ASSIGN(layers.emplace_back(), describeLayer(chain, state));
  }
  QO_ASSIGN(Clustering clustering,
            inContext(config.locate("max_tables") + ": raise 'max_tables'",
                      clusterTables(layers, options,
                                    config.node.hasPowerOfTwoScales)));
  for (auto [chain, member] : llvm::zip_equal(chains, clustering.members)) {
    adopt(chain, member.table, state);
    QO_TRY(storeSharedTable(chain, member.table));
    logDecision("layers", chain.getResult(), "uses table {0}", member.cluster);
  }
  reportClustering(clustering, chains, state.getModule().getLoc());
  return storeScaleGroups(state);
}
