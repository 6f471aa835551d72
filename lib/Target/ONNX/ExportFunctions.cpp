//===- ExportFunctions.cpp - Norms and activations, at any opset ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The spelled-out forms are those of PyTorch's exporter, which runtimes fuse.

#include "ExportOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include <numbers>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using namespace quantopt::net;

namespace {

struct FunctionWriter : OpWriter {
  ElementType type;

  /// Adds the node that takes the op's name.
  NodeWriter addMain(StringRef opType, ArrayRef<std::string> operands) {
    return writer.addNode(opType, name, operands);
  }
  NodeWriter addHelper(StringRef opType, ArrayRef<std::string> operands) {
    return writer.addNode(opType, name + "." + opType.lower(), operands);
  }
  std::string apply(StringRef opType, ArrayRef<std::string> operands) {
    return addHelper(opType, operands).getOutput();
  }
  std::string scalar(double value) {
    return writer.addInitializer(name + ".constant", makeScalar(value, type));
  }

  NodeWriter write(SiluOp) {
    return addMain("Mul", {inputs[0], apply("Sigmoid", inputs)});
  }

  NodeWriter write(HardSwishOp) {
    if (writer.preferOpset(14))
      return add("HardSwish");
    return addMain("Mul", {inputs[0], addHelper("HardSigmoid", inputs)
                                          .setFloat("alpha", 1.0F / 6)
                                          .setFloat("beta", 0.5)
                                          .getOutput()});
  }

  NodeWriter write(MishOp) {
    if (writer.preferOpset(18))
      return add("Mish");
    return addMain("Mul",
                   {inputs[0], apply("Tanh", apply("Softplus", inputs))});
  }

  NodeWriter write(GeluOp op) {
    using namespace std::numbers;
    if (writer.preferOpset(20))
      return add("Gelu").setString("approximate",
                                   op.getApproximate() ? "tanh" : "none");
    const std::string &x = inputs[0];
    if (!op.getApproximate()) {
      std::string gate = apply(
          "Add", {apply("Erf", apply("Div", {x, scalar(sqrt2)})), scalar(1)});
      return addMain("Mul", {apply("Mul", {x, gate}), scalar(0.5)});
    }
    std::string half = apply("Mul", {x, scalar(0.5)});
    std::string cubic = apply(
        "Add",
        {x, apply("Mul", {apply("Pow", {x, scalar(3)}), scalar(0.044715)})});
    return addMain(
        "Mul",
        {half,
         apply("Add", {apply("Tanh",
                             apply("Mul", {cubic, scalar(sqrt2 * inv_sqrtpi)})),
                       scalar(1)})});
  }

  NodeWriter spellOut(LayerNormOp op) {
    ElementType own =
        std::exchange(type, isHalf(type) ? ElementType::F32 : type);
    auto mean = [&](const std::string &x) {
      return addHelper("ReduceMean", x).setInts("axes", Shape{-1}).getOutput();
    };
    std::string x = own == type
                        ? inputs[0]
                        : writer.addCast(name + ".cast", inputs[0], type);
    if (!op.getRms())
      x = apply("Sub", {x, mean(x)});
    std::string deviation = apply(
        "Sqrt", apply("Add", {mean(apply("Pow", {x, scalar(2)})),
                              scalar(op.getEpsilon().convertToDouble())}));
    NodeWriter last = addMain("Div", {x, deviation});
    std::string result =
        own == type ? last.getOutput()
                    : writer.addCast(name + ".cast", last.getOutput(), own);
    if (inputs.size() == 1)
      return own == type ? last : addHelper("Identity", result);
    NodeWriter scaled = addHelper("Mul", {result, inputs[1]});
    return inputs.size() == 2
               ? scaled
               : addHelper("Add", {scaled.getOutput(), inputs[2]});
  }

  /// The importer turns instance and group norms into layer norms of rank 3.
  /// This writes such a norm as one node, which old opsets can express.
  std::optional<NodeWriter> writeInstanceNorm(LayerNormOp op) {
    ShapeRef shape = op.getType().getShape();
    if (op.getRms() || inputs.size() > 1 || shape.size() != 3 ||
        isDynamic(shape[1]))
      return std::nullopt;
    auto fill = [&](double value) {
      return writer.addInitializer(
          name + ".constant",
          Tensor::vectorOf<double>(std::vector<double>(shape[1], value))
              .convertTo(type));
    };
    return addMain("InstanceNormalization", {inputs[0], fill(1), fill(0)})
        .setFloat("epsilon", op.getEpsilon().convertToFloat());
  }

  NodeWriter write(LayerNormOp op) {
    if (!writer.preferOpset(op.getRms() ? 23 : 17)) {
      std::optional<NodeWriter> whole = writeInstanceNorm(op);
      return whole ? *whole : spellOut(op);
    }
    SmallVector<std::string> operands(inputs);
    if (operands.size() == 1) {
      // ONNX Runtime needs the full length, which may be dynamic.
      std::string length =
          addHelper("Shape", inputs).setInt("start", -1).getOutput();
      operands.push_back(apply("Expand", {scalar(1), length}));
    }
    bool addsOffset = op.getRms() && operands.size() == 3;
    NodeWriter node =
        addMain(op.getRms() ? "RMSNormalization" : "LayerNormalization",
                ArrayRef(operands).drop_back(addsOffset))
            .setFloat("epsilon", op.getEpsilon().convertToFloat());
    return addsOffset ? addHelper("Add", {node.getOutput(), operands[2]})
                      : node;
  }
};

} // namespace

Names onnx::writeFunction(const OpWriter &start, Operation *op) {
  return llvm::TypeSwitch<Operation *, Names>(op)
      .Case<GeluOp, HardSwishOp, LayerNormOp, MishOp, SiluOp>([&](auto typed) {
        return FunctionWriter{start, getRealType(typed)}
            .write(typed)
            .getOutputs();
      })
      .Default(Names());
}
