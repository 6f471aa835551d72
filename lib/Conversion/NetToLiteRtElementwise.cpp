//===- NetToLiteRtElementwise.cpp - Elementwise ops and norms for LiteRT --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtBuilder.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

static StringRef findSame(ArrayRef<SameOp> ops, Operation *op) {
  const auto *found =
      std::ranges::find(ops, op->getName().getStringRef(), &SameOp::net);
  return found == ops.end() ? "" : found->litert;
}

static unsigned getBits(Type type) {
  return isQuantized(type) ? getQuantParams(type).type.bits : 0;
}

/// Whether the quantized operands all have the width of the result, as every
/// kernel wants.
static bool hasOneWidth(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), [&](Type type) {
    return !isQuantized(type) ||
           getBits(type) == getBits(op->getResult(0).getType());
  });
}

namespace {

class Elementwise {
public:
  explicit Elementwise(NodeWriter &node)
      : node(node), file(node.file), op(node.op) {}

  std::optional<Placed> write() {
    return llvm::TypeSwitch<Operation *, std::optional<Placed>>(op)
        .Case<BarrierOp, CastOp, DequantizeOp, QuantizeOp, RequantizeOp,
              RoundDynamicOp>([&](auto) { return node.read(0U); })
        .Case<BatchNormOp, ClampOp, CompareOp, EluOp, GeluOp, HardSigmoidOp,
              LayerNormOp, LeakyReluOp, ReduceOp, SelectOp, SoftmaxOp>(
            [&](auto typed) { return write(typed); })
        .Case([&](BinaryOpInterface) { return writeBinary(); })
        .Case([&](UnaryOpInterface) { return writeUnary(); })
        .Default(std::nullopt);
  }

private:
  /// Applies LOGISTIC, SOFTMAX or TANH. Their integer kernels have a fixed
  /// result scale, which covers [0, 1) or [-1, 1).
  Placed applyBounded(StringRef name, const Placed &input,
                      LiteRtBuilder::Options options = {}) {
    unsigned bits = getBits(file.getElementType(input));
    if (bits == 0)
      return file.elementwise(name, input, {}, options);
    bool isShifted = bits == 8 && name != "TANH";
    QuantParams params{{bits},
                       {std::ldexp(1.0F, static_cast<int>(isShifted ? 0 : 1) -
                                             static_cast<int>(bits))},
                       {isShifted ? INT8_MIN : 0}};
    return file.elementwise(
        name, input, cantFail(getQuantizedType(op->getContext(), params, {})),
        options);
  }

  /// Computes `max(x, 0) + log(1 + exp(-|x|))`, which cannot overflow.
  Placed softplus(const Placed &x) {
    Placed tail = file.elementwise(
        "EXP", file.elementwise("NEG", file.elementwise("ABS", x)));
    return file.elementwise(
        "ADD", {file.clamp(x, {.min = 0}),
                file.elementwise("LOG", file.elementwise("ADD", tail, 1))});
  }

  Placed invert(const Placed &x) {
    return file.elementwise("DIV", {file.scalarLike(1, x), x});
  }

  /// This is formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
  Placed erf(const Placed &x) {
    Placed t = invert(file.elementwise(
        "ADD", file.elementwise("MUL", file.elementwise("ABS", x), 0.3275911),
        1));
    Placed sum = file.elementwise("MUL", t, 1.061405429);
    for (double coefficient :
         {-1.453152027, 1.421413741, -0.284496736, 0.254829592})
      sum = file.elementwise("MUL",
                             {file.elementwise("ADD", sum, coefficient), t});
    Placed decay = file.elementwise(
        "EXP", file.elementwise("NEG", file.elementwise("MUL", {x, x})));
    Placed magnitude = file.elementwise(
        "SUB", {file.scalarLike(1, x), file.elementwise("MUL", {sum, decay})});
    if (!file.isForMicro)
      return file.elementwise("MUL", {file.elementwise("SIGN", x), magnitude});
    // TFLite Micro has no SIGN. Wherever this ramp differs from it, the
    // function is smaller than the formula's error.
    Placed sign = file.clamp(file.elementwise("MUL", x, 1e7), {-1, 1});
    return file.elementwise("MUL", {sign, magnitude});
  }

  /// Computes `tanh(sqrt(2 / pi) * x * (1 + 0.044715 * x * x))`.
  Placed approximateGeluGate(const Placed &x) {
    double slope = std::sqrt(2 * llvm::numbers::inv_pi);
    Placed factor = file.elementwise(
        "ADD",
        file.elementwise("MUL", file.elementwise("MUL", {x, x}),
                         0.044715 * slope),
        slope);
    return file.elementwise("TANH", file.elementwise("MUL", {x, factor}));
  }

  /// XNNPACK lacks most functions on integers, but makes one table of a float
  /// function between two casts.
  std::optional<Placed> writeUnary() {
    // TFLite Micro's functions go wrong on a tensor that is all but zero.
    constexpr float kLeastScale = 1e-7F;
    node.useIntegersIf(node.isOnIntegers() && hasOneWidth(op) &&
                       NodeWriter::getScale(op->getOperand(0)) > kLeastScale &&
                       (isa<SigmoidOp, SiluOp, TanhOp>(op) ||
                        (isa<HardSwishOp>(op) && file.isForMicro &&
                         getBits(node.element) == 8)));
    Placed x = node.read(0U);
    if (StringRef name = findSame(kUnaryOps, op); !name.empty())
      return isa<SigmoidOp, TanhOp>(op)
                 ? applyBounded(name, x)
                 : file.elementwise(name, x, node.element);
    auto withExp = [&](StringRef name) {
      Placed rising = file.elementwise("EXP", x);
      return file.elementwise(
          "MUL", file.elementwise(name, {rising, invert(rising)}), 0.5);
    };
    return llvm::TypeSwitch<Operation *, std::optional<Placed>>(op)
        .Case([&](SiluOp) {
          return file.elementwise("MUL", {x, applyBounded("LOGISTIC", x)},
                                  node.element);
        })
        .Case([&](SoftplusOp) { return softplus(x); })
        .Case([&](MishOp) {
          return file.elementwise("MUL",
                                  {x, file.elementwise("TANH", softplus(x))});
        })
        .Case([&](SoftsignOp) {
          return file.elementwise(
              "DIV",
              {x, file.elementwise("ADD", file.elementwise("ABS", x), 1)});
        })
        .Case([&](ReciprocalOp) { return invert(x); })
        .Case([&](ErfOp) { return erf(x); })
        .Case([&](Expm1Op) {
          return file.elementwise("SUB", file.elementwise("EXP", x), 1);
        })
        .Case([&](Log1pOp) {
          return file.elementwise("LOG", file.elementwise("ADD", x, 1));
        })
        .Case([&](SinhOp) { return withExp("SUB"); })
        .Case([&](CoshOp) { return withExp("ADD"); })
        .Case([&](TanOp) {
          return file.elementwise(
              "DIV", {file.elementwise("SIN", x), file.elementwise("COS", x)});
        })
        .Case([&](AtanOp) {
          return file.elementwise(
              "ATAN2",
              {x, file.elementwise("ADD", file.elementwise("MUL", x, 0), 1)});
        })
        .Default(std::nullopt);
  }

  Placed write(ClampOp clamp) {
    return file.clamp(node.readAsResult(0), toClamp(clamp.getBoundsAttr()));
  }

  Placed write(GeluOp gelu) {
    node.useIntegersIf(false);
    Placed x = node.read(0U);
    if (!file.isForMicro)
      return file.elementwise(
          "GELU", x, {}, file.makeInt("approximate", gelu.getApproximate()));
    Placed gate = gelu.getApproximate()
                      ? approximateGeluGate(x)
                      : erf(file.elementwise("MUL", x, std::sqrt(0.5)));
    return file.elementwise("MUL", {file.elementwise("MUL", x, 0.5),
                                    file.elementwise("ADD", gate, 1)});
  }

  Placed write(EluOp elu) {
    node.useIntegersIf(false);
    Placed x = node.read(0U);
    double alpha = elu.getAlpha().convertToDouble();
    if (alpha == 1)
      return file.elementwise("ELU", x);
    return file.elementwise(
        "ADD", {file.clamp(x, {.min = 0}),
                file.elementwise(
                    "MUL", file.elementwise("ELU", file.clamp(x, {.max = 0})),
                    alpha)});
  }

  Placed write(LeakyReluOp relu) {
    node.useIntegersIf(hasOneWidth(op));
    return file.elementwise("LEAKY_RELU", node.read(0U), node.element,
                            NamedAttribute("alpha", relu.getAlphaAttr()));
  }

  /// Returns a quantized scalar that is exactly `number`.
  Placed makeExact(float number, unsigned bits) {
    QuantType type{bits};
    auto steps = static_cast<float>(type.getMax());
    QuantParams params{type, {number == 0 ? 1 : std::abs(number) / steps}, {0}};
    return file.makeScalar(
        number, cantFail(getQuantizedType(op->getContext(), params, {})));
  }

  /// On integers the product changes only the scale, so the sum alone rounds.
  Placed write(HardSigmoidOp gate) {
    float alpha = gate.getAlpha().convertToFloat();
    float beta = gate.getBeta().convertToFloat();
    node.useIntegersIf(hasOneWidth(op) && alpha > 0);
    Placed x = node.read(0U);
    if (!node.isOnIntegers())
      return file.clamp(
          file.elementwise("ADD", file.elementwise("MUL", x, alpha), beta),
          {0, 1});
    QuantParams scaled = getQuantParams(file.getElementType(x));
    scaled.scales[0] *= alpha;
    Placed product = file.elementwise(
        "MUL", {x, makeExact(alpha, scaled.type.bits)},
        cantFail(getQuantizedType(op->getContext(), scaled, {})));
    return combine("ADD", product, makeExact(beta, scaled.type.bits), {0, 1});
  }

  Placed combine(StringRef name, const Placed &lhs, const Placed &rhs,
                 Clamp bounds) {
    NamedAttribute activation = file.fuse(bounds, node.element);
    return file.clamp(
        file.elementwise(name, {lhs, rhs}, node.element,
                         {activation, file.makeInt("pot_scale_int16", 0)}),
        bounds);
  }

  /// XNNPACK and TFLite Micro fail the whole model if the scales of an op are
  /// too far apart.
  bool hasFittingScales() const {
    if (!node.isOnIntegers())
      return false;
    float result = NodeWriter::getScale(op->getResult(0));
    float lhs = NodeWriter::getScale(op->getOperand(0));
    float rhs = NodeWriter::getScale(op->getOperand(1));
    auto fits = [&](float scale, float least) {
      return getBits(node.element) == 16
                 ? scale < 0x1p13F * result
                 : scale >= least * result && scale < 256 * result;
    };
    return isa<MulOp>(op) ? fits(lhs * rhs, 0x1p-16F)
                          : fits(lhs, 0x1p-10F) && fits(rhs, 0x1p-10F);
  }

  std::optional<Placed> writeBinary() {
    StringRef name = findSame(kBinaryOps, op);
    if (name.empty())
      return std::nullopt;
    if (isa<MaxOp, MinOp>(op)) {
      if (node.element.isInteger(1))
        name = isa<MaxOp>(op) ? "LOGICAL_OR" : "LOGICAL_AND";
      return file.elementwise(name,
                              {node.readAsResult(0), node.readAsResult(1)});
    }
    node.useIntegersIf(
        hasOneWidth(op) &&
        (isa<PReluOp>(op)
             ? file.isForMicro && getBits(node.element) == 8
             : isa<AddOp, MulOp, SubOp>(op) && hasFittingScales()));
    Placed lhs = node.read(0U);
    if (std::optional<double> power =
            isa<PowOp>(op) ? getSplat(op->getOperand(1)) : std::nullopt;
        power == 2)
      return file.elementwise("MUL", {lhs, lhs});
    else if (power == 0.5 || power == -0.5)
      return file.elementwise(power > 0 ? "SQRT" : "RSQRT", lhs);
    Placed rhs = node.read(1);
    if (isa<PReluOp>(op))
      return writePRelu(lhs, rhs);
    if (isa<PowOp, ModOp>(op))
      return file.elementwise(name, {lhs, rhs});
    return combine(name, lhs, rhs, net::getFusedClamp(op));
  }

  /// The delegate for GPUs, and TensorFlow's tools, take the slopes only
  /// without a batch.
  Placed writePRelu(const Placed &input, const Placed &slopes) {
    if (input.getRank() != 4 || slopes.getRank() == 0 ||
        ShapeRef(input.getShape()) != node.getResultShape())
      return file.elementwise("PRELU", {input, slopes}, node.element);
    SmallVector<Value> values;
    Shape order = file.arrangeAlike({input, slopes}, values);
    if (ShapeRef shape = getTensorType(values[1]).getShape();
        shape.front() == 1)
      values[1] = file.straighten(
          file.reshape(Placed::of(values[1]), shape.drop_front()));
    return {file.create("PRELU", values, getTensorType(values[0]).getShape(),
                        node.element),
            order};
  }

  Placed write(CompareOp compare) {
    return file.elementwise(
        kComparisons[static_cast<size_t>(compare.getPredicate())],
        {node.read(0U), node.read(1)}, node.element);
  }

  Placed write(SelectOp) {
    return file.elementwise(
        "SELECT_V2",
        {node.read(0U), node.readAsResult(1), node.readAsResult(2)},
        node.element);
  }

  Placed write(ReduceOp reduce) {
    ReduceKind kind = reduce.getKind();
    node.useIntegersIf(hasOneWidth(op) && kind != ReduceKind::Prod);
    bool picks = kind == ReduceKind::Min || kind == ReduceKind::Max;
    StringRef name =
        !node.element.isInteger(1) ? kReductions[static_cast<size_t>(kind)]
        : kind == ReduceKind::Min || kind == ReduceKind::Prod ? "REDUCE_ALL"
                                                              : "REDUCE_ANY";
    Placed result = file.reduce(name, node.read(0U), reduce.getAxes(),
                                picks ? Type() : node.element);
    return reduce.getKeepDims() ? result
                                : file.reshape(result, node.getResultShape());
  }

  Placed write(SoftmaxOp softmax) {
    node.useIntegersIf(hasOneWidth(op) && !softmax.getLog());
    Placed input = node.read(0U);
    Shape order =
        input.getOrderWithLast(static_cast<int64_t>(softmax.getAxis()));
    input = {file.arrange(input, order), order};
    return softmax.getLog()
               ? file.elementwise("LOG_SOFTMAX", input)
               : applyBounded(
                     "SOFTMAX", input,
                     NamedAttribute("beta", file.builder.getF32FloatAttr(1)));
  }

  Placed write(LayerNormOp norm) {
    node.useIntegersIf(false);
    Placed x = node.read(0U);
    int64_t last = std::ssize(x.order) - 1;
    if (!norm.getRms())
      x = file.elementwise("SUB", {x, file.reduce("MEAN", x, last)});
    Placed variance =
        file.reduce("MEAN", file.elementwise("MUL", {x, x}), last);
    x = file.elementwise(
        "MUL", {x, file.elementwise(
                       "RSQRT",
                       file.elementwise("ADD", variance,
                                        norm.getEpsilon().convertToDouble()))});
    for (auto [name, parameter] :
         llvm::zip(std::array{"MUL", "ADD"}, norm.getParameters()))
      x = file.elementwise(name, {x, node.read(parameter)});
    return x;
  }

  Placed write(BatchNormOp norm) {
    auto parameters =
        llvm::map_to_vector(norm.getOperands().drop_front(), getConstant);
    if (!llvm::all_of(parameters, llvm::identity()))
      return file.fail("its statistics are not constant");
    ChannelAffine affine = norm.getAffine(parameters);
    Placed x = node.read(0U);
    Shape shape(x.getRank() - 1, 1);
    shape.front() = std::ssize(affine.factors);
    for (auto [name, values] :
         {std::pair("MUL", ArrayRef(affine.factors)), {"ADD", affine.terms}})
      x = file.elementwise(
          name,
          {x, file.convert(Placed::of(Tensor::copyOf<double>(shape, values)),
                           node.element)});
    return x;
  }

  NodeWriter &node;
  LiteRtBuilder &file;
  Operation *op;
};

} // namespace

std::optional<Placed> litert::writeElementwise(NodeWriter &node) {
  return Elementwise(node).write();
}
