//===- MinCut.cpp - The cheapest way to part a graph ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is Dinic's algorithm. The cut lies where the largest flow from the
// source to the sink fills its edges.
//
//===----------------------------------------------------------------------===//

#include "Planner/MinCut.h"

#include <algorithm>
#include <cmath>

using namespace quantopt;

size_t MinCut::addVertex() {
  firstEdges.push_back(kNone);
  return firstEdges.size() - 1;
}

void MinCut::addEdge(size_t from, size_t to, double weight) {
  auto add = [&](size_t tail, size_t head, double room) {
    edges.push_back({static_cast<uint32_t>(head), firstEdges[tail], room});
    firstEdges[tail] = static_cast<uint32_t>(edges.size() - 1);
  };
  add(from, to, weight);
  add(to, from, 0);
}

bool MinCut::findLevels() {
  levels.assign(firstEdges.size(), kNone);
  levels[kSource] = 0;
  std::vector<uint32_t> queue{kSource};
  for (size_t next = 0; next < queue.size(); ++next)
    for (uint32_t at = firstEdges[queue[next]]; at != kNone;
         at = edges[at].next)
      if (const Edge &edge = edges[at];
          edge.room > 0 && levels[edge.to] == kNone) {
        levels[edge.to] = levels[queue[next]] + 1;
        queue.push_back(edge.to);
      }
  return levels[kSink] != kNone;
}

void MinCut::pushAlongLevels() {
  std::vector<uint32_t> untried = firstEdges;
  // A network may be too deep for a recursion.
  std::vector<uint32_t> path;
  while (true) {
    uint32_t vertex = path.empty() ? kSource : edges[path.back()].to;
    if (vertex == kSink) {
      double flow = HUGE_VAL;
      for (uint32_t at : path)
        flow = std::min(flow, edges[at].room);
      for (uint32_t at : path) {
        edges[at].room -= flow;
        edges[at ^ 1].room += flow;
      }
      path.erase(std::ranges::find_if(
                     path, [&](uint32_t at) { return edges[at].room <= 0; }),
                 path.end());
      continue;
    }
    uint32_t &at = untried[vertex];
    while (at != kNone &&
           (edges[at].room <= 0 || levels[edges[at].to] != levels[vertex] + 1))
      at = edges[at].next;
    if (at != kNone) {
      path.push_back(at);
    } else if (path.empty()) {
      return;
    } else {
      levels[vertex] = kNone;
      path.pop_back();
    }
  }
}

std::vector<bool> MinCut::solve() {
  while (findLevels())
    pushAlongLevels();
  std::vector<bool> sides;
  sides.reserve(levels.size());
  for (uint32_t level : levels)
    sides.push_back(level != kNone);
  return sides;
}
