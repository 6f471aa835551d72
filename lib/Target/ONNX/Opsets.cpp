//===- Opsets.cpp - The versions of ONNX and of other domains -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Opsets.h"
#include "Graphs.h"
#include "NodeWriter.h"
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
  // The first opset that needs each version of the file format from 8 on.
  constexpr int64_t kFirstOpsets[] = {15, 19, 21, 23, 24, 25, 28};
  model.set_ir_version(7 + llvm::count_if(kFirstOpsets, [&](int64_t first) {
                         return first <= opsets.at("");
                       }));
}

namespace {

/// An op whose older nodes are invalid, or mean something else, from `opset`
/// on.
struct Change {
  StringRef opType;
  int64_t opset;
  /// The attribute that has become an input, if that is all.
  StringRef moved;
};

} // namespace

static constexpr Change kChanges[] = {
    {"Clip", 11},
    {"DFT", 20, "axis"},
    {"Dropout", 12},
    {"GroupNormalization", 21},
    {"HammingWindow", 29},
    {"Hardmax", 13},
    {"LogSoftmax", 13},
    {"Pad", 11},
    {"Reduce", 18, "axes"},
    {"ReduceSum", 13, "axes"},
    {"Resize", 11},
    {"Scan", 9},
    {"Scatter", 11},
    {"Slice", 10},
    {"Softmax", 13},
    {"Split", 13, "split"},
    {"Squeeze", 13, "axes"},
    {"TopK", 10},
    {"Unsqueeze", 13, "axes"},
    {"Upsample", 10},
};

Error onnx::upgradeNode(
    NodeProto &node, int64_t from, int64_t to,
    llvm::function_ref<std::string(const llvm::Twine &, const Tensor &)>
        addConstant) {
  auto &attributes = *node.mutable_attribute();
  auto find = [&](StringRef name) {
    return llvm::find_if(attributes, [&](const AttributeProto &each) {
      return each.name() == name;
    });
  };
  StringRef opType = node.op_type();
  auto crosses = [&](int64_t opset) { return from < opset && opset <= to; };

  // These defaults have changed.
  if (opType == "DFT" && crosses(20) && find("axis") == attributes.end())
    NodeWriter(node).setInt("axis", 1);
  if (opType == "RoiAlign" && crosses(16))
    NodeWriter(node).setString("coordinate_transformation_mode",
                               "output_half_pixel");
  if (auto mode = find("mode"); opType == "GridSample" && crosses(20) &&
                                mode != attributes.end() &&
                                mode->s() != "nearest")
    mode->mutable_s()->erase(0, 2);

  for (const Change &change : kChanges) {
    if (!crosses(change.opset) ||
        (change.opType != opType &&
         (change.opType != "Reduce" || !opType.starts_with("Reduce"))))
      continue;
    // Along the last axis, the old softmax is the new one.
    if (auto axis = find("axis");
        opType.ends_with("max") && axis != attributes.end() && axis->i() == -1)
      continue;
    if (change.moved.empty())
      return makeError("node '{0}' is passed through as a {1} of opset {2}, "
                       "but the file needs opset {3}; first upgrade the model "
                       "to that with onnx.version_converter",
                       node.name(), opType, from, to);
    auto moved = find(change.moved);
    if (moved == attributes.end())
      continue;
    bool isScalar = moved->type() == AttributeProto::INT;
    std::string input = addConstant(
        node.name() + "." + change.moved,
        isScalar ? Tensor::copyOf<int64_t>({}, moved->i())
                 : Tensor::vectorOf<int64_t>(llvm::to_vector(moved->ints())));
    attributes.erase(moved);
    // The axis of a DFT follows an optional length.
    if (isScalar && node.input_size() == 1)
      node.add_input("");
    node.add_input(input);
  }
  if (opType == "Split" && crosses(18) && node.input_size() == 1)
    NodeWriter(node).setInt("num_outputs", node.output_size());
  return Error::success();
}
