//===- ImportLinear.cpp - Convolutions and matrix products ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

/// Returns the weights' spatial extents, and checks `kernel_shape` against
/// them.
static Expected<ShapeRef> getKernel(NodeReader &node, size_t weightsIndex = 1) {
  ShapeRef weights = net::getTensorType(node.getInput(weightsIndex)).getShape();
  const char *complaint =
      "the weights need a static shape of rank 3 or more, not {0}";
  if (weights.size() < 3)
    return makeError(complaint, formatShape(weights));
  if (!isStatic(weights))
    return unsupported(complaint, formatShape(weights));
  Shape declared = node.getInts("kernel_shape");
  if (!declared.empty() && declared != weights.drop_front(2))
    return makeError("'kernel_shape' is {0}, but the weights have shape {1}",
                     formatShape(declared), formatShape(weights));
  return weights.drop_front(2);
}

Expected<Attributes> onnx::readConv(NodeReader &node, size_t weightsIndex) {
  QO_TRY(getKernel(node, weightsIndex).takeError());
  QO_ASSIGN(Attributes attributes, readWindow(node));
  attributes.push_back(node.makeInt("groups", node.getInt("group", 1)));
  return attributes;
}

static Expected<Value> importConv(NodeReader &node) {
  QO_ASSIGN(Attributes attributes, readConv(node));
  return node.create<net::ConvOp>(node.getInputs(), attributes);
}

/// Reads a list with one entry for each of `count` axes.
static Expected<Shape> getPerAxis(NodeReader &node, StringRef name,
                                  size_t count, int64_t fallback) {
  Shape values = node.getInts(name);
  if (values.empty())
    values.assign(count, fallback);
  if (values.size() != count || *llvm::min_element(values) < 0 ||
      *llvm::max_element(values) > 1 << 20)
    return makeError("'{0}' needs {1} small entries that are not negative",
                     name, count);
  return values;
}

/// Resolves `output_shape` and `auto_pad` to plain padding.
static Expected<Value> importConvTranspose(NodeReader &node) {
  QO_ASSIGN(ShapeRef kernel, getKernel(node));
  size_t rank = kernel.size();
  ShapeRef input = net::getTensorType(node.getInput(0)).getShape();
  if (input.size() != rank + 2)
    return makeError("the input and the weights differ in rank");
  if (rank > 3)
    return unsupported("it has more than three spatial axes");
  QO_ASSIGN(Shape strides, getPerAxis(node, "strides", rank, 1));
  QO_ASSIGN(Shape dilations, getPerAxis(node, "dilations", rank, 1));
  QO_ASSIGN(Shape pads, getPerAxis(node, "pads", 2 * rank, 0));
  QO_ASSIGN(Shape extras, getPerAxis(node, "output_padding", rank, 0));
  StringRef autoPad = node.getChoice(
      "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (autoPad == "VALID")
    llvm::fill(pads, 0);
  Shape wanted = node.getInts("output_shape");
  if (!wanted.empty() && (wanted.size() < rank ||
                          errorToBool(checkShape(wanted)) || !isStatic(wanted)))
    return makeError("'output_shape' needs {0} extents", rank);
  if (!wanted.empty() && !isStatic(input.drop_front(2)))
    return unsupported("'output_shape' needs a static input");

  for (size_t i : llvm::seq(rank)) {
    if (wanted.empty() && !autoPad.starts_with("SAME"))
      break;
    int64_t total = extras[i] + (kernel[i] - 1) * dilations[i] + 1 - strides[i];
    if (!wanted.empty())
      total += input[i + 2] * strides[i] - ShapeRef(wanted).take_back(rank)[i];
    else
      total = std::max<int64_t>(total, 0);
    if (total < 0)
      extras[i] -= std::exchange(total, 0);
    pads[i] = autoPad == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[i + rank] = total - pads[i];
  }

  Attributes attributes{node.makeInt("groups", node.getInt("group", 1))};
  node.addUnlessAll(attributes, "strides", strides, 1);
  node.addUnlessAll(attributes, "dilations", dilations, 1);
  node.addUnlessAll(attributes, "pads", pads, 0);
  node.addUnlessAll(attributes, "output_padding", extras, 0);
  return node.create<net::ConvTransposeOp>(node.getInputs(), attributes);
}

static Expected<Value> scaleBy(NodeReader &node, Value value, float factor) {
  if (factor == 1)
    return value;
  return node.createHelper<net::MulOp>(
      {value, node.createScalar(factor, value)});
}

/// `lhs` has rank 2 or more.
static Expected<Value> createGemm(NodeReader &node, Value lhs) {
  Value rhs = node.getInput(1);
  Attributes attributes;
  bool isTransposed = node.getInt("transB", 0) != 0;
  node.addFlag(attributes, "transposed", isTransposed);

  float alpha = node.getFloat("alpha", 1);
  float beta = node.getFloat("beta", 1);
  Value addend = beta == 0 ? Value() : node.getInput(2);
  int64_t columns = net::getTensorType(rhs).getDimSize(isTransposed ? 0 : 1);
  if (addend && alpha == 1 && beta == 1 && !isDynamic(columns) &&
      net::getTensorType(addend).getShape() == ShapeRef(columns))
    return node.create<net::MatMulOp>({lhs, rhs, addend}, attributes);

  // Clean-up folds the rest into the weights and the bias.
  QO_ASSIGN(Value result, node.create<net::MatMulOp>({lhs, rhs}, attributes));
  QO_ASSIGN(result, scaleBy(node, result, alpha));
  if (!addend)
    return result;
  QO_ASSIGN(addend, scaleBy(node, addend, beta));
  return node.createHelper<net::AddOp>({result, addend});
}

Expected<Value> onnx::importGemm(NodeReader &node) {
  Value lhs = node.getInput(0);
  int64_t rank = getRank(lhs);
  if (rank < 1 || getRank(node.getInput(1)) != 2)
    return makeError("the first operand needs an axis, and the second rank 2");
  if (node.getInt("transA", 0) && rank > 1) {
    auto order = llvm::to_vector(llvm::seq(rank));
    std::swap(order[rank - 1], order[rank - 2]);
    QO_ASSIGN(lhs, node.createHelper<net::TransposeOp>(
                       lhs, node.makeInts("permutation", order)));
  }
  if (rank > 1)
    return createGemm(node, lhs);
  NamedAttribute first = node.makeInts("axes", 0);
  QO_ASSIGN(lhs, node.createHelper<net::UnsqueezeOp>(lhs, first));
  QO_ASSIGN(Value row, createGemm(node, lhs));
  return node.createHelper<net::SqueezeOp>(row, first);
}

/// A vector counts as a matrix of one row on the left, or column on the right.
static Expected<Value> importMatMul(NodeReader &node) {
  Composer c(node);
  SmallVector<Value> operands(node.getInputs());
  Shape added;
  for (auto [side, operand] : llvm::enumerate(operands)) {
    if (getRank(operand) != 1)
      continue;
    operand = c.unsqueeze(operand, static_cast<int64_t>(side));
    added.push_back(static_cast<int64_t>(side) - 2);
  }
  Value product = c.matmul(operands[0], operands[1]);
  return c.finish(c.squeeze(product, wrapAxes(added, getRank(product))));
}

void onnx::addLinearImporters(ImporterTable &table) {
  table["Conv"] = {2, 3, importConv};
  table["ConvTranspose"] = {2, 3, importConvTranspose};
  table["Gemm"] = {2, 3, importGemm};
  table["MatMul"] = {2, 2, importMatMul};
}
