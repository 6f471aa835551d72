//===- ImportElementwise.cpp - Arithmetic and activations -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "SimpleOps.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static ElementType getElementType(Value value) {
  return net::getStorageType(value.getType());
}

static Expected<Value> importSimple(NodeReader &node, StringRef opName) {
  Attributes attributes;
  for (StringAttr name :
       OperationName(opName, node.builder.getContext()).getAttributeNames())
    if (llvm::is_contained({"alpha", "beta"}, name.getValue()))
      if (std::optional<float> given = node.findFloat(name))
        attributes.push_back(node.makeFloat(name, *given));
  return node.create(opName, node.getInputs(), attributes);
}

/// Folds any number of inputs with a binary op.
static Expected<Value> importChain(NodeReader &node, StringRef opName) {
  ArrayRef<Value> inputs = node.getInputs();
  Value result = inputs.front();
  for (size_t i = 1; i < inputs.size(); ++i) {
    QO_ASSIGN(result, i + 1 == inputs.size()
                          ? node.create(opName, {result, inputs[i]})
                          : node.createHelper(opName, {result, inputs[i]}));
  }
  return result;
}

static Expected<Value> importMean(NodeReader &node) {
  QO_ASSIGN(Value sum, importChain(node, net::AddOp::getOperationName()));
  auto count = static_cast<double>(node.getInputs().size());
  return node.createHelper<net::DivOp>({sum, node.createScalar(count, sum)});
}

static Expected<Value> importPow(NodeReader &node) {
  Composer c(node);
  ElementType result = getElementType(node.getInput(0));
  ElementType common =
      !isFloat(result) && isFloat(getElementType(node.getInput(1)))
          ? ElementType::F64
          : result;
  return c.finish(
      c.cast(c.mainOp<net::PowOp>({c.cast(node.getInput(0), common),
                                   c.cast(node.getInput(1), common)}),
             result));
}

static Expected<Value> importSelu(NodeReader &node) {
  Composer c(node);
  Value elu = c.op<net::EluOp>(
      node.getInput(0),
      node.makeFloat("alpha", node.getFloat("alpha", 1.67326319F)));
  return c.finish(
      c.withScalar<net::MulOp>(elu, node.getFloat("gamma", 1.05070102F)));
}

static Expected<Value> importCelu(NodeReader &node) {
  Composer c(node);
  float alpha = node.getFloat("alpha", 1);
  if (alpha <= 0)
    return makeError("'alpha' must be positive");
  return c.finish(c.withScalar<net::MulOp>(
      c.op<net::EluOp>(c.withScalar<net::DivOp>(node.getInput(0), alpha)),
      alpha));
}

Expected<Value> onnx::createSwish(NodeReader &node, float alpha) {
  Composer c(node);
  Value x = node.getInput(0);
  return c.finish(
      alpha == 1
          ? c.op<net::SiluOp>(x)
          : c.op<net::MulOp>(
                {x, c.op<net::SigmoidOp>(c.withScalar<net::MulOp>(x, alpha))}));
}

/// `min` and `max` are null where there is no bound.
static Expected<Value> createClip(NodeReader &node, Value min, Value max) {
  Value input = node.getInput(0);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::optional<double> low = min ? net::getSplat(min) : -kInfinity;
  std::optional<double> high = max ? net::getSplat(max) : kInfinity;
  if (isFloat(getElementType(input)) &&
      getElementType(input) != ElementType::F64 && low && high &&
      *low <= *high) {
    Clamp bounds{static_cast<float>(*low), static_cast<float>(*high)};
    return node.create<net::ClampOp>(
        input, {{"bounds", net::toAttr(input.getContext(), bounds)}});
  }
  if (min) {
    QO_ASSIGN(input, max ? node.createHelper<net::MaxOp>({input, min})
                         : node.create<net::MaxOp>({input, min}));
  }
  return max ? node.create<net::MinOp>({input, max}) : input;
}

static Expected<Value> importClip(NodeReader &node) {
  auto getBound = [&](StringRef attribute, size_t index) {
    std::optional<float> given = node.findFloat(attribute);
    return given ? node.createScalar(*given, node.getInput(0))
                 : node.getInput(index);
  };
  Value min = getBound("min", 1);
  return createClip(node, min, getBound("max", 2));
}

static Expected<Value> importRelu(NodeReader &node) {
  return createClip(node, node.createScalar(0, node.getInput(0)), {});
}

static Expected<Value> importRange(NodeReader &node) {
  // We always count in f64.
  node.ignore("stash_type");
  return node.create<net::RangeOp>(node.getInputs());
}

static Expected<Value> importGelu(NodeReader &node) {
  Attributes attributes;
  node.addFlag(attributes, "approximate",
               node.getChoice("approximate", {"none", "tanh"}) == "tanh");
  return node.create<net::GeluOp>(node.getInputs(), attributes);
}

static Expected<Value> importCast(NodeReader &node) {
  // These attributes apply only to 8-bit floats.
  node.ignore("saturate");
  node.ignore("round_mode");
  QO_ASSIGN(ElementType type, node.getInput(1)
                                  ? getElementType(node.getInput(1))
                                  : fromDataType(node.getInt("to", 0)));
  return node.create<net::CastOp>(
      node.getInput(0), {}, net::getPlainType(node.builder.getContext(), type));
}

static Expected<Value> importDropout(NodeReader &node) {
  node.ignore("ratio");
  node.ignore("seed");
  auto isZero = [&](size_t index, StringRef what) -> Expected<bool> {
    QO_ASSIGN(Tensor value, node.getConstantInput(index, what));
    return value.toVector<double>() == std::vector<double>{0};
  };
  QO_ASSIGN(bool keepsAll,
            node.getInput(2) ? isZero(2, "training_mode") : true);
  if (!keepsAll && node.getInput(1)) {
    QO_ASSIGN(keepsAll, isZero(1, "ratio"));
  }
  if (!keepsAll)
    return unsupported(
        "it is in training mode; export the model for inference");
  Composer c(node);
  Value x = node.getInput(0);
  if (node.getNumOutputs() > 1) {
    Value one = node.getOpset() < 10
                    ? node.createScalar(1, x)
                    : node.createConstant(Tensor::copyOf<bool>({}, true));
    node.moreOutputs = {
        c.op<net::ExpandOp>({one, c.extents(x, 0, getRank(x))})};
  }
  return c.finish(x);
}

void onnx::addElementwiseImporters(ImporterTable &table) {
  for (const SimpleOp &op : kSimpleOps)
    table[op.onnxName] = {op.numInputs, op.numInputs, [&op](NodeReader &node) {
                            return importSimple(node, op.netName);
                          }};
  for (auto [onnxName, netName] :
       {std::pair("Sum", net::AddOp::getOperationName()),
        {"Min", net::MinOp::getOperationName()},
        {"Max", net::MaxOp::getOperationName()}})
    table[onnxName] = {1, kVariadic, [netName = netName](NodeReader &node) {
                         return importChain(node, netName);
                       }};
  table["Cast"] = {1, 1, importCast};
  table["CastLike"] = {2, 2, importCast};
  table["Celu"] = {1, 1, importCelu};
  table["Clip"] = {1, 3, importClip};
  table["Dropout"] = {1, 3, importDropout};
  table["Gelu"] = {1, 1, importGelu};
  table["Identity"] = {1, 1, [](NodeReader &node) { return node.getInput(0); }};
  table["Mean"] = {1, kVariadic, importMean};
  table["Pow"] = {2, 2, importPow};
  table["Range"] = {3, 3, importRange};
  table["Relu"] = {1, 1, importRelu};
  table["Mod"] = {2, 2, [](NodeReader &node) {
                    return node.create(node.getInt("fmod", 0)
                                           ? net::RemOp::getOperationName()
                                           : net::ModOp::getOperationName(),
                                       node.getInputs());
                  }};
  table["Selu"] = {1, 1, importSelu};
  table["Swish"] = {1, 1, [](NodeReader &node) {
                      return createSwish(node, node.getFloat("alpha", 1));
                    }};
}
