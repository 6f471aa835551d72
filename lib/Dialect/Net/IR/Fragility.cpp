//===- Fragility.cpp - The operands that bear no rounding -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Fragility CosOp::getFragility(unsigned) { return Fragility::Angle; }
Fragility SinOp::getFragility(unsigned) { return Fragility::Angle; }
Fragility TanOp::getFragility(unsigned) { return Fragility::Angle; }
Fragility LogOp::getFragility(unsigned) { return Fragility::Pole; }
Fragility ReciprocalOp::getFragility(unsigned) { return Fragility::Pole; }
Fragility SqrtOp::getFragility(unsigned) { return Fragility::Root; }

Fragility DivOp::getFragility(unsigned index) {
  return index == 1 ? Fragility::Pole : Fragility::None;
}

Fragility GridSampleOp::getFragility(unsigned index) {
  return index == 1 ? Fragility::Coordinate : Fragility::None;
}

Fragility PowOp::getFragility(unsigned index) {
  if (index != 0)
    return Fragility::None;
  Tensor exponents = getConstant(getRhs());
  if (!exponents)
    return Fragility::Root;
  Fragility worst = Fragility::None;
  for (double exponent : exponents.toVector<double>())
    if (exponent < 0)
      worst = Fragility::Pole;
    else if (exponent != std::trunc(exponent))
      worst = std::max(worst, Fragility::Root);
  return worst;
}
