//===- ImportRecurrent.cpp - RNN, GRU and LSTM ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/Verify.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static Expected<Attributes> readAttributes(NodeReader &node, net::Cell kind) {
  StringRef directionName = node.getString("direction", "forward");
  std::optional<net::Direction> direction =
      net::symbolizeDirection(directionName);
  if (!direction)
    return makeError("'direction' cannot be '{0}'", directionName);
  SmallVector<StringRef> activations;
  if (const AttributeProto *given =
          node.find("activations", AttributeProto::STRINGS))
    activations.assign(given->strings().begin(), given->strings().end());
  size_t perDirection = static_cast<size_t>(kind) + 1;
  size_t count =
      perDirection * (direction == net::Direction::Bidirectional ? 2 : 1);
  for (size_t index : llvm::seq(activations.empty() ? count : 0))
    activations.push_back(kind != net::Cell::Rnn && index % perDirection == 0
                              ? "Sigmoid"
                              : "Tanh");
  // An RNN's default lists two activations, whatever its direction.
  activations.truncate(std::min(count, activations.size()));
  for (StringRef name : activations)
    if (!llvm::is_contained({"Sigmoid", "Tanh", "Relu", "HardSigmoid"}, name))
      return unsupported("activation '{0}' is not supported", name);

  Attributes attributes{
      node.makeEnum("kind", kind),
      node.makeEnum("direction", *direction),
      {"activations", node.builder.getStrArrayAttr(activations)}};
  for (auto [onnxName, key] :
       {std::pair("activation_alpha", "alphas"), {"activation_beta", "betas"}})
    if (std::optional<ArrayRef<float>> given = node.findFloats(onnxName);
        given && !given->empty() &&
        llvm::is_contained(activations, "HardSigmoid")) {
      if (std::ssize(*given) != llvm::count(activations, "HardSigmoid"))
        return unsupported("'{0}' must have an entry for each hard sigmoid",
                           onnxName);
      attributes.emplace_back(key, node.builder.getDenseF32ArrayAttr(*given));
    }
  if (std::optional<float> clip = node.findFloat("clip"))
    attributes.push_back(node.makeFloat("clip", *clip));
  for (StringRef flag : {"linear_before_reset", "input_forget"})
    node.addFlag(attributes, flag, node.getInt(flag, 0));
  // The shape of the weights gives the hidden size.
  node.ignore("hidden_size");
  return attributes;
}

/// Dequantizes a matrix of DynamicQuantizeLSTM into the layout of ONNX's LSTM.
static Value expandGates(NodeReader &node, size_t index, Composer &c) {
  auto read = [&](size_t at) {
    Value params = c.cast(node.getInput(at), ElementType::F32);
    return c.unsqueeze(params, getRank(params) == 1 ? Shape{1, 2} : Shape{2});
  };
  Value steps =
      c.transpose(c.cast(node.getInput(index), ElementType::F32), {0, 2, 1});
  return c.op<net::MulOp>(
      {c.op<net::SubOp>({steps, read(7 + 2 * index)}), read(6 + 2 * index)});
}

static Expected<Value> importRecurrent(NodeReader &node) {
  bool isDynamic = node.getOpType().ends_with("DynamicQuantizeLSTM");
  net::Cell kind = isDynamic ? net::Cell::Lstm
                             : *net::symbolizeCell(node.getOpType().lower());
  for (size_t index : llvm::seq(8, 12))
    if (isDynamic && !node.getInput(index))
      return makeError("needs the scales and the zero points of both matrices");
  QO_ASSIGN(Attributes attributes, readAttributes(node, kind));
  bool isBatchFirst = node.getInt("layout", 0) != 0;
  Composer c(node);
  SmallVector<Value> operands;
  SmallVector<int32_t> segments;
  for (size_t index : llvm::seq(8)) {
    Value input = node.getInput(index);
    if (isDynamic && (index == 1 || index == 2))
      input = expandGates(node, index, c);
    segments.push_back(input ? 1 : 0);
    if (input)
      operands.push_back(isBatchFirst && llvm::is_contained({0U, 5U, 6U}, index)
                             ? c.transpose(input, {1, 0, 2})
                             : input);
  }
  attributes.emplace_back("operandSegmentSizes",
                          node.builder.getDenseI32ArrayAttr(segments));
  attributes.emplace_back("node_name",
                          node.builder.getStringAttr(node.getName()));
  RankedTensorType type = net::getTensorType(operands.front());
  auto op = net::RecurrentOp::create(
      node.builder, node.getLoc(),
      SmallVector<Type>(kind == net::Cell::Lstm ? 3 : 2, type), operands,
      attributes);
  if (node.getInput(4) &&
      net::getStorageType(node.getInput(4).getType()) != ElementType::I32)
    return makeError("'sequence_lens' must be int32");
  QO_ASSIGN(Shape shape, op.inferSequenceShape(net::ShapeQuery()));
  SmallVector<Value> results;
  for (Value result : op.getResults()) {
    result.setType(
        type.clone(ShapeRef(shape).drop_front(results.empty() ? 0 : 1)));
    results.push_back(
        !isBatchFirst ? result
                      : c.transpose(result, results.empty() ? Shape{2, 0, 1, 3}
                                                            : Shape{1, 0, 2}));
  }
  QO_TRY(c.check());
  QO_TRY(net::verifyQuietly(op));
  if (isDynamic && !net::isF32Tensor(op.getInput()))
    return makeError("needs an f32 input");
  if (isDynamic)
    net::setRoundsDynamically(op, true);
  return node.takeOutputs(results);
}

void onnx::addRecurrentImporters(ImporterTable &table) {
  table["GRU"] = table["RNN"] = {3, 6, importRecurrent};
  table["LSTM"] = {3, 8, importRecurrent};
  table["com.microsoft.DynamicQuantizeLSTM"] =
      asComposite({3, 12, importRecurrent});
}
