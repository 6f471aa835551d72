//===- ImportSpatial.cpp - Pools, softmax and resizing --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

Expected<Attributes> onnx::readWindow(NodeReader &node) {
  if (getRank(node.getInput(0)) > 5)
    return unsupported("it has more than three spatial axes");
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
  node.addFlag(attributes, "ceil_mode", node.getInt("ceil_mode", 0));
  if (node.getOpType() == "MaxPool") {
    // This attribute affects only the indices. If anything reads them, the node
    // is passed through.
    node.ignore("storage_order");
    return node.create<MaxPoolOp>(node.getInputs(), attributes);
  }
  node.addFlag(attributes, "count_padding",
               node.getInt("count_include_pad", 0));
  return node.create<AvgPoolOp>(node.getInputs(), attributes);
}

static Expected<Value> importSoftmax(NodeReader &node) {
  Value input = node.getInput(0);
  int64_t rank = getRank(input);
  bool flattens = node.getOpset() < 13;
  int64_t axis = node.getAxis(flattens ? 1 : -1);
  auto createSoftmax = [&](Value value, int64_t along) {
    Attributes attributes{node.makeInt("axis", along)};
    node.addFlag(attributes, "log", node.getOpType() == "LogSoftmax");
    return node.create<SoftmaxOp>(value, attributes);
  };
  if (!flattens || axis < 0 || axis >= rank ||
      getNumElements(getTensorType(input).getShape().drop_front(axis + 1)) == 1)
    return createSoftmax(input, axis);

  // Before opset 13, softmax runs over all axes from `axis` on.
  Composer c(node);
  QO_ASSIGN(
      Value rows,
      createSoftmax(c.op<FlattenOp>(input, node.makeInt("axis", axis)), 1));
  return c.finish(c.reshapeLike(rows, input));
}

/// Extends a target that covers only `axes` to all axes.
static Expected<Value> spreadTarget(NodeReader &node, Value target,
                                    ShapeRef axes) {
  Composer c(node);
  int64_t rank = getRank(node.getInput(0));
  Value all = isF32Tensor(target) ? node.createConstant(Tensor::vectorOf<float>(
                                        std::vector<float>(rank, 1)))
                                  : c.extents(node.getInput(0), 0, rank);
  return c.finish(c.scatter(all, wrapAxes(axes, rank), target));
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

/// Imports an Upsample, or a Resize of opset 10.
static Expected<Value> importOldResize(NodeReader &node) {
  Value scales = node.getInput(1);
  if (std::optional<ArrayRef<float>> given = node.findFloats("scales"))
    scales = node.createConstant(Tensor::vectorOf(*given));
  if (!scales)
    return makeError("has no scales");
  QO_ASSIGN(NamedAttribute mode,
            readEnum<ResizeMode>(node, "mode", "nearest", "mode"));
  auto resize = [&](Value x, Value by, NearestMode rounding) {
    return node.create<ResizeOp>(
        {x, by}, {mode, node.makeEnum("coordinates", Coordinates::Asymmetric),
                  node.makeEnum("rounding", rounding)});
  };
  // These ops round up on the axes that shrink, and down on those that grow.
  std::vector<float> smaller, larger;
  if (Tensor values = getConstant(scales))
    for (float factor : values.toVector<float>()) {
      smaller.push_back(std::min(factor, 1.0F));
      larger.push_back(std::max(factor, 1.0F));
    }
  auto isOne = [](float factor) { return factor == 1; };
  if (llvm::all_of(smaller, isOne))
    return resize(node.getInput(0), scales, NearestMode::Floor);
  if (llvm::all_of(larger, isOne) ||
      node.getString("mode", "nearest") != "nearest")
    return resize(node.getInput(0), scales, NearestMode::Ceil);
  QO_ASSIGN(Value shrunk,
            resize(node.getInput(0),
                   node.createConstant(Tensor::vectorOf<float>(smaller)),
                   NearestMode::Ceil));
  return resize(shrunk, node.createConstant(Tensor::vectorOf<float>(larger)),
                NearestMode::Floor);
}

static Expected<Value> importResize(NodeReader &node) {
  if (node.getOpset() < 11)
    return importOldResize(node);
  if (node.getString("coordinate_transformation_mode", "") ==
      "tf_crop_and_resize")
    return node.importAs(asComposite({1, 4, importCropAndResize}));

  if (node.getString("keep_aspect_ratio_policy", "stretch") != "stretch")
    return unsupported("'keep_aspect_ratio_policy' must be 'stretch'");
  // This attribute and the input `roi` apply only to tf_crop_and_resize.
  node.ignore("extrapolation_value");

  Value target = node.getInput(node.hasElements(3) ? 3 : 2);
  if (!node.hasElements(2) && !node.hasElements(3))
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
  // Opset 13 dropped tf_half_pixel_for_nn. Its usual forms equal half_pixel
  // with another rounding.
  if (node.getString("coordinate_transformation_mode", "") ==
          "tf_half_pixel_for_nn" &&
      node.getString("mode", "nearest") == "nearest" &&
      llvm::is_contained(
          {"floor", "round_prefer_floor"},
          node.getString("nearest_mode", "round_prefer_floor"))) {
    coordinates = node.makeEnum("coordinates", Coordinates::HalfPixel);
    rounding =
        node.makeEnum("rounding", node.getString("nearest_mode", "") == "floor"
                                      ? NearestMode::RoundPreferCeil
                                      : NearestMode::Ceil);
  }
  Attributes attributes{mode, coordinates, rounding,
                        node.makeFloat("cubic_coefficient",
                                       node.getFloat("cubic_coeff_a", -0.75F))};
  for (StringRef flag : {"exclude_outside", "antialias"})
    node.addFlag(attributes, flag, node.getInt(flag, 0));
  return node.create<ResizeOp>({node.getInput(0), target}, attributes);
}

void onnx::addSpatialImporters(ImporterTable &table) {
  table["AveragePool"] = table["MaxPool"] = {1, 1, importPool};
  table["LogSoftmax"] = table["Softmax"] = {1, 1, importSoftmax};
  table["Resize"] = {1, 4, importResize};
  table["Upsample"] = {1, 2, importOldResize};
}
