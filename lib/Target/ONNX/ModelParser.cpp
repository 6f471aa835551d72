//===- ModelParser.cpp - From a file's bytes to a ModelProto --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Most of the time to parse a model goes into faulting in the memory for its
// weights. So this steps around them, and copies them afterwards, in parallel.
// Protobuf parses all the rest, as a message is the merger of its pieces.
//
//===----------------------------------------------------------------------===//

#include "ModelParser.h"

#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/MapVector.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

using namespace quantopt;
using namespace quantopt::onnx;
using google::protobuf::MessageLite;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

static bool merge(StringRef bytes, MessageLite &message) {
  CodedInputStream stream(bytes.bytes_begin(), static_cast<int>(bytes.size()));
  // Each level of nesting takes three messages: a graph, a node and an
  // attribute.
  stream.SetRecursionLimit(3 * kMaxNestingDepth + 15);
  return message.MergeFromCodedStream(&stream) &&
         stream.ConsumedEntireMessage();
}

/// Merges `bytes` into `message`, but gives each value of `field` to `take`.
static bool mergeAround(StringRef bytes, MessageLite &message, int field,
                        llvm::function_ref<bool(StringRef)> take) {
  CodedInputStream stream(bytes.bytes_begin(), static_cast<int>(bytes.size()));
  size_t merged = 0;
  for (size_t at = 0; at < bytes.size(); at = stream.CurrentPosition()) {
    uint32_t tag = stream.ReadTag();
    if (tag != WireFormatLite::MakeTag(
                   field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      if (!WireFormatLite::SkipField(&stream, tag))
        return false;
      continue;
    }
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size) ||
        !merge(bytes.slice(merged, at), message))
      return false;
    merged = stream.CurrentPosition();
    if (!take(bytes.slice(merged - size, merged)))
      return false;
  }
  return merge(bytes.drop_front(merged), message);
}

static bool tryToParse(StringRef bytes, ModelProto &model, unsigned threads) {
  llvm::MapVector<std::string *, StringRef> weights;
  auto takeInitializer = [&](StringRef initializer) {
    TensorProto &tensor = *model.mutable_graph()->add_initializer();
    return mergeAround(initializer, tensor, TensorProto::kRawDataFieldNumber,
                       [&](StringRef elements) {
                         weights[tensor.mutable_raw_data()] = elements;
                         return true;
                       });
  };
  if (!mergeAround(bytes, model, ModelProto::kGraphFieldNumber,
                   [&](StringRef graph) {
                     return mergeAround(graph, *model.mutable_graph(),
                                        GraphProto::kInitializerFieldNumber,
                                        takeInitializer);
                   }))
    return false;

  // Allocating here puts the weights on this thread's heap, where later steps
  // can reuse the memory.
  for (auto &[copy, elements] : weights)
    copy->reserve(elements.size());
  forEachInParallel(weights.size(), threads, [&](size_t index, unsigned) {
    auto &[copy, elements] = weights.begin()[index];
    markDense({copy->data(), elements.size()});
    copy->assign(elements);
  });
  return true;
}

Error onnx::parseModel(StringRef bytes, ModelProto &model, unsigned threads) {
  if (bytes.size() <= INT_MAX && tryToParse(bytes, model, threads) &&
      model.has_graph())
    return Error::success();
  if (bytes.starts_with("version https://git-lfs"))
    return makeError(
        "this is a Git LFS pointer; fetch the model with 'git lfs pull'");
  return makeError("this is not an ONNX model, or it is truncated or nests "
                   "over {0} deep; export or download it again",
                   kMaxNestingDepth);
}
