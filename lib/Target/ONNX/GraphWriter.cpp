//===- GraphWriter.cpp - Appending to an ONNX graph -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphWriter.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace quantopt;
using namespace quantopt::onnx;

AttributeProto &NodeWriter::add(StringRef name,
                                AttributeProto::AttributeType type) {
  AttributeProto &attribute = *node.add_attribute();
  attribute.set_name(name.str());
  attribute.set_type(type);
  return attribute;
}

NodeWriter &NodeWriter::setInt(StringRef name, int64_t value) {
  add(name, AttributeProto::INT).set_i(value);
  return *this;
}

NodeWriter &NodeWriter::setInts(StringRef name,
                                std::optional<ShapeRef> values) {
  if (values && !values->empty())
    add(name, AttributeProto::INTS)
        .mutable_ints()
        ->Add(values->begin(), values->end());
  return *this;
}

NodeWriter &NodeWriter::setFloat(StringRef name, float value) {
  add(name, AttributeProto::FLOAT).set_f(value);
  return *this;
}

NodeWriter &NodeWriter::setString(StringRef name, StringRef value) {
  add(name, AttributeProto::STRING).set_s(value.str());
  return *this;
}

NodeWriter &NodeWriter::setFloats(StringRef name,
                                  std::optional<ArrayRef<float>> values) {
  if (values)
    add(name, AttributeProto::FLOATS)
        .mutable_floats()
        ->Add(values->begin(), values->end());
  return *this;
}

NodeWriter &NodeWriter::setStrings(StringRef name, ArrayRef<StringRef> values) {
  AttributeProto &attribute = add(name, AttributeProto::STRINGS);
  for (StringRef value : values)
    attribute.add_strings(value.str());
  return *this;
}

NodeWriter &NodeWriter::setGraph(StringRef name, GraphProto &&graph) {
  add(name, AttributeProto::GRAPH).mutable_g()->Swap(&graph);
  return *this;
}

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

void GraphWriter::moveAxesToInput(NodeProto &node) {
  auto &attributes = *node.mutable_attribute();
  auto axes = llvm::find_if(attributes, [](const AttributeProto &attribute) {
    return attribute.name() == "axes";
  });
  if (axes == attributes.end())
    return;
  Shape values(axes->ints().begin(), axes->ints().end());
  attributes.erase(axes);
  node.add_input(
      addInitializer(node.name() + ".axes", Tensor::vectorOf<int64_t>(values)));
}

void GraphWriter::respell(GraphProto &each) {
  GraphProto &outer = switchTo(each);
  auto rename = [&](std::string &tensor) {
    if (std::string name = renamed.lookup(tensor); !name.empty())
      tensor = name;
  };
  for (NodeProto &node : *each.mutable_node()) {
    for (AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        respell(*attribute.mutable_g());
    llvm::for_each(*node.mutable_input(), rename);
    llvm::for_each(*node.mutable_output(), rename);
    // Of all that we write, only these are spelled differently later on.
    for (AttributeProto &attribute : *node.mutable_attribute())
      if (node.op_type() == "GridSample" && opset < 20 &&
          attribute.name() == "mode" && attribute.s() != "nearest")
        attribute.set_s("bi" + attribute.s());
    if (node.op_type() == "ReduceSum" ||
        (opset >= 18 && node.op_type().starts_with("Reduce")))
      moveAxesToInput(node);
  }
  switchTo(outer);
}

/// The file is named after its content, so that it cannot replace the weights
/// of an earlier model before that is replaced itself.
Error GraphWriter::writeExternalData(StringRef path) {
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
    hashes += llvm::utohexstr(llvm::xxh3_64bits(
        StringRef(tensor.getData(), tensor.getBytes().size())));
  std::string file =
      llvm::formatv("{0}.{1:x-8}.data", path,
                    static_cast<uint32_t>(llvm::xxh3_64bits(hashes)));
  return writeFile(file, [&](llvm::raw_ostream &os) {
    for (auto &[proto, tensor] : large) {
      os.write_zeros(
          llvm::offsetToAlignment(os.tell(), llvm::Align(kAlignment)));
      proto->set_data_location(TensorProto::EXTERNAL);
      for (const auto &[key, value] :
           {std::pair<const char *, std::string>(
                "location", llvm::sys::path::filename(file).str()),
            {"offset", std::to_string(os.tell())},
            {"length", std::to_string(tensor.getBytes().size())}}) {
        StringStringEntryProto &entry = *proto->add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      }
      os.write(tensor.getData(), tensor.getBytes().size());
    }
    return Error::success();
  });
}

Expected<int> GraphWriter::finish(StringRef path) {
  respell(*graph);
  size_t size = graph->ByteSizeLong();
  for (const Tensor &tensor : llvm::make_second_range(weights))
    size += tensor.getBytes().size();
  // It leaves room for the rest of the model.
  constexpr size_t kMaxSize = INT_MAX - (1 << 26);
  if (size > kMaxSize) {
    if (path.empty() || path == "-")
      return makeError("a model of over 2 GB needs a second file; write it "
                       "with 'quant-opt -o FILE.onnx'");
    QO_TRY(writeExternalData(path));
  }
  for (auto &[proto, tensor] : weights)
    proto->set_raw_data(tensor.getData(), tensor.getBytes().size());
  return opset;
}
