//===- ModelSerializer.cpp - Writes a model without a copy of its weights -===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelSerializer.h"

#include "llvm/Support/LEB128.h"

#include <google/protobuf/wire_format_lite.h>

using namespace quantopt;
using namespace quantopt::onnx;
using google::protobuf::internal::WireFormatLite;

/// Returns the tag and the length that precede a field of `size` bytes.
static std::string makeHeader(int field, size_t size) {
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  llvm::encodeULEB128(
      WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED),
      os);
  llvm::encodeULEB128(size, os);
  return bytes;
}

/// Splits a serialized message at the place where `field` belongs.
static std::pair<StringRef, StringRef> splitAt(StringRef bytes, int field) {
  google::protobuf::io::CodedInputStream stream(bytes.bytes_begin(),
                                                static_cast<int>(bytes.size()));
  size_t at = 0;
  for (uint32_t tag = stream.ReadTag();
       tag != 0 && WireFormatLite::GetTagFieldNumber(tag) < field &&
       WireFormatLite::SkipField(&stream, tag);
       tag = stream.ReadTag())
    at = stream.CurrentPosition();
  return {bytes.take_front(at), bytes.drop_front(at)};
}

Error onnx::serializeModel(ModelProto &model, const LooseWeights &weights,
                           llvm::raw_ostream &os) {
  auto refuse = [] {
    return makeError("even without its weights, the model exceeds 2 GB; write "
                     "a .mlirbc file instead");
  };
  if (model.ByteSizeLong() > INT_MAX)
    return refuse();
  std::vector<std::pair<std::string, ArrayRef<char>>> initializers;
  size_t size = 0;
  for (const TensorProto &tensor : model.graph().initializer()) {
    std::string head = tensor.SerializeAsString();
    ArrayRef<char> elements;
    if (auto loose = weights.find(&tensor); loose != weights.end()) {
      elements = loose->second.getBytes();
      head += makeHeader(TensorProto::kRawDataFieldNumber, elements.size());
    }
    head.insert(0, makeHeader(GraphProto::kInitializerFieldNumber,
                              head.size() + elements.size()));
    size += head.size() + elements.size();
    initializers.emplace_back(std::move(head), elements);
  }
  model.mutable_graph()->clear_initializer();
  std::string graph = model.graph().SerializeAsString();
  model.clear_graph();
  std::string rest = model.SerializeAsString();
  if (size + graph.size() + rest.size() > INT_MAX - 16)
    return refuse();

  auto [modelStart, modelEnd] = splitAt(rest, ModelProto::kGraphFieldNumber);
  auto [graphStart, graphEnd] =
      splitAt(graph, GraphProto::kInitializerFieldNumber);
  os << modelStart
     << makeHeader(ModelProto::kGraphFieldNumber, graph.size() + size)
     << graphStart;
  for (const auto &[head, elements] : initializers)
    os << head << StringRef(elements.data(), elements.size());
  os << graphEnd << modelEnd;
  return Error::success();
}
