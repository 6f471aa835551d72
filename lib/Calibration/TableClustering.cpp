//===- TableClustering.cpp - Sharing tables among layers ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/TableClustering.h"

#include "TableSharing.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <map>
#include <set>

using namespace quantopt;

using Member = Clustering::Member;

double Member::getLoss() const { return 10 * std::log10(noise / ownNoise); }

static bool haveOneType(const LookupTable &a, const LookupTable &b) {
  return a.input.type == b.input.type && a.output.type == b.output.type;
}

namespace {

/// Merges the two nearest clusters, again and again. The distance of two
/// clusters is that of their farthest members.
class Agglomerator {
public:
  Agglomerator(ArrayRef<TableLayer> layers, const TableFitter &fitter,
               ClusteringMethod method)
      : layers(layers), fitter(fitter) {
    result.method = method;
    // Layers with equal entries already share a table.
    std::map<std::tuple<QuantType, QuantType, std::vector<int32_t>>, size_t>
        firstLayers;
    for (size_t layer : llvm::seq(layers.size())) {
      result.members.push_back(fitter.getAlone(layer));
      const LookupTable &table = layers[layer].table;
      auto first =
          firstLayers
              .try_emplace({table.input.type, table.output.type, table.entries},
                           layer)
              .first;
      clusters[first->second].push_back(layer);
    }
    if (method == ClusteringMethod::Fast)
      linkNeighbours();
    else
      linkAll();
  }

  Clustering run(const ClusteringOptions &options) && {
    if (options.tolerance)
      mergeWithin(*options.tolerance);
    std::map<size_t, bool> isStale;
    while (options.maxTables && std::ssize(clusters) > *options.maxTables &&
           !distances.empty()) {
      Pair pair = findNearest();
      merge(pair);
      isStale[pair.first] = true;
    }
    for (const auto &[first, cluster] : clusters) {
      if (isStale[first])
        assign(cluster, fitter.fit(cluster));
      for (size_t layer : cluster)
        result.members[layer].cluster = result.numTables;
      ++result.numTables;
    }
    return std::move(result);
  }

private:
  /// The first layers of two clusters, in order.
  using Pair = std::pair<size_t, size_t>;

  void link(size_t a, size_t b) {
    if (!haveOneType(layers[a].table, layers[b].table))
      return;
    double distance = measureDistance(result.method, layers[a], layers[b]);
    // Scales alone say nothing about two different functions.
    constexpr double kLastResort = 1e3;
    bool seesCurves = result.method != ClusteringMethod::Scale &&
                      result.method != ClusteringMethod::Scale2D &&
                      result.method != ClusteringMethod::Fast;
    if (!seesCurves && fitter.getFunction(a) != fitter.getFunction(b))
      distance += kLastResort;
    setDistance(std::minmax(a, b), distance);
  }

  void setDistance(Pair pair, double distance) {
    distances[pair] = distance;
    byDistance.emplace(distance, pair);
  }

  /// Returns the distance that the pair had, if it was linked.
  std::optional<double> unlink(Pair pair) {
    auto link = distances.extract(pair);
    if (link.empty())
      return std::nullopt;
    byDistance.erase({link.mapped(), pair});
    return link.mapped();
  }

  void linkAll() {
    for (size_t a : llvm::make_first_range(clusters))
      for (size_t b : llvm::make_first_range(clusters))
        if (a < b)
          link(a, b);
  }

  /// Links only neighbours in the order of the input scales, so that the
  /// clusters end at the widest gaps.
  void linkNeighbours() {
    auto order = llvm::to_vector(llvm::make_first_range(clusters));
    std::ranges::sort(order, {}, [&](size_t layer) {
      const LookupTable &table = layers[layer].table;
      return std::tuple(table.input.type, table.output.type,
                        fitter.getFunction(layer), table.input.scales[0],
                        layer);
    });
    for (size_t i = 1; i < order.size(); ++i)
      link(order[i - 1], order[i]);
  }

  Pair findNearest() const { return byDistance.begin()->second; }

  void merge(Pair pair) {
    auto [kept, gone] = pair;
    unlink(pair);
    llvm::append_range(clusters[kept], clusters[gone]);
    clusters.erase(gone);
    for (size_t other : llvm::make_first_range(clusters)) {
      if (std::optional<double> distance = unlink(std::minmax(other, gone))) {
        Pair joined = std::minmax(other, kept);
        setDistance(joined, std::max(*distance, unlink(joined).value_or(0)));
      }
    }
  }

  void assign(ArrayRef<size_t> cluster, std::vector<Member> members) {
    for (auto [layer, member] : llvm::zip_equal(cluster, members))
      result.members[layer] = std::move(member);
  }

  /// Stops at the first merge that costs too much, since the later pairs are
  /// farther apart.
  void mergeWithin(double tolerance) {
    while (!distances.empty()) {
      Pair pair = findNearest();
      std::vector<size_t> joined = clusters[pair.first];
      llvm::append_range(joined, clusters[pair.second]);
      std::vector<Member> members = fitter.fit(joined);
      if (llvm::any_of(members, [&](const Member &member) {
            return member.getLoss() > tolerance;
          }))
        return;
      assign(joined, std::move(members));
      merge(pair);
    }
  }

  ArrayRef<TableLayer> layers;
  const TableFitter &fitter;
  /// The layers of each cluster, keyed by its first layer.
  std::map<size_t, std::vector<size_t>> clusters;
  /// The distance of each pair of clusters that may merge.
  std::map<Pair, double> distances;
  std::set<std::pair<double, Pair>> byDistance;
  Clustering result;
};

} // namespace

/// Ranks a clustering, where less is better. Within the tolerance, fewer tables
/// win. Otherwise, or on a tie, less noise wins.
static std::pair<size_t, double> rank(const Clustering &clustering,
                                      const ClusteringOptions &options) {
  double noise = 0;
  for (const Member &member : clustering.members)
    noise += member.noise;
  bool isWithin = options.tolerance &&
                  llvm::all_of(clustering.members, [&](const Member &member) {
                    return member.getLoss() <= *options.tolerance;
                  });
  return {isWithin ? clustering.numTables : SIZE_MAX, noise};
}

Expected<Clustering> quantopt::clusterTables(ArrayRef<TableLayer> layers,
                                             const ClusteringOptions &options,
                                             bool powersOfTwo) {
  std::vector<ClusteringMethod> methods = options.methods;
  if (methods.empty())
    for (size_t index : llvm::seq(std::size(kClusteringMethodNames)))
      methods.push_back(static_cast<ClusteringMethod>(index));
  TableFitter fitter(layers, powersOfTwo);
  std::optional<Clustering> best;
  for (ClusteringMethod method : methods) {
    Clustering next = Agglomerator(layers, fitter, method).run(options);
    if (!best || rank(next, options) < rank(*best, options))
      best = std::move(next);
  }
  if (options.maxTables &&
      std::cmp_greater(best->numTables, *options.maxTables))
    return makeError("the layers need at least {0} tables", best->numTables);
  return std::move(*best);
}
