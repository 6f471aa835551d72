//===- UnaryOps.cpp - Functions of one element ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/UnaryOps.h"

#include "OpSupport.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/UnaryOps.cpp.inc"

void NetDialect::registerUnaryOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/UnaryOps.cpp.inc"
      >();
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

static double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

ScalarFunction AbsOp::getScalarFunction() {
  return [](double x) { return std::abs(x); };
}

ScalarFunction AcosOp::getScalarFunction() {
  return [](double x) { return std::acos(x); };
}

ScalarFunction AcoshOp::getScalarFunction() {
  return [](double x) { return std::acosh(x); };
}

ScalarFunction AsinOp::getScalarFunction() {
  return [](double x) { return std::asin(x); };
}

ScalarFunction AsinhOp::getScalarFunction() {
  return [](double x) { return std::asinh(x); };
}

ScalarFunction AtanOp::getScalarFunction() {
  return [](double x) { return std::atan(x); };
}

ScalarFunction AtanhOp::getScalarFunction() {
  return [](double x) { return std::atanh(x); };
}

ScalarFunction CeilOp::getScalarFunction() {
  return [](double x) { return std::ceil(x); };
}

ScalarFunction ClampOp::getScalarFunction() {
  return [bounds = toClamp(getBoundsAttr())](double x) {
    return std::clamp<double>(x, bounds.min, bounds.max);
  };
}

ScalarFunction CosOp::getScalarFunction() {
  return [](double x) { return std::cos(x); };
}

ScalarFunction CoshOp::getScalarFunction() {
  return [](double x) { return std::cosh(x); };
}

ScalarFunction EluOp::getScalarFunction() {
  return [alpha = getAlpha().convertToDouble()](double x) {
    return x < 0 ? alpha * std::expm1(x) : x;
  };
}

ScalarFunction ErfOp::getScalarFunction() {
  return [](double x) { return std::erf(x); };
}

ScalarFunction ExpOp::getScalarFunction() {
  return [](double x) { return std::exp(x); };
}

ScalarFunction Expm1Op::getScalarFunction() {
  return [](double x) { return std::expm1(x); };
}

ScalarFunction FloorOp::getScalarFunction() {
  return [](double x) { return std::floor(x); };
}

ScalarFunction GeluOp::getScalarFunction() {
  using namespace std::numbers;
  if (!getApproximate())
    return [](double x) { return x * std::erfc(-x / sqrt2) / 2; };
  return [](double x) {
    double inner = sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x);
    return x * (1 + std::tanh(inner)) / 2;
  };
}

ScalarFunction HardSigmoidOp::getScalarFunction() {
  return [alpha = getAlpha().convertToDouble(),
          beta = getBeta().convertToDouble()](double x) {
    return std::clamp(alpha * x + beta, 0.0, 1.0);
  };
}

ScalarFunction HardSwishOp::getScalarFunction() {
  return [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); };
}

ScalarFunction LeakyReluOp::getScalarFunction() {
  return [alpha = getAlpha().convertToDouble()](double x) {
    return x < 0 ? alpha * x : x;
  };
}

ScalarFunction LogOp::getScalarFunction() {
  return [](double x) { return std::log(x); };
}

ScalarFunction Log1pOp::getScalarFunction() {
  return [](double x) { return std::log1p(x); };
}

ScalarFunction MishOp::getScalarFunction() {
  return [](double x) { return x * std::tanh(softplus(x)); };
}

ScalarFunction NegOp::getScalarFunction() { return std::negate<>(); }

ScalarFunction ReciprocalOp::getScalarFunction() {
  return [](double x) { return 1 / x; };
}

ScalarFunction RoundOp::getScalarFunction() {
  return [](double x) { return std::nearbyint(x); };
}

ScalarFunction SigmoidOp::getScalarFunction() { return sigmoid; }

ScalarFunction SignOp::getScalarFunction() {
  return [](double x) {
    return x == 0 || std::isnan(x) ? x : std::copysign(1, x);
  };
}

ScalarFunction SiluOp::getScalarFunction() {
  return [](double x) { return x * sigmoid(x); };
}

ScalarFunction SinOp::getScalarFunction() {
  return [](double x) { return std::sin(x); };
}

ScalarFunction SinhOp::getScalarFunction() {
  return [](double x) { return std::sinh(x); };
}

ScalarFunction SoftplusOp::getScalarFunction() { return softplus; }

ScalarFunction SoftsignOp::getScalarFunction() {
  return [](double x) { return x / (1 + std::abs(x)); };
}

ScalarFunction SqrtOp::getScalarFunction() {
  return [](double x) { return std::sqrt(x); };
}

ScalarFunction TanOp::getScalarFunction() {
  return [](double x) { return std::tan(x); };
}

ScalarFunction TanhOp::getScalarFunction() {
  return [](double x) { return std::tanh(x); };
}
