//===- GraphWriter.h - Appending to an ONNX graph -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H

#include "ModelSerializer.h"
#include "NodeWriter.h"
#include "Opsets.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"

namespace quantopt::onnx {

/// Keeps names unique over a model's graphs, and tracks the opset that the
/// nodes need.
class GraphWriter {
public:
  /// An op may raise the opset up to `ceiling` just to get a shorter spelling.
  GraphWriter(GraphProto &graph, Opsets source, int ceiling)
      : graph(&graph), source(std::move(source)), ceiling(ceiling) {}

  /// Makes new nodes go to `next`.
  void switchTo(GraphProto &next) { graph = &next; }

  /// Keeps generated tensors from taking this name.
  void reserveTensorName(StringRef name) { tensorNames.reserve(name); }
  std::string claimTensorName(const llvm::Twine &name) {
    return tensorNames.claim(name);
  }
  /// Names the node that is to blame for the opsets required from now on.
  void enter(StringRef node) { current = node; }
  void requireOpset(int version);
  /// Requires `version` and returns true, unless that is over the ceiling.
  bool preferOpset(int version);
  /// Requires `version` or the ceiling, whichever is lower.
  void approachOpset(int version) { requireOpset(std::min(version, ceiling)); }

  /// Adds a node that is spelled for this `version` of its domain.
  void addForeignNode(NodeProto node, const llvm::Twine &name, int64_t version);

  /// Adds a node whose outputs are called `name` + `outputSuffix`.
  NodeWriter addNode(StringRef opType, const llvm::Twine &name,
                     ArrayRef<std::string> inputs,
                     StringRef outputSuffix = "_output", size_t numOutputs = 1);
  /// Adds a node with one output and no attributes, and returns that output.
  std::string apply(StringRef opType, const llvm::Twine &name,
                    ArrayRef<std::string> inputs,
                    StringRef outputSuffix = "_output") {
    return addNode(opType, name, inputs, outputSuffix).getOutput();
  }
  std::string addCast(const llvm::Twine &name, const std::string &input,
                      ElementType type, StringRef outputSuffix = "_output") {
    return addNode("Cast", name, input, outputSuffix)
        .setInt("to", toDataType(type))
        .getOutput();
  }

  std::string addInitializer(const llvm::Twine &name, const Tensor &tensor,
                             bool asFourBit = false);

  /// Makes `tensor` available under the reserved name of a graph output.
  void addOutput(StringRef tensor, StringRef name);

  /// Applies what had to wait for the last node, and returns the opsets. If the
  /// weights do not fit one file, they go to a companion.
  Expected<Opsets> finish(CompanionWriter writeCompanion,
                          std::optional<int> wanted);
  /// Returns the elements of the initializers. Call `finish` first.
  LooseWeights getLooseWeights() const {
    return {weights.begin(), weights.end()};
  }

  /// See `net::kCastDomainHint`.
  StringRef castDomain;
  /// See `net::kLocalWeightsHint`.
  bool wantsLocalWeights = false;

private:
  Error respell(GraphProto &each, std::optional<int64_t> foreignOpset);
  Error upgrade(NodeProto &node, int64_t from);
  void applyCastDomain(NodeProto &node);
  void shareWeights();
  void dropSharedWeights(GraphProto &each);
  Error writeExternalData(CompanionWriter writeCompanion);

  GraphProto *graph;
  NameUniquer nodeNames;
  NameUniquer tensorNames;
  /// This maps each node output to its final name, which is empty unless it is
  /// a graph output. It also maps duplicate weights to their shared
  /// initializer.
  llvm::StringMap<std::string> renamed;
  /// This maps an inner graph's weights to the shared initializer that the
  /// graph copies them from.
  llvm::StringMap<std::string> hoisted;
  /// The initializers whose elements are still to be written.
  std::vector<std::pair<TensorProto *, Tensor>> weights;
  /// `upgrade` fills this index of `weights` on demand.
  llvm::StringMap<Tensor> weightsByName;
  /// This holds the opset that each foreign node and its graphs are spelled
  /// for.
  llvm::DenseMap<const NodeProto *, int64_t> foreign;
  Opsets source;
  int ceiling;
  int opset = kLowestOpset;
  std::string current, culprit;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H
