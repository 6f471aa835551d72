//===- GraphWriter.cpp - Appending to an ONNX graph -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphWriter.h"
#include "Composites.h"
#include "Graphs.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/xxhash.h"

using namespace quantopt;
using namespace quantopt::onnx;

NodeWriter GraphWriter::addNode(StringRef opType, const llvm::Twine &name,
                                ArrayRef<std::string> inputs,
                                StringRef outputSuffix, size_t numOutputs) {
  NodeProto &node = *graph->add_node();
  node.set_op_type(opType.str());
  node.set_name(nodeNames.claim(name));
  for (const std::string &input : inputs)
    node.add_input(input);
  while (numOutputs-- > 0)
    renamed.try_emplace(*node.add_output() =
                            tensorNames.claim(name + outputSuffix));
  return NodeWriter(node);
}

std::string GraphWriter::addInitializer(const llvm::Twine &name,
                                        const Tensor &tensor, bool asFourBit) {
  TensorProto &proto = *graph->add_initializer();
  proto.set_name(tensorNames.claim(name));
  weights.emplace_back(&proto, describeTensor(tensor, asFourBit, proto));
  return proto.name();
}

void GraphWriter::addOutput(StringRef tensor, StringRef name) {
  if (tensor == name)
    return;
  auto found = renamed.find(tensor);
  if (found != renamed.end() && found->second.empty())
    found->second = name;
  else
    renamed[addNode("Identity", name, tensor.str()).getOutput()] = name;
}

void GraphWriter::requireOpset(int version) {
  if (version > opset)
    std::tie(opset, culprit) = std::tie(version, current);
}

bool GraphWriter::preferOpset(int version) {
  if (version <= ceiling)
    requireOpset(version);
  return version <= ceiling;
}

void GraphWriter::addForeignNode(NodeProto node, const llvm::Twine &name,
                                 int64_t version) {
  node.set_name(nodeNames.claim(name));
  for (const std::string &output : node.output())
    renamed.try_emplace(output);
  // `kMisplacedOp` has the version of ONNX Runtime's domain, not that of
  // ONNX's.
  bool isStandard = node.domain().empty() && node.op_type() != kMisplacedOp;
  if (!node.domain().empty())
    source[node.domain()] = version;
  int64_t spelledFor = isStandard            ? version
                       : source.contains("") ? source.at("")
                                             : kLowestOpset;
  if (isStandard || !getGraphs(node).empty())
    requireOpset(static_cast<int>(
        std::min<int64_t>(findNeededOpset(node, spelledFor), INT32_MAX)));
  foreign[&(*graph->add_node() = std::move(node))] = spelledFor;
}

static uint64_t hashElements(const Tensor &tensor) {
  return llvm::xxh3_64bits(tensor.viewBytes());
}

/// Stores equal weights once. The branches of a merged decoder, and tied
/// layers, hold the same weights.
void GraphWriter::shareWeights() {
  constexpr size_t kLeastSize = 256;
  llvm::DenseSet<const TensorProto *> outermost(
      llvm::from_range, llvm::make_pointer_range(graph->initializer()));
  std::map<std::pair<std::string, uint64_t>, SmallVector<size_t, 2>> byContent;
  for (auto [index, entry] : llvm::enumerate(weights)) {
    auto &[proto, tensor] = entry;
    if ((outermost.contains(proto) &&
         (proto->dims_size() < 2 ||
          proto->data_type() == TensorProto::FLOAT)) ||
        tensor.getBytes().size() < kLeastSize)
      continue;
    TensorProto header = *proto;
    header.clear_name();
    byContent[{header.SerializeAsString(), hashElements(tensor)}].push_back(
        index);
  }
  for (SmallVector<size_t, 2> &equals : llvm::make_second_range(byContent)) {
    auto [first, tensor] = weights[equals.front()];
    llvm::erase_if(equals, [&, &tensor = tensor](size_t index) {
      return weights[index].second.getBytes() != tensor.getBytes();
    });
    if (equals.size() < 2)
      continue;
    TensorProto &shared = *graph->add_initializer() = *first;
    shared.set_name(tensorNames.claim(first->name() + ".shared"));
    for (size_t index : equals) {
      TensorProto *copy = std::exchange(weights[index].first, nullptr);
      bool needsCopy = wantsLocalWeights && !outermost.contains(copy);
      (needsCopy ? hoisted : renamed)[copy->name()] = shared.name();
    }
    weights.emplace_back(&shared, tensor);
  }
  llvm::erase_if(weights, [](const auto &entry) { return !entry.first; });
}

/// Appends a node that computes `copy` from `shared`.
static void addLocalCopy(const TensorProto &copy, const std::string &shared,
                         GraphProto &graph) {
  NodeProto &node = *graph.add_node();
  node.set_op_type("Transpose");
  node.add_input(shared);
  node.add_output(copy.name());
  NodeWriter(node).setInts(
      "perm", llvm::to_vector(llvm::seq<int64_t>(copy.dims_size())));
}

/// Drops the initializers that `shareWeights` has replaced, and starts `each`
/// with its local copies. Only pointers move, since `weights` and `foreign`
/// hold the addresses of the messages.
void GraphWriter::dropSharedWeights(GraphProto &each) {
  auto &all = *each.mutable_initializer();
  auto &nodes = *each.mutable_node();
  int numNodes = nodes.size();
  for (const TensorProto &copy : all)
    if (hoisted.contains(copy.name()))
      addLocalCopy(copy, hoisted.at(copy.name()), each);
  std::rotate(nodes.pointer_begin(), nodes.pointer_begin() + numNodes,
              nodes.pointer_end());
  int numKept = 0;
  for (int index : llvm::seq(all.size()))
    if (StringRef name = all[index].name();
        !hoisted.contains(name) && !renamed.contains(name))
      all.SwapElements(index, numKept++);
  all.DeleteSubrange(numKept, all.size() - numKept);
}

Error GraphWriter::upgrade(NodeProto &node, int64_t from) {
  auto addConstant = [&](const llvm::Twine &name, const Tensor &tensor) {
    return addInitializer(name, tensor);
  };
  auto findConstant = [&](StringRef name) {
    for (size_t next = weightsByName.size(); next < weights.size(); ++next)
      weightsByName[weights[next].first->name()] = weights[next].second;
    return weightsByName.lookup(name);
  };
  auto addHelper = [&](StringRef opType, const llvm::Twine &name,
                       ArrayRef<std::string> inputs) -> NodeProto & {
    return addNode(opType, name, inputs).node;
  };
  return upgradeNode(node, from, opset, {addConstant, findConstant, addHelper});
}

void GraphWriter::applyCastDomain(NodeProto &node) {
  constexpr int kFirstOpset = 28;
  if (castDomain.empty() || opset < kFirstOpset ||
      !llvm::is_contained({"DequantizeLinear", "QuantizeLinear"},
                          StringRef(node.op_type())) ||
      llvm::any_of(
          node.attribute(),
          [](const AttributeProto &attribute) {
            return attribute.name() != "axis";
          }))
    return;
  node.set_domain(castDomain.str());
  source.try_emplace(castDomain.str(), 1);
}

/// Applies the final names to `each`, and upgrades its nodes to the final
/// opset. Our own nodes are spelled for the lowest opset.
Error GraphWriter::respell(GraphProto &each,
                           std::optional<int64_t> foreignOpset) {
  llvm::SaveAndRestore scope(graph, &each);
  auto rename = [&](std::string &tensor) {
    if (std::string name = renamed.lookup(tensor); !name.empty())
      tensor = name;
  };
  dropSharedWeights(each);
  auto &nodes = *each.mutable_node();
  int numNodes = nodes.size();
  for (int index : llvm::seq(numNodes)) {
    NodeProto &node = nodes[index];
    std::optional<int64_t> from =
        foreign.contains(&node) ? foreign.at(&node) : foreignOpset;
    for (GraphProto *inner : getGraphs(node)) {
      QO_TRY(respell(*inner, from));
      for (ValueInfoProto &output : *inner->mutable_output())
        rename(*output.mutable_name());
    }
    llvm::for_each(*node.mutable_input(), rename);
    llvm::for_each(*node.mutable_output(), rename);
    if (isStandardDomain(node.domain()))
      QO_TRY(upgrade(node, from.value_or(kLowestOpset)));
    if (!from)
      applyCastDomain(node);
  }
  if (nodes.size() != numNodes) {
    QO_ASSIGN(std::vector<int> order, sortNodes(each));
    std::vector<NodeProto *> unsorted(nodes.pointer_begin(),
                                      nodes.pointer_end());
    for (auto [position, index] : llvm::enumerate(order))
      nodes.pointer_begin()[position] = unsorted[index];
  }
  // A graph's outputs declare their types themselves.
  eraseIf(*each.mutable_value_info(), [&](const ValueInfoProto &port) {
    return !renamed.lookup(port.name()).empty();
  });
  return Error::success();
}

/// Moves the large weights to a second file. Its name has a hash of its
/// content, so that it cannot overwrite the weights of an earlier model that is
/// still in place.
Error GraphWriter::writeExternalData(CompanionWriter writeCompanion) {
  // Runtimes read small tensors while they infer shapes, and map aligned ones.
  constexpr size_t kLeastSize = 1024;
  constexpr size_t kAlignment = 4096;
  auto isLarge = [](const std::pair<TensorProto *, Tensor> &entry) {
    return entry.second.getBytes().size() >= kLeastSize;
  };
  auto large = llvm::filter_to_vector(weights, isLarge);
  llvm::erase_if(weights, isLarge);
  std::string hashes;
  for (const Tensor &tensor : llvm::make_second_range(large))
    hashes += llvm::utohexstr(hashElements(tensor));
  std::string suffix = llvm::formatv(
      ".{0:x-8}.data", static_cast<uint32_t>(llvm::xxh3_64bits(hashes)));
  std::vector<uint64_t> offsets;
  auto fill = [&](llvm::raw_ostream &os) {
    for (const Tensor &tensor : llvm::make_second_range(large)) {
      os.write_zeros(
          llvm::offsetToAlignment(os.tell(), llvm::Align(kAlignment)));
      offsets.push_back(os.tell());
      os.write(tensor.getData(), tensor.getBytes().size());
    }
    return Error::success();
  };
  QO_ASSIGN(std::string location, writeCompanion(suffix, fill));
  for (auto [weight, offset] : llvm::zip_equal(large, offsets)) {
    auto &[proto, tensor] = weight;
    proto->set_data_location(TensorProto::EXTERNAL);
    for (const auto &[key, value] :
         {std::pair("location", location),
          {"offset", std::to_string(offset)},
          {"length", std::to_string(tensor.getBytes().size())}}) {
      StringStringEntryProto &entry = *proto->add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
  return Error::success();
}

Expected<Opsets> GraphWriter::finish(CompanionWriter writeCompanion,
                                     std::optional<int> wanted) {
  if (wanted && *wanted < opset)
    return makeError("'opset' is {0}, but node '{1}' needs {2}; raise it, or "
                     "change the node or its types",
                     *wanted, culprit, opset);
  source[""] = opset = wanted.value_or(opset);
  shareWeights();
  QO_TRY(respell(*graph, std::nullopt));
  size_t size = graph->ByteSizeLong();
  for (const Tensor &tensor : llvm::make_second_range(weights))
    size += tensor.getBytes().size();
  // The margin leaves room for the rest of the model.
  constexpr size_t kMaxSize = INT_MAX - (1 << 26);
  if (size > kMaxSize) {
    if (!writeCompanion)
      return makeError("a model of over 2 GB needs a second file; write it "
                       "with 'quant-opt -o FILE.onnx'");
    QO_TRY(writeExternalData(writeCompanion));
  }
  llvm::DenseSet<const TensorProto *> outermost(
      llvm::from_range, llvm::make_pointer_range(graph->initializer()));
  for (auto &[proto, tensor] : weights)
    if (!outermost.contains(proto))
      proto->set_raw_data(tensor.getData(), tensor.getBytes().size());
  return source;
}
