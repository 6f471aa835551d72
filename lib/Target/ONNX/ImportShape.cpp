//===- ImportShape.cpp - Constants, and ops that move elements ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

static Expected<Value> importConstant(NodeReader &node) {
  if (AttributeProto *value = node.find("value"))
    return node.getTensor(*value);
  if (std::optional<float> value = node.findFloat("value_float"))
    return node.createConstant(Tensor::copyOf<float>({}, *value));
  if (const AttributeProto *value = node.find("value_int", AttributeProto::INT))
    return node.createConstant(Tensor::copyOf<int64_t>({}, value->i()));
  if (std::optional<ArrayRef<float>> values = node.findFloats("value_floats"))
    return node.createConstant(Tensor::vectorOf(*values));
  if (node.find("value_ints"))
    return node.createInts(node.getInts("value_ints"));
  return unsupported("only numeric constants are supported");
}

static Expected<Value> importConstantOfShape(NodeReader &node) {
  Tensor scalar = Tensor::copyOf<float>({}, 0.0F);
  if (AttributeProto *attribute = node.find("value")) {
    QO_ASSIGN(Value value, node.getTensor(*attribute));
    scalar = getConstant(value);
    if (scalar.getNumElements() != 1)
      return makeError("'value' must have one element");
  }
  return node.create<ExpandOp>(
      {node.createConstant(scalar.reshape({})), node.getInput(0)});
}

static Expected<Value> createSlice(NodeReader &node, Value input, int64_t axis,
                                   int64_t start, int64_t end) {
  return node.create<SliceOp>(
      {input, node.createInts(start), node.createInts(end)},
      node.makeInts("axes", axis));
}

static Expected<Value> importShape(NodeReader &node) {
  QO_ASSIGN(Value shape, node.create<ShapeOp>(node.getInputs(), {},
                                              node.builder.getI64Type()));
  int64_t start = node.getInt("start", 0);
  int64_t end = node.getInt("end", INT64_MAX);
  if (start == 0 && end == INT64_MAX)
    return shape;
  return createSlice(node, shape, 0, start, end);
}

static Expected<Value> importReshape(NodeReader &node) {
  if (net::getTensorType(node.getInput(1)).getShape() == ShapeRef(kDynamic))
    return unsupported("the rank of the result depends on data");
  Attributes attributes;
  node.addFlag(attributes, "allow_zero", node.getInt("allowzero", 0));
  return node.create<ReshapeOp>(node.getInputs(), attributes);
}

static Expected<Value> importSize(NodeReader &node) {
  Composer c(node);
  return c.finish(c.squeeze(
      c.product(c.extents(node.getInput(0), 0, getRank(node.getInput(0)))), 0));
}

static Expected<Value> importSpaceToDepth(NodeReader &node) {
  Composer c(node);
  Value x = node.getInput(0);
  int64_t block = node.getInt("blocksize", 0);
  if (block < 1 || block > 65536 || getRank(x) != 4)
    return makeError("needs an input of rank 4 and a positive 'blocksize'");
  auto scale = [&](StringRef opName, int64_t axis, int64_t by) {
    return c.op(opName, {c.extent(x, axis), c.ints(by)});
  };
  Value rows = scale(DivOp::getOperationName(), 2, block);
  Value columns = scale(DivOp::getOperationName(), 3, block);
  Value blocks =
      c.transpose(c.reshape(x, {c.extents(x, 0, 2), rows, c.ints(block),
                                columns, c.ints(block)}),
                  node.getChoice("mode", {"DCR", "CRD"}) == "CRD"
                      ? Shape{0, 1, 3, 5, 2, 4}
                      : Shape{0, 3, 5, 1, 2, 4});
  return c.finish(
      c.reshape(blocks, {c.extent(x, 0),
                         scale(MulOp::getOperationName(), 1, block * block),
                         rows, columns}));
}

static Expected<Value> importSqueeze(NodeReader &node) {
  ShapeRef shape = getTensorType(node.getInput(0)).getShape();
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 1));
  if (axes.empty()) {
    if (!isStatic(shape))
      return unsupported(
          "without 'axes', the rank of the result depends on the "
          "dynamic shape {0}; name the axes",
          formatShape(shape));
    for (int64_t axis : llvm::seq(std::ssize(shape)))
      if (shape[axis] == 1)
        axes.push_back(axis);
  }
  if (axes.empty())
    return node.getInput(0);
  return node.create<SqueezeOp>(
      node.getInput(0),
      node.makeInts("axes", wrapAxes(axes, std::ssize(shape))));
}

static Expected<Value> importUnsqueeze(NodeReader &node) {
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 1));
  int64_t rank = getRank(node.getInput(0)) + std::ssize(axes);
  return node.create<UnsqueezeOp>(node.getInput(0),
                                  node.makeInts("axes", wrapAxes(axes, rank)));
}

static Expected<Value> importTranspose(NodeReader &node) {
  Shape order = node.getInts("perm");
  if (order.empty())
    for (int64_t axis = getRank(node.getInput(0)); axis-- > 0;)
      order.push_back(axis);
  return node.create<TransposeOp>(node.getInputs(),
                                  node.makeInts("permutation", order));
}

static Expected<Value> importDepthToSpace(NodeReader &node) {
  int64_t block = node.getInt("blocksize", 0);
  if (block < 1 || block > 65536)
    return makeError("'blocksize' cannot be {0}", block);
  Attributes attributes{node.makeInt("block", block)};
  node.addFlag(attributes, "channels_first",
               node.getChoice("mode", {"DCR", "CRD"}) == "CRD");
  return node.create<DepthToSpaceOp>(node.getInputs(), attributes);
}

/// Reads bounds from an input of any integer type, or from an attribute.
static Expected<Value> readBounds(NodeReader &node, StringRef attribute,
                                  size_t index) {
  Value bounds = node.getInput(index);
  if (!bounds)
    return node.createInts(node.getInts(attribute));
  if (getStorageType(bounds.getType()) == ElementType::I64)
    return bounds;
  return node.createHelper<CastOp>(bounds, {}, node.builder.getI64Type());
}

static Expected<Value> importSlice(NodeReader &node) {
  Value input = node.getInput(0);
  QO_ASSIGN(Value starts, readBounds(node, "starts", 1));
  QO_ASSIGN(Value ends, readBounds(node, "ends", 2));
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 3));
  QO_ASSIGN(Shape steps, node.getIntsFromEither("steps", 4));
  if (axes.empty()) {
    QO_ASSIGN(Shape known, ShapeQuery().getIntegers(starts));
    llvm::append_range(axes, llvm::seq(std::ssize(known)));
  }
  Attributes attributes{node.makeInts("axes", wrapAxes(axes, getRank(input)))};
  node.addUnlessAll(attributes, "steps", steps, 1);
  return node.create<SliceOp>({input, starts, ends}, attributes);
}

/// Imports a Split whose sizes, or whose input's extent, are known only at run
/// time.
static Expected<Value> importDynamicSplit(NodeReader &node, int64_t axis) {
  Composer c(node);
  Value input = node.getInput(0);
  auto count = static_cast<int64_t>(node.getNumOutputs());
  Value sizes = node.getInput(1);
  Value even = c.op<DivOp>(
      {c.op<AddOp>({c.extent(input, axis), c.ints(count - 1)}), c.ints(count)});
  Value start = c.ints(0);
  SmallVector<Value> parts;
  for (int64_t part : llvm::seq(count)) {
    Value end = c.op<AddOp>(
        {start,
         sizes ? c.slice(sizes, 0, c.ints(part), c.ints(part + 1)) : even});
    parts.push_back(c.slice(input, axis, std::exchange(start, end), end));
  }
  return c.finish(node.takeOutputs(parts));
}

static Expected<Value> importSplit(NodeReader &node) {
  Value input = node.getInput(0);
  int64_t axis = node.getAxis(0);
  auto count = static_cast<int64_t>(node.getNumOutputs());
  if (axis < 0 || axis >= getRank(input) || count == 0 ||
      node.getInt("num_outputs", count) != count)
    return makeError("has an impossible axis or number of outputs");
  int64_t extent = getTensorType(input).getDimSize(axis);
  if (node.getInput(1) ? !isConstant(node.getInput(1))
                       : isDynamic(extent) && !node.find("split"))
    return importDynamicSplit(node, axis);
  QO_ASSIGN(Shape sizes, node.getIntsFromEither("split", 1));
  if (sizes.empty()) {
    if (isDynamic(extent))
      return makeError("'split' is empty");
    sizes.assign(count, llvm::divideCeilSigned(extent, count));
    sizes.back() = extent - sizes.front() * (count - 1);
  }
  if (std::ssize(sizes) != count || *llvm::min_element(sizes) < 0 ||
      *llvm::max_element(sizes) > kMaxElements ||
      !areCompatible(llvm::sum_of(sizes), extent))
    return makeError("cannot split extent {0} into {1} parts of sizes {2}",
                     formatShape(extent), count, formatShape(sizes));

  int64_t start = 0;
  SmallVector<Value> parts;
  for (int64_t size : sizes) {
    QO_ASSIGN(parts.emplace_back(),
              createSlice(node, input, axis, start, start + size));
    start += size;
  }
  return node.takeOutputs(parts);
}

/// Extends `pads`, which cover only the axes that input 3 lists, to all axes.
static Expected<Value> spreadPads(NodeReader &node) {
  int64_t rank = getRank(node.getInput(0));
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 3));
  Shape positions = wrapAxes(axes, rank);
  for (size_t index : llvm::seq(axes.size())) {
    if (positions[index] < 0 || positions[index] >= rank || !node.getInput(1))
      return makeError("'axes' does not go with the input and 'pads'");
    positions.push_back(positions[index] + rank);
  }
  Composer c(node);
  return c.finish(
      c.scatter(c.ints(Shape(2 * rank, 0)), positions, node.getInput(1)));
}

static Expected<Value> importPad(NodeReader &node) {
  StringRef modeName = node.getString("mode", "constant");
  std::optional<PadMode> mode = symbolizePadMode(modeName);
  if (!mode)
    return makeError("mode '{0}' is not supported", modeName);
  double value = node.getFloat("value", 0);
  if (node.hasElements(2)) {
    QO_ASSIGN(Tensor fill, node.getConstantInput(2, "constant_value"));
    value = fill.getNumElements() == 0 ? 0 : fill.toVector<double>().front();
  }
  QO_ASSIGN(Value pads,
            node.getInput(3) ? spreadPads(node) : readBounds(node, "pads", 1));
  return node.create<PadOp>({node.getInput(0), pads},
                            {node.makeEnum("mode", *mode),
                             {"value", node.builder.getF64FloatAttr(value)}});
}

void onnx::addShapeImporters(ImporterTable &table) {
  auto alongAxis = [](StringRef opName, int64_t defaultAxis) {
    return [=](NodeReader &node) {
      return node.create(opName, node.getInputs(),
                         node.makeInt("axis", node.getAxis(defaultAxis)));
    };
  };
  table["Concat"] = {1, kVariadic, alongAxis(ConcatOp::getOperationName(), 0)};
  table["Constant"] = {0, 0, importConstant};
  table["ConstantOfShape"] = {1, 1, importConstantOfShape};
  table["DepthToSpace"] = {1, 1, importDepthToSpace};
  table["Flatten"] = {1, 1, alongAxis(FlattenOp::getOperationName(), 1)};
  table["Gather"] = {2, 2, alongAxis(GatherOp::getOperationName(), 0)};
  table["Pad"] = {1, 4, importPad};
  table["Reshape"] = {2, 2, importReshape};
  table["Shape"] = {1, 1, importShape};
  table["Size"] = {1, 1, importSize};
  table["Slice"] = {1, 5, importSlice};
  table["SpaceToDepth"] = {1, 1, importSpaceToDepth};
  table["Split"] = {1, 2, importSplit};
  table["Squeeze"] = {1, 2, importSqueeze};
  table["Transpose"] = {1, 1, importTranspose};
  table["Unsqueeze"] = {1, 2, importUnsqueeze};
}
