//===- ImportSpatial.cpp - Pools, reductions and resizing -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NodeReader.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

Expected<Attributes> onnx::readWindow(NodeReader &node) {
  Shape strides = node.getInts("strides");
  Shape dilations = node.getInts("dilations");
  Shape pads = node.getInts("pads");
  Attributes attributes;
  node.addUnlessAll(attributes, "strides", strides, 1);
  node.addUnlessAll(attributes, "dilations", dilations, 1);

  StringRef autoPad = node.getString("auto_pad", "NOTSET");
  if (autoPad == "NOTSET") {
    node.addUnlessAll(attributes, "pads", pads, 0);
  } else if (auto mode = symbolizeAutoPad(autoPad.lower())) {
    attributes.push_back(node.makeEnum("auto_pad", *mode));
  } else if (autoPad != "VALID") {
    return makeError("'auto_pad' cannot be '{0}'", autoPad);
  }
  return attributes;
}

static Expected<Value> importPool(NodeReader &node) {
  Shape kernel = node.getInts("kernel_shape");
  QO_ASSIGN(Attributes attributes, readWindow(node));
  attributes.push_back(node.makeInts("kernel", kernel));
  if (node.getInt("ceil_mode", 0))
    attributes.push_back(node.makeUnit("ceil_mode"));
  if (node.getOpType() == "MaxPool") {
    // It orders the indices, which are refused if anything reads them.
    node.ignore("storage_order");
    return node.create("net.max_pool", node.getInputs(), attributes);
  }
  if (node.getInt("count_include_pad", 0))
    attributes.push_back(node.makeUnit("count_padding"));
  return node.create("net.avg_pool", node.getInputs(), attributes);
}

static Expected<Value> createReduce(NodeReader &node, ReduceKind kind,
                                    ShapeRef axes, bool keepDims) {
  Attributes attributes{node.makeEnum("kind", kind),
                        node.makeInts("axes", axes)};
  if (keepDims)
    attributes.push_back(node.makeUnit("keep_dims"));
  return node.create("net.reduce", node.getInput(0), attributes);
}

static Expected<Value> importReduce(NodeReader &node, ReduceKind kind) {
  int64_t rank = getRank(node.getInput(0));
  bool keepDims = node.getInt("keepdims", 1) != 0;
  bool emptyMeansNone = node.getInt("noop_with_empty_axes", 0) != 0;
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 1));
  if (axes.empty() && (emptyMeansNone || rank == 0))
    return node.getInput(0);
  if (axes.empty())
    llvm::append_range(axes, llvm::seq(rank));
  return createReduce(node, kind, wrapAxes(axes, rank), keepDims);
}

static Expected<Value> importGlobalMaxPool(NodeReader &node) {
  int64_t rank = getRank(node.getInput(0));
  if (rank < 3)
    return makeError("the input needs a spatial axis");
  return createReduce(node, ReduceKind::Max,
                      llvm::to_vector(llvm::seq<int64_t>(2, rank)), true);
}

static Expected<Value> importSoftmax(NodeReader &node) {
  Value input = node.getInput(0);
  int64_t rank = getRank(input);
  bool flattens = node.getOpset() < 13;
  int64_t axis = wrapAxis(node.getInt("axis", flattens ? 1 : -1), rank);
  auto createSoftmax = [&](Value value, int64_t along) {
    Attributes attributes{node.makeInt("axis", along)};
    if (node.getOpType() == "LogSoftmax")
      attributes.push_back(node.makeUnit("log"));
    return node.create("net.softmax", value, attributes);
  };
  if (!flattens || axis < 0 || axis >= rank ||
      getNumElements(getTensorType(input).getShape().drop_front(axis + 1)) == 1)
    return createSoftmax(input, axis);

  // Before opset 13, softmax runs over all axes from `axis` on.
  QO_ASSIGN(Value rows, node.createHelper("net.flatten", input,
                                          node.makeInt("axis", axis)));
  QO_ASSIGN(rows, createSoftmax(rows, 1));
  return node.reshapeLike(rows, input);
}

static bool isPresent(Value input) {
  return input && getNumElements(getTensorType(input).getShape()) != 0;
}

/// Extends a target that covers only `axes` to all axes.
static Expected<Value> spreadTarget(NodeReader &node, Value target,
                                    ShapeRef axes) {
  ShapeRef input = getTensorType(node.getInput(0)).getShape();
  Tensor given = getConstant(target);
  if (!given || given.getNumElements() != std::ssize(axes))
    return makeError("'axes' needs constant scales or sizes of its own length");
  std::vector<double> all(input.size(), 1);
  if (!isF32Tensor(target))
    all.assign(input.begin(), input.end());
  for (auto [axis, value] :
       llvm::zip(wrapAxes(axes, std::ssize(input)), given.toVector<double>())) {
    if (axis < 0 || axis >= std::ssize(input))
      return makeError("axis {0} is out of range", axis);
    all[axis] = value;
  }
  if (*llvm::min_element(all) < 0)
    return makeError("'axes' and sizes need the other extents to be static");
  return node.createConstant(
      Tensor::vectorOf<double>(all).convertTo(given.getElementType()));
}

template <typename Enum>
static Expected<NamedAttribute> readEnum(NodeReader &node, StringRef onnxName,
                                         StringRef fallback, StringRef key) {
  StringRef text = node.getString(onnxName, fallback);
  // The earliest exporters wrote this.
  if (text == "bilinear")
    text = "linear";
  if (std::optional<Enum> value = symbolizeEnum<Enum>(text))
    return node.makeEnum(key, *value);
  return makeError("{0} '{1}' is not supported", onnxName, text);
}

/// Upsample, and Resize at opset 10.
static Expected<Value> importOldResize(NodeReader &node) {
  Value scales = node.getInput(1);
  if (const AttributeProto *given = node.find("scales"))
    scales = node.createConstant(Tensor::vectorOf<float>(
        {given->floats().data(), size_t(given->floats_size())}));
  if (!scales)
    return makeError("has no scales");
  bool shrinks = false;
  if (Tensor values = getConstant(scales)) {
    std::vector<float> factors = values.toVector<float>();
    shrinks = llvm::any_of(factors, [](float f) { return f < 1; });
    if (shrinks && llvm::any_of(factors, [](float f) { return f > 1; }) &&
        node.getString("mode", "nearest") == "nearest")
      return makeError("shrinks and enlarges at once; export at opset 11");
  }
  QO_ASSIGN(NamedAttribute mode,
            readEnum<ResizeMode>(node, "mode", "nearest", "mode"));
  return node.create("net.resize", {node.getInput(0), scales},
                     {mode,
                      node.makeEnum("coordinates", Coordinates::Asymmetric),
                      node.makeEnum("rounding", shrinks ? NearestMode::Ceil
                                                        : NearestMode::Floor)});
}

static Expected<Value> importResize(NodeReader &node) {
  if (node.getOpset() < 11)
    return importOldResize(node);
  if (node.getInt("antialias", 0) != 0)
    return makeError("'antialias' is not supported");
  if (node.getString("keep_aspect_ratio_policy", "stretch") != "stretch")
    return makeError("'keep_aspect_ratio_policy' must be 'stretch'");
  // This and the region apply only to tf_crop_and_resize, which is refused.
  node.ignore("extrapolation_value");

  Value target = node.getInput(isPresent(node.getInput(3)) ? 3 : 2);
  if (!isPresent(target))
    return makeError("has neither scales nor sizes");
  if (Shape axes = node.getInts("axes"); !axes.empty()) {
    QO_ASSIGN(target, spreadTarget(node, target, axes));
  }
  QO_ASSIGN(NamedAttribute mode,
            readEnum<ResizeMode>(node, "mode", "nearest", "mode"));
  QO_ASSIGN(NamedAttribute coordinates,
            readEnum<Coordinates>(node, "coordinate_transformation_mode",
                                  "half_pixel", "coordinates"));
  QO_ASSIGN(NamedAttribute rounding,
            readEnum<NearestMode>(node, "nearest_mode", "round_prefer_floor",
                                  "rounding"));
  Attributes attributes{mode, coordinates, rounding,
                        node.makeFloat("cubic_coefficient",
                                       node.getFloat("cubic_coeff_a", -0.75F))};
  if (node.getInt("exclude_outside", 0))
    attributes.push_back(node.makeUnit("exclude_outside"));
  return node.create("net.resize", {node.getInput(0), target}, attributes);
}

void onnx::addSpatialImporters(ImporterTable &table) {
  for (auto [name, kind] : {std::pair("ReduceMax", ReduceKind::Max),
                            {"ReduceMean", ReduceKind::Mean},
                            {"ReduceMin", ReduceKind::Min},
                            {"ReduceProd", ReduceKind::Prod},
                            {"ReduceSum", ReduceKind::Sum}})
    table[name] = {1, 2, [kind = kind](NodeReader &node) {
                     return importReduce(node, kind);
                   }};
  table["AveragePool"] = {1, 1, importPool};
  table["GlobalMaxPool"] = {1, 1, importGlobalMaxPool};
  table["LogSoftmax"] = {1, 1, importSoftmax};
  table["MaxPool"] = {1, 1, importPool};
  table["Resize"] = {1, 4, importResize};
  table["Softmax"] = {1, 1, importSoftmax};
  table["Upsample"] = {1, 2, importOldResize};
}
