//===- ImportIndex.cpp - Ops that compare, search and index ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::Predicate;

static Expected<Value> importCompare(NodeReader &node, Predicate predicate,
                                     bool swaps) {
  Composer c(node);
  return c.finish(c.compare(node.getInput(swaps ? 1 : 0), predicate,
                            node.getInput(swaps ? 0 : 1)));
}

static Expected<Value> importNot(NodeReader &node) {
  Composer c(node);
  return c.finish(c.compare(node.getInput(0), Predicate::Equal,
                            node.createScalar(0, node.getInput(0))));
}

static Expected<Value> importIsNaN(NodeReader &node) {
  Composer c(node);
  return c.finish(
      c.compare(node.getInput(0), Predicate::NotEqual, node.getInput(0)));
}

static Expected<Value> importIsInf(NodeReader &node) {
  Composer c(node);
  Value x = node.getInput(0);
  bool positive = node.getInt("detect_positive", 1) != 0;
  bool negative = node.getInt("detect_negative", 1) != 0;
  // Nothing equals NaN.
  double sought = positive ? INFINITY : negative ? -INFINITY : NAN;
  return c.finish(c.compare(positive && negative ? c.op<net::AbsOp>(x) : x,
                            Predicate::Equal, node.createScalar(sought, x)));
}

static Expected<Value> importWhere(NodeReader &node) {
  return node.create<net::SelectOp>(
      node.getInputs(), {},
      net::getTensorType(node.getInput(1)).getElementType());
}

static Expected<Value> importTrilu(NodeReader &node) {
  Composer c(node);
  Value x = node.getInput(0);
  int64_t rank = getRank(x);
  if (rank < 2)
    return makeError("the input needs rank 2 or more");
  Value diagonal = c.unsqueeze(c.countTo(c.extent(x, rank - 2)), 1);
  if (node.getInput(1))
    diagonal = c.op<net::AddOp>({diagonal, node.getInput(1)});
  Value columns = c.countTo(c.extent(x, rank - 1));
  Value kept = node.getInt("upper", 1)
                   ? c.compare(diagonal, Predicate::LessOrEqual, columns)
                   : c.compare(columns, Predicate::LessOrEqual, diagonal);
  // ONNX Runtime cannot select booleans.
  if (net::getStorageType(x.getType()) == ElementType::Bool)
    return c.finish(c.op<net::MinOp>({x, kept}));
  return c.finish(c.select(kept, x, node.createScalar(0, x)));
}

static Expected<Value> importCumSum(NodeReader &node) {
  QO_ASSIGN(Shape axis, node.getIntsFromEither("axis", 1));
  if (axis.size() != 1)
    return makeError("needs one axis");
  Attributes attributes{
      node.makeInt("axis", wrapAxis(axis.front(), getRank(node.getInput(0))))};
  for (StringRef flag : {"exclusive", "reverse"})
    node.addFlag(attributes, flag, node.getInt(flag, 0));
  return node.create<net::CumSumOp>(node.getInput(0), attributes);
}

static Expected<Value> importArgMax(NodeReader &node) {
  Composer c(node);
  int64_t axis = node.getAxis(0);
  Attributes attributes{node.makeInt("axis", axis)};
  node.addFlag(attributes, "smallest", node.getOpType() == "ArgMin");
  node.addFlag(attributes, "last", node.getInt("select_last_index", 0));
  Value index = c.mainOp<net::ArgMaxOp>(node.getInput(0), attributes,
                                        node.builder.getI64Type());
  return c.finish(node.getInt("keepdims", 1) ? index : c.squeeze(index, axis));
}

static Expected<Value> importTopK(NodeReader &node) {
  // The result is always sorted, which `sorted = 0` allows too.
  node.ignore("sorted");
  Composer c(node);
  NamedAttribute axis = node.makeInt("axis", node.getAxis(-1));
  Attributes attributes{axis};
  node.addFlag(attributes, "smallest", !node.getInt("largest", 1));
  Value count =
      node.getInput(1) ? node.getInput(1) : c.ints(node.getInt("k", -1));
  Value indices = c.mainOp<net::TopKOp>({node.getInput(0), count}, attributes,
                                        node.builder.getI64Type());
  node.moreOutputs.push_back(indices);
  return c.finish(
      c.op<net::GatherElementsOp>({node.getInput(0), indices}, axis));
}

static Expected<Value> importSuppression(NodeReader &node) {
  auto orElse = [&](size_t index, auto fallback) {
    return node.hasElements(index)
               ? node.getInput(index)
               : node.createConstant(
                     Tensor::vectorOf<decltype(fallback)>(fallback));
  };
  Attributes attributes;
  node.addFlag(attributes, "centered", node.getInt("center_point_box", 0));
  return node.create<net::NonMaxSuppressionOp>(
      {node.getInput(0), node.getInput(1), orElse(2, int64_t(0)),
       orElse(3, 0.0F), orElse(4, -std::numeric_limits<float>::infinity())},
      attributes, node.builder.getI64Type());
}

static Expected<Value> importScatter(NodeReader &node) {
  Attributes attributes;
  if (StringRef name = node.getString("reduction", "none"); name != "none") {
    std::optional<net::ReduceKind> kind =
        net::symbolizeReduceKind(name == "add"   ? "sum"
                                 : name == "mul" ? "prod"
                                                 : name);
    if (!kind)
      return makeError("'reduction' cannot be '{0}'", name);
    if (kind == net::ReduceKind::Mean)
      return unsupported("a mean is not supported");
    attributes.push_back(node.makeEnum("reduction", *kind));
  }
  if (node.getOpType() == "ScatterND")
    return node.create<net::ScatterNDOp>(node.getInputs(), attributes);
  attributes.push_back(node.makeInt("axis", node.getAxis(0)));
  return node.create<net::ScatterElementsOp>(node.getInputs(), attributes);
}

static Expected<Value> importGridSample(NodeReader &node) {
  StringRef modeName = node.getString("mode", "linear");
  modeName.consume_front("bi");
  std::optional<net::ResizeMode> mode = net::symbolizeResizeMode(modeName);
  StringRef padding = node.getString("padding_mode", "zeros");
  if (!mode || !llvm::is_contained({"zeros", "border", "reflection"}, padding))
    return makeError("mode '{0}' with padding '{1}' is not supported", modeName,
                     padding);
  Attributes attributes{
      node.makeEnum("mode", *mode),
      node.makeEnum("padding", padding == "zeros"    ? net::PadMode::Constant
                               : padding == "border" ? net::PadMode::Edge
                                                     : net::PadMode::Reflect)};
  node.addFlag(attributes, "align_corners", node.getInt("align_corners", 0));
  return node.create<net::GridSampleOp>(node.getInputs(), attributes);
}

void onnx::addIndexImporters(ImporterTable &table) {
  auto comparing = [](Predicate predicate, bool swaps = false) {
    return OpImporter{2, 2, [=](NodeReader &node) {
                        return importCompare(node, predicate, swaps);
                      }};
  };
  table["And"] = {2, 2, [](NodeReader &node) {
                    return node.create<net::MinOp>(node.getInputs());
                  }};
  table["ArgMax"] = table["ArgMin"] = {1, 1, importArgMax};
  table["CumSum"] = {2, 2, importCumSum};
  table["Equal"] = comparing(Predicate::Equal);
  table["GatherElements"] = {2, 2, [](NodeReader &node) {
                               return node.create<net::GatherElementsOp>(
                                   node.getInputs(),
                                   node.makeInt("axis", node.getAxis(0)));
                             }};
  table["GatherND"] = {
      2, 2, [](NodeReader &node) {
        return node.create<net::GatherNDOp>(
            node.getInputs(),
            node.makeInt("batch_axes", node.getInt("batch_dims", 0)));
      }};
  table["Greater"] = comparing(Predicate::Less, /*swaps=*/true);
  table["GreaterOrEqual"] = comparing(Predicate::LessOrEqual, /*swaps=*/true);
  table["GridSample"] = {2, 2, importGridSample};
  table["IsInf"] = {1, 1, importIsInf};
  table["IsNaN"] = {1, 1, importIsNaN};
  table["Less"] = comparing(Predicate::Less);
  table["LessOrEqual"] = comparing(Predicate::LessOrEqual);
  table["NonMaxSuppression"] = {2, 5, importSuppression};
  table["NonZero"] = {1, 1, [](NodeReader &node) {
                        return node.create<net::NonZeroOp>(
                            node.getInputs(), {}, node.builder.getI64Type());
                      }};
  table["Not"] = {1, 1, importNot};
  table["Or"] = {2, 2, [](NodeReader &node) {
                   return node.create<net::MaxOp>(node.getInputs());
                 }};
  for (StringRef name : {"Scatter", "ScatterElements", "ScatterND"})
    table[name] = {3, 3, importScatter};
  table["TopK"] = {1, 2, importTopK};
  table["Trilu"] = {1, 2, importTrilu};
  table["Where"] = {3, 3, importWhere};
  table["Xor"] = comparing(Predicate::NotEqual);
}
