//===- Opsets.cpp - The versions of ONNX and of other domains -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Opsets.h"
#include "Graphs.h"
#include "llvm/ADT/StringExtras.h"
#include <set>

using namespace quantopt;
using namespace quantopt::onnx;

static std::string normalize(const std::string &domain) {
  return isStandardDomain(domain) ? "" : domain;
}

Opsets onnx::readOpsets(const ModelProto &model) {
  Opsets opsets;
  auto read = [&](const auto &holder) {
    for (const OperatorSetIdProto &opset : holder.opset_import())
      opsets.try_emplace(normalize(opset.domain()),
                         std::clamp<int64_t>(opset.version(), 0, INT32_MAX));
  };
  read(model);
  llvm::for_each(model.functions(), read);
  return opsets;
}

static void findDomains(GraphProto &graph, std::set<std::string> &domains) {
  for (NodeProto &node : *graph.mutable_node()) {
    domains.insert(normalize(node.domain()));
    for (GraphProto *inner : getGraphs(node))
      findDomains(*inner, domains);
  }
}

void onnx::declareOpsets(const Opsets &opsets, ModelProto &model) {
  std::set<std::string> used{""};
  findDomains(*model.mutable_graph(), used);
  for (const std::string &domain : used) {
    OperatorSetIdProto &opset = *model.add_opset_import();
    if (!domain.empty())
      opset.set_domain(domain);
    opset.set_version(opsets.contains(domain) ? opsets.at(domain) : 1);
  }
  // These are the first opsets that need IR version 8, 9, and so on.
  constexpr int64_t kFirstOpsets[] = {15, 19, 21, 23, 24, 25, 28};
  model.set_ir_version(7 + llvm::count_if(kFirstOpsets, [&](int64_t first) {
                         return first <= opsets.at("");
                       }));
}

/// The ops that each late opset has added or revised.
static constexpr std::pair<int64_t, StringRef> kRevisions[] = {
    {26, "BitCast CumProd"},
    {27, "CausalConvWithState LinearAttention Range"},
    {28,
     "BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod "
     "OneHot Optional OptionalGetElement OptionalHasElement QuantizeLinear "
     "ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth SwiGLU Unique"},
    {29, "CausalConvWithState DequantizePacked Expm1 GatherND GeGLU Gemm "
         "GroupedMatMul HammingWindow LinearAttention Log1p LogCumSumExp "
         "MeanVarianceNormalization Pack ScatterElements ScatterND Unpack"},
};
static_assert(std::end(kRevisions)[-1].first == kNewestOpset);

int64_t onnx::findNeededOpset(NodeProto &node, int64_t spelledFor) {
  if (spelledFor > kNewestOpset)
    return spelledFor;
  int64_t needed = std::min(spelledFor, kRevisions[0].first - 1);
  for (auto [opset, names] : kRevisions)
    if (opset <= spelledFor &&
        llvm::is_contained(llvm::split(names, ' '), getQualifiedType(node)))
      needed = opset;
  for (GraphProto *graph : getGraphs(node))
    for (NodeProto &inner : *graph->mutable_node())
      needed = std::max(needed, findNeededOpset(inner, spelledFor));
  return needed;
}
