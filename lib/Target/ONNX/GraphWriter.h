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
  /// `ceiling` is the opset up to which ops may ask for one to be spelled
  /// briefly.
  GraphWriter(GraphProto &graph, Opsets source, int ceiling)
      : graph(&graph), source(std::move(source)), ceiling(ceiling) {}

  /// Makes new nodes go to `next`.
  void switchTo(GraphProto &next) { graph = &next; }

  /// Keeps generated tensors off the name of an input or output.
  void reserveTensorName(StringRef name) { tensorNames.reserve(name); }
  std::string claimTensorName(const llvm::Twine &name) {
    return tensorNames.claim(name);
  }
  /// Names the node that is to blame for the opsets required from now on.
  void enter(StringRef node) { current = node; }
  void requireOpset(int version);
  /// Requires `version` and returns true, unless that is over the ceiling.
  bool preferOpset(int version);
  /// The same for the ceiling itself, if that is under `version`.
  void approachOpset(int version) { requireOpset(std::min(version, ceiling)); }

  /// Adds a node that is spelled for this `version` of its domain.
  void addForeignNode(NodeProto node, const llvm::Twine &name, int64_t version);

  /// Adds a node whose outputs are called `name` + `outputSuffix`.
  NodeWriter addNode(StringRef opType, const llvm::Twine &name,
                     ArrayRef<std::string> inputs,
                     StringRef outputSuffix = "_output", size_t numOutputs = 1);
  /// The same for one output and no attributes. Returns that output.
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
  /// After `finish`.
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
  Error writeExternalData(CompanionWriter writeCompanion);

  GraphProto *graph;
  NameUniquer nodeNames;
  NameUniquer tensorNames;
  /// The node outputs, each with its new name if it is a graph output.
  llvm::StringMap<std::string> renamed;
  /// The weights that inner graphs copy from these of the outermost.
  llvm::StringMap<std::string> hoisted;
  /// The initializers whose elements are still to be written.
  std::vector<std::pair<TensorProto *, Tensor>> weights;
  /// The opset of ONNX that each foreign node, and all in it, is spelled for.
  llvm::DenseMap<const NodeProto *, int64_t> foreign;
  Opsets source;
  int ceiling;
  int opset = kLowestOpset;
  std::string current, culprit;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H
