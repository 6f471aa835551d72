//===- ImportFused.cpp - ONNX Runtime's fused layers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "Composites.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static Value addIfPresent(Value value, Value term, Composer &c) {
  return term ? c.op<net::AddOp>({value, term}) : value;
}

static Value normalize(NodeReader &node, ArrayRef<Value> operands, bool isRms,
                       Composer &c) {
  Attributes attributes{
      node.makeFloat("epsilon", node.getFloat("epsilon", 1e-12F))};
  node.addFlag(attributes, "rms", isRms);
  return c.mainOp<net::LayerNormOp>(operands, attributes);
}

static Expected<Value> importSkipNorm(NodeReader &node) {
  bool isRms = node.getOpType().contains("Simplified");
  Composer c(node);
  Value sum = addIfPresent(c.op<net::AddOp>(node.getInputs().take_front(2)),
                           node.getInput(isRms ? 3 : 4), c);
  node.moreOutputs = {Value(), Value(), sum};
  return c.finish(normalize(
      node, {sum, node.getInput(2), isRms ? Value() : node.getInput(3)}, isRms,
      c));
}

static Expected<Value> importEmbedding(NodeReader &node) {
  node.ignore("mask_index_type");
  Value tokens = node.getInput(0);
  if (getRank(tokens) != 2 ||
      !llvm::all_of(Shape{2, 3, 5, 6},
                    [&](size_t index) { return node.getInput(index); }) ||
      !node.getInput(1) != !node.getInput(4))
    return makeError("a table or a parameter is missing");
  Composer c(node);
  Value positions =
      node.getInput(8) ? node.getInput(8) : c.countTo(c.extent(tokens, 1));
  Value sum = c.op<net::AddOp>({c.gather(node.getInput(2), tokens),
                                c.gather(node.getInput(3), positions)});
  if (node.getInput(1))
    sum = c.op<net::AddOp>({sum, c.gather(node.getInput(4), node.getInput(1))});
  Value mask = c.withScalar<net::MulOp>(tokens, 0);
  if (Value given = node.getInput(7))
    mask = c.castLike(
        c.compare(given, net::Predicate::Equal, node.createScalar(1, given)),
        given);
  node.moreOutputs = {
      c.reduce(mask, net::ReduceKind::Sum, 1, /*keepDims=*/false), sum};
  return c.finish(normalize(node, {sum, node.getInput(5), node.getInput(6)},
                            /*isRms=*/false, c));
}

static Expected<Value> importGelu(NodeReader &node) {
  Composer c(node);
  Attributes attributes;
  node.addFlag(attributes, "approximate", node.getOpType() == "FastGelu");
  return c.finish(c.op<net::GeluOp>(
      addIfPresent(node.getInput(0), node.getInput(1), c), attributes));
}

static Expected<Value> importQuickGelu(NodeReader &node) {
  return createSwish(node, node.getFloat("alpha", 1.702F));
}

static Expected<Value> importFusedMatMul(NodeReader &node) {
  Composer c(node);
  SmallVector<Value> operands(node.getInputs());
  for (auto [side, operand] :
       llvm::zip_equal(std::array<std::string, 2>{"A", "B"}, operands)) {
    int64_t rank = getRank(operand);
    if (rank < 2)
      return makeError("both operands need rank 2 or more");
    auto order = llvm::to_vector(llvm::seq(rank));
    // The first axis goes behind those of the batch.
    if (node.getInt("transBatch" + side, 0))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (node.getInt("trans" + side, 0))
      std::swap(order[rank - 1], order[rank - 2]);
    operand = c.transpose(operand, order);
  }
  Value product = c.matmul(operands[0], operands[1]);
  float alpha = node.getFloat("alpha", 1);
  return c.finish(alpha == 1 ? product
                             : c.withScalar<net::MulOp>(product, alpha));
}

static Expected<Value> activate(NodeReader &node, Value x,
                                ArrayRef<float> parameters, Composer &c) {
  StringRef name = node.getString("activation", "");
  auto clamp = [&](Clamp bounds) {
    return c.op<net::ClampOp>(
        x, {{"bounds", net::toAttr(x.getContext(), bounds)}});
  };
  if (name == "Relu")
    x = clamp({.min = 0});
  else if (name == "Clip" && parameters.size() == 2)
    x = clamp({parameters[0], parameters[1]});
  else if (name == "Tanh")
    x = c.op<net::TanhOp>(x);
  else if (name == "Sigmoid")
    x = c.op<net::SigmoidOp>(x);
  else if (name == "HardSwish")
    x = c.op<net::HardSwishOp>(x);
  else if (name == "LeakyRelu" && !parameters.empty())
    x = c.op<net::LeakyReluOp>(x, node.makeFloat("alpha", parameters[0]));
  else if (name == "HardSigmoid" && parameters.size() == 2)
    x = c.op<net::HardSigmoidOp>(x, {node.makeFloat("alpha", parameters[0]),
                                     node.makeFloat("beta", parameters[1])});
  else if (!name.empty())
    return makeError("activation '{0}' is not supported", name);
  return c.finish(x);
}

static Expected<Value> importFusedConv(NodeReader &node) {
  QO_ASSIGN(Attributes attributes, readConv(node));
  Composer c(node);
  Value sum = addIfPresent(
      c.mainOp<net::ConvOp>(node.getInputs().take_front(3), attributes),
      node.getInput(3), c);
  return activate(
      node, sum,
      node.findFloats("activation_params").value_or(ArrayRef<float>()), c);
}

static Expected<Value> importFusedGemm(NodeReader &node) {
  QO_ASSIGN(Value product, importGemm(node));
  SmallVector<float> parameters;
  for (StringRef name : {"activation_alpha", "activation_beta"})
    if (std::optional<float> given = node.findFloat(name))
      parameters.push_back(*given);
  Composer c(node);
  return activate(node, product, parameters, c);
}

/// Imports a depthwise convolution over the past frames and the input. The new
/// state holds the frames that the next step needs.
static Expected<Value> importCausalConv(NodeReader &node) {
  node.require("ndim", 1);
  node.require("state_channels_last", -1);
  for (StringRef name :
       {"input_channel_offset", "input_channels", "state_length",
        "state_update_capacity", "state_window"})
    node.require(name, 0);
  bool isChannelsLast = node.getInt("channels_last", 0) != 0;
  bool activates =
      node.getChoice("activation", {"none", "silu", "swish"}) != "none";
  int64_t dilation = node.getInt("dilation", 1);
  Value past = node.getInput(3);
  ShapeRef filters = net::getTensorType(node.getInput(1)).getShape();
  if (getRank(node.getInput(0)) != 3 || (past && getRank(past) != 3) ||
      filters.size() != 3 || getNumElements(filters) <= 0)
    return unsupported("needs operands of rank 3, and static weights");
  if (!node.hasElements(0) || dilation < 1 || dilation > INT16_MAX)
    return unsupported("needs some frames, and a small positive 'dilation'");

  Composer c(node);
  auto turn = [&](Value value) {
    return isChannelsLast ? c.transpose(value, {0, 2, 1}) : value;
  };
  Value x = turn(node.getInput(0));
  Value frames =
      past ? c.concat({turn(past), x}, 2)
           : c.op<net::PadOp>(
                 {x, c.ints({0, 0, (filters[2] - 1) * dilation, 0, 0, 0})},
                 node.makeEnum("mode", net::PadMode::Constant));
  node.moreOutputs = {
      turn(c.slice(frames, 2, c.extent(x, 2), c.ints(INT64_MAX)))};
  Attributes attributes{node.makeInt("groups", filters[0])};
  node.addUnlessAll(attributes, "dilations", dilation, 1);
  Value result = c.mainOp<net::ConvOp>(
      {frames, node.getInput(1), node.getInput(2)}, attributes);
  return c.finish(turn(activates ? c.op<net::SiluOp>(result) : result));
}

void onnx::addFusedImporters(ImporterTable &table) {
  table["CausalConvWithState"] = asComposite({2, 4, importCausalConv});
  table[kMisplacedOp] = asComposite({2, 2, importLayerNorm});
  auto add = [&](StringRef opType, OpImporter importer,
                 std::optional<size_t> weights = std::nullopt) {
    table[(kMicrosoft + "." + opType).str()] =
        asComposite(std::move(importer), weights);
  };
  add("BiasGelu", {2, 2, importGelu});
  add("CausalConvWithState", {2, 4, importCausalConv});
  add("EmbedLayerNormalization", {1, 9, importEmbedding}, 2);
  add("FastGelu", {1, 2, importGelu});
  add("FusedConv", {2, 4, importFusedConv}, 1);
  add("FusedGemm", {2, 3, importFusedGemm}, 1);
  add("FusedMatMul", {2, 2, importFusedMatMul}, 1);
  add("Gelu", {1, 1, importGelu});
  add("QuickGelu", {1, 1, importQuickGelu});
  add("SkipLayerNormalization", {3, 5, importSkipNorm});
  add("SkipSimplifiedLayerNormalization", {3, 4, importSkipNorm});
}
