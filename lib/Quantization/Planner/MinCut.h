//===- MinCut.h - The cheapest way to part a graph ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_MINCUT_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_MINCUT_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace quantopt {

/// Parts the vertices of a graph into two sides, so that the edges which lead
/// from the source's side to the sink's have the least total weight.
class MinCut {
public:
  static constexpr size_t kSource = 0, kSink = 1;

  size_t addVertex();
  /// The weight may be infinite, unless that leaves no finite cut.
  void addEdge(size_t from, size_t to, double weight);

  /// Returns for each vertex whether it is on the source's side.
  std::vector<bool> solve();

private:
  static constexpr uint32_t kNone = UINT32_MAX;
  /// An edge and its reverse stand side by side.
  struct Edge {
    uint32_t to, next;
    double room;
  };

  bool findLevels();
  void pushAlongLevels();

  std::vector<Edge> edges;
  std::vector<uint32_t> firstEdges = {kNone, kNone};
  /// A vertex's level is its distance from the source, over edges with room.
  std::vector<uint32_t> levels;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_MINCUT_H
