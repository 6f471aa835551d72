//===- Variants.cpp - The forms of an op that targets tell apart ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static StringRef countSpatialAxes(Value result) {
  static constexpr StringRef kNames[] = {"1d", "2d", "3d"};
  return kNames[getTensorType(result).getRank() - 3];
}

static StringRef tellIfByTensor(Value operand) {
  return isConstant(operand) ? "" : "by_tensor";
}

/// A convolution is thin if each filter reads one channel, and either each of
/// several groups has several filters, or there is one group and the result is
/// one element wide.
static bool isThin(ConvOp op) {
  ArrayRef<int64_t> weights = op.getWeights().getType().getShape();
  auto groups = static_cast<int64_t>(op.getGroups());
  return weights[1] == 1 && (groups > 1 ? weights[0] > groups
                                        : op.getType().getShape().back() == 1);
}

StringRef ConvOp::getVariant() {
  static constexpr StringRef kThin[] = {"1d_thin", "2d_thin", "3d_thin"};
  int64_t rank = getType().getRank();
  if (rank == 5 && getGroups() > 1)
    return "3d_grouped";
  return isThin(*this) ? kThin[rank - 3] : countSpatialAxes(*this);
}
StringRef ConvTransposeOp::getVariant() { return countSpatialAxes(*this); }
StringRef AvgPoolOp::getVariant() { return countSpatialAxes(*this); }
StringRef MaxPoolOp::getVariant() { return countSpatialAxes(*this); }
StringRef PadOp::getVariant() { return stringifyEnum(getMode()); }
StringRef ResizeOp::getVariant() { return stringifyEnum(getMode()); }
StringRef ReduceOp::getVariant() { return stringifyEnum(getKind()); }
StringRef SoftmaxOp::getVariant() { return getLog() ? "log" : ""; }
StringRef MatMulOp::getVariant() { return tellIfByTensor(getWeights()); }
StringRef DivOp::getVariant() { return tellIfByTensor(getRhs()); }
StringRef PReluOp::getVariant() { return tellIfByTensor(getRhs()); }

StringRef net::getVariant(Operation *op) {
  auto varied = dyn_cast<VariantOpInterface>(op);
  return varied ? varied.getVariant() : "";
}

static bool exceeds(std::optional<ShapeRef> values, int64_t bound) {
  return llvm::any_of(values.value_or(ShapeRef()),
                      [&](int64_t value) { return value > bound; });
}

static void addVariants(ConvOp op, SmallVector<StringRef> &variants) {
  // "3d" covers "3d_grouped" and "3d_thin" too.
  variants.push_back(countSpatialAxes(op));
  if (op.getType().getRank() == 5 && exceeds(op.getDilations(), 1))
    variants.push_back("3d_dilated");
}

static void addVariants(ConvTransposeOp op, SmallVector<StringRef> &variants) {
  ShapeRef strides = op.getStrides().value_or(ShapeRef());
  if (exceeds(strides, 1))
    variants.push_back("strided");
  if (exceeds(strides, 2) || !llvm::all_equal(strides))
    variants.push_back("odd_strides");
  if (exceeds(op.getDilations(), 1))
    variants.push_back("dilated");
  if (exceeds(op.getOutputPadding(), 0))
    variants.push_back("output_padding");
  if (op.getGroups() > 1)
    variants.push_back("grouped");
}

static void addVariants(ResizeOp op, SmallVector<StringRef> &variants) {
  if (op.getAntialias())
    variants.push_back("antialias");
  if (op.getCoordinates() == Coordinates::HalfPixelSymmetric)
    variants.push_back("symmetric");
  ShapeRef input = op.getInput().getType().getShape();
  if (input.size() < 3 ||
      (isStatic(input.take_front(2)) && op.getType().hasStaticShape() &&
       input.take_front(2) != op.getType().getShape().take_front(2)))
    variants.push_back("channels");
  if (op.getMode() == ResizeMode::Nearest && input.size() != 4)
    variants.push_back("nearest_not_2d");
  if (op.getMode() == ResizeMode::Nearest &&
      llvm::any_of(llvm::zip_equal(op.getInput().getType().getShape(),
                                   op.getType().getShape()),
                   [](auto extents) {
                     auto [from, to] = extents;
                     return from > 0 && to > 0 && to % from != 0;
                   }))
    variants.push_back("nearest_fractional");
}

template <typename Pool>
static void addPoolVariants(Pool op, SmallVector<StringRef> &variants) {
  Window window =
      llvm::expectedToOptional(op.getWindow(ShapeQuery())).value_or(Window());
  if (exceeds(op.getDilations(), 1))
    variants.push_back("dilated");
  if (llvm::any_of(window, [&](const WindowAxis &axis) {
        if (isDynamic(axis.input))
          return op.getCeilMode() || op.getAutoPad();
        return axis.padBefore != axis.padAfter ||
               axis.getOverhang() > axis.padBefore;
      }))
    variants.push_back("lopsided");
}

SmallVector<StringRef> net::getVariants(Operation *op) {
  SmallVector<StringRef> variants{getVariant(op)};
  if (auto conv = dyn_cast<ConvOp>(op))
    addVariants(conv, variants);
  else if (auto transposed = dyn_cast<ConvTransposeOp>(op))
    addVariants(transposed, variants);
  else if (auto mean = dyn_cast<AvgPoolOp>(op))
    addPoolVariants(mean, variants);
  else if (auto pool = dyn_cast<MaxPoolOp>(op))
    addPoolVariants(pool, variants);
  else if (auto resize = dyn_cast<ResizeOp>(op))
    addVariants(resize, variants);
  int64_t rank = 0;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (isHeld(value.getType()))
      rank = std::max(rank, getTensorType(value).getRank());
  if (rank >= 5)
    variants.push_back(rank == 5 ? "five_axes" : "over_five_axes");
  return variants;
}
