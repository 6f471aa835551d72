//===- ImportNorm.cpp - Normalizations ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::ReduceKind;

static Expected<Value> importBatchNorm(NodeReader &node) {
  node.ignore("momentum");
  if (node.getInt("training_mode", 0) != 0)
    return unsupported(
        "it is in training mode; export the model for inference");
  if (node.getInt("spatial", 1) != 1 && getRank(node.getInput(1)) != 1)
    return unsupported(
        "statistics for each pixel (spatial=0) are not supported");
  return node.create<net::BatchNormOp>(
      node.getInputs(),
      node.makeFloat("epsilon", node.getFloat("epsilon", 1e-5F)));
}

/// Adds the optional outputs of a layer norm. Clean-up erases them if nothing
/// reads them.
static void addMoments(NodeReader &node, Composer &c, ShapeRef axes,
                       float epsilon) {
  Value x = c.cast(node.getInput(0), ElementType::F32);
  Value mean = c.reduce(x, ReduceKind::Mean, axes);
  Value deviation = c.op<net::SubOp>({x, mean});
  Value variance = c.reduce(c.op<net::MulOp>({deviation, deviation}),
                            ReduceKind::Mean, axes);
  node.moreOutputs = {mean, c.op<net::ReciprocalOp>(c.op<net::SqrtOp>(
                                c.withScalar<net::AddOp>(variance, epsilon)))};
}

/// Normalises over all axes from `axis` on.
Expected<Value> onnx::importLayerNorm(NodeReader &node) {
  // We always compute in f32.
  node.ignore("stash_type");
  Value x = node.getInput(0);
  int64_t axis = node.getAxis(-1);
  if (axis < 0 || axis >= getRank(x))
    return makeError("axis {0} is out of range", axis);
  float epsilon = node.getFloat("epsilon", 1e-5F);
  Attributes attributes{node.makeFloat("epsilon", epsilon)};
  Composer c(node);
  if (node.getOpType() != "LayerNormalization")
    attributes.push_back(node.makeUnit("rms"));
  else if (node.getNumOutputs() > 1)
    addMoments(node, c, llvm::to_vector(llvm::seq(axis, getRank(x))), epsilon);

  bool isLastAxis = axis + 1 == getRank(x);
  auto isPerColumn = [&](Value parameter) {
    int64_t length = net::getTensorType(x).getShape().back();
    return !parameter ||
           (getRank(parameter) == 1 &&
            (isDynamic(length)
                 ? net::getTensorType(parameter).getDimSize(0) > 1
                 : net::getTensorType(parameter).getDimSize(0) == length));
  };
  if (isLastAxis && llvm::all_of(node.getInputs().drop_front(), isPerColumn))
    return c.finish(c.mainOp<net::LayerNormOp>(node.getInputs(), attributes));
  Value result = c.reshapeLike(
      c.mainOp<net::LayerNormOp>(
          c.op<net::FlattenOp>(x, node.makeInt("axis", axis)), attributes),
      x);
  result = c.op<net::MulOp>({result, node.getInput(1)});
  return c.finish(
      node.getInput(2) ? c.op<net::AddOp>({result, node.getInput(2)}) : result);
}

/// Imports a group norm, or an instance norm, which has a group for each
/// channel.
static Expected<Value> importGroupNorm(NodeReader &node) {
  node.ignore("stash_type");
  Value x = node.getInput(0);
  if (getRank(x) < 2)
    return makeError("the input needs a channel axis");
  Composer c(node);
  bool hasGroups = node.getOpType() == "GroupNormalization";
  int64_t groups = hasGroups ? node.getInt("num_groups", 0) : 0;
  int64_t channels = net::getTensorType(x).getDimSize(1);
  if (hasGroups &&
      (groups < 1 || (!isDynamic(channels) && channels % groups != 0)))
    return makeError("'num_groups' cannot be {0}", groups);
  Value result = c.mainOp<net::LayerNormOp>(
      c.reshape(x, c.ints({0, groups, -1})),
      node.makeFloat("epsilon", node.getFloat("epsilon", 1e-5F)));
  // Before opset 21, the parameters belong to the groups.
  bool isPerGroup = hasGroups && node.getOpset() < 21;
  if (!isPerGroup)
    result = c.reshapeLike(result, x);
  int64_t numAfter = isPerGroup ? 1 : getRank(x) - 2;
  result =
      c.op<net::MulOp>({result, c.alignVector(node.getInput(1), numAfter)});
  result =
      c.op<net::AddOp>({result, c.alignVector(node.getInput(2), numAfter)});
  return c.finish(isPerGroup ? c.reshapeLike(result, x) : result);
}

static Expected<Value> importLpNorm(NodeReader &node) {
  Composer c(node);
  Value x = node.getInput(0);
  int64_t order = node.getInt("p", 2);
  if (order != 1 && order != 2)
    return makeError("'p' must be 1 or 2");
  Value norm =
      c.reduce(order == 1 ? c.op<net::AbsOp>(x) : c.op<net::MulOp>({x, x}),
               ReduceKind::Sum, node.getAxis(-1));
  if (order == 2)
    norm = c.op<net::SqrtOp>(norm);
  // A row of zeros is divided by 1, so that it does not become NaN.
  Value isZero =
      c.compare(norm, net::Predicate::Equal, node.createScalar(0, x));
  return c.finish(
      c.op<net::DivOp>({x, c.select(isZero, node.createScalar(1, x), norm)}));
}

static Expected<Value> importLrn(NodeReader &node) {
  Composer c(node);
  Value x = c.widen(node.getInput(0));
  int64_t size = node.getInt("size", 0);
  if (size < 1)
    return makeError("'size' must be positive");
  if (getRank(x) < 2)
    return makeError("the input needs a channel axis");
  Value planes =
      c.unsqueeze(c.reshape(c.op<net::MulOp>({x, x}), c.ints({0, 0, -1})), 1);
  Value mean = c.op<net::AvgPoolOp>(
      planes, {node.makeInts("kernel", {size, 1}),
               node.makeInts("pads", {(size - 1) / 2, 0, size / 2, 0}),
               node.makeUnit("count_padding")});
  Value base = c.withScalar<net::AddOp>(
      c.withScalar<net::MulOp>(c.reshapeLike(mean, x),
                               node.getFloat("alpha", 1e-4F)),
      node.getFloat("bias", 1));
  return c.finish(c.castLike(
      c.op<net::DivOp>(
          {x, c.withScalar<net::PowOp>(base, node.getFloat("beta", 0.75F))}),
      node.getInput(0)));
}

void onnx::addNormImporters(ImporterTable &table) {
  table["BatchNormalization"] = {5, 5, importBatchNorm};
  table["GroupNormalization"] =
      table["InstanceNormalization"] = {3, 3, importGroupNorm};
  table["LRN"] = {1, 1, importLrn};
  table["LayerNormalization"] = {2, 3, importLayerNorm};
  table["LpNormalization"] = {1, 1, importLpNorm};
  table["RMSNormalization"] = {2, 2, importLayerNorm};
}
