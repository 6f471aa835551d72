//===- RecognizeGathers.cpp - Ops that are spelled with gathers -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The spelling of these ops is long, and differs with each option and version
// of the exporter. So nothing here matches it:
//
// 1. Take the ops that compute from one tensor alone, if one is a gather.
// 2. Run them on a probe of noise.
// 3. From the last result to the first, try each op that could give its shape.
//    The one that gives the same numbers takes its place.

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/PlanBuilder.h"

#include <random>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isFlatGather(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && isConstant(gather.getIndices()) &&
         gather.getInput().getType().getNumElements() ==
             gather.getInput().getType().getDimSize(gather.getAxis());
}

/// Returns the ops that compute from `source` and constants alone, in order. It
/// leaves out ops such as a clamp, whose kink a probe could miss.
static SmallVector<Operation *> findRegion(Value source) {
  constexpr size_t kMaxOps = 128;
  llvm::SetVector<Value> values;
  values.insert(source);
  for (size_t next = 0; next < values.size(); ++next)
    for (Operation *user : values[next].getUsers())
      if (isa<AddOp, ExpandOp, GatherOp, MulOp, NegOp, ReciprocalOp, ReduceOp,
              ReshapeOp, SqrtOp, SubOp, TileOp>(user) &&
          values.size() <= kMaxOps && !hasOwnBackend(user) &&
          !user->hasAttr("clamp") &&
          getTensorType(user->getResult(0)).hasStaticShape() &&
          llvm::all_of(user->getOperands(), [&](Value operand) {
            return values.contains(operand) || isConstant(operand);
          }))
        values.insert(user->getResult(0));
  auto ops = llvm::map_to_vector(llvm::drop_begin(values), [](Value value) {
    return value.getDefiningOp();
  });
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

namespace {
class Prober {
public:
  Prober(Value source, ArrayRef<Operation *> region)
      : source(source), from(getTensorType(source).getShape()), region(region),
        builder(source.getContext()) {}

  /// Replaces a part of the region, and returns the replacement. Returns null
  /// if no op matches.
  Value rewrite() {
    Tensor probe({ElementType::F32, Shape(from)});
    // NOLINTNEXTLINE(bugprone-random-generator-seed): results must repeat.
    std::minstd_rand random;
    for (float &value : probe.getValues<float>())
      value = static_cast<float>(random() % 2001) / 1000 - 1;
    known[source] = probe;
    for (Operation *op : region)
      if (!run(op))
        return nullptr;
    for (Operation *op : llvm::reverse(region)) {
      root = op;
      to = getTensorType(op->getResult(0)).getShape();
      if (to.size() != from.size() || to.take_front(2) != from.take_front(2))
        continue;
      builder.setInsertionPoint(root);
      if (Value same = to == from ? tryGroupNorm() : tryResampling()) {
        noteRecognized(root, same.getDefiningOp(),
                       to == from ? "group norm" : "");
        root->getResult(0).replaceAllUsesWith(same);
        return same;
      }
    }
    return nullptr;
  }

private:
  Tensor run(Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isConstant(operand) ? getConstant(operand) : known.lookup(operand);
    });
    std::optional<Results> results =
        llvm::expectedToOptional(evaluateNode(op, operands));
    return known[op->getResult(0)] =
               results ? results->front().convertTo(Layout::RowMajor)
                       : Tensor();
  }

  /// Whether `candidate` gives the same numbers as the root. The tolerance
  /// grows with the extent, because positions are computed in f32.
  bool givesRoot(Value candidate) {
    Tensor ours = run(candidate.getDefiningOp());
    if (!ours || ours.getShape() != to)
      return false;
    float tolerance =
        1e-4F +
        1e-6F * static_cast<float>(*llvm::max_element(from.drop_front(2)));
    return llvm::equal(
        ours.getValues<float>(),
        known.at(root->getResult(0)).getValues<float>(), [&](float a, float b) {
          return std::abs(a - b) <= tolerance * (1 + std::abs(b));
        });
  }

  /// Creates a candidate. If it does not match, it is erased later as dead
  /// code.
  template <typename Op, typename... Args>
  Value create(ShapeRef shape, Args... args) {
    return Op::create(builder, root->getLoc(),
                      getTensorType(source).clone(shape), args..., nullptr,
                      nullptr);
  }

  Value createInts(ShapeRef values) {
    return createConstant(builder, root->getLoc(), Tensor::vectorOf(values));
  }

  Value tryResampling() {
    for (ResizeMode mode :
         {ResizeMode::Linear, ResizeMode::Nearest, ResizeMode::Cubic})
      for (Coordinates coordinates :
           {Coordinates::HalfPixel, Coordinates::AlignCorners,
            Coordinates::Asymmetric}) {
        bool floors = mode == ResizeMode::Nearest &&
                      coordinates == Coordinates::Asymmetric;
        Value resized = create<ResizeOp>(
            to, source, createInts(to), mode, coordinates,
            floors ? NearestMode::Floor : NearestMode::RoundPreferCeil,
            APFloat(-0.75F), false, false);
        if (givesRoot(resized))
          return resized;
      }
    return tryPadding();
  }

  Value tryPadding() {
    size_t rank = from.size();
    Shape pads(2 * rank, 0);
    for (size_t axis : llvm::seq<size_t>(2, rank))
      if (to[axis] < from[axis])
        return nullptr;
    // The padding is either equal on both sides, or all on one side.
    for (int64_t halves : {1, 2, 0}) {
      for (size_t axis : llvm::seq(rank)) {
        pads[axis] = (to[axis] - from[axis]) * halves / 2;
        pads[axis + rank] = to[axis] - from[axis] - pads[axis];
      }
      for (PadMode mode : {PadMode::Reflect, PadMode::Edge, PadMode::Wrap})
        if (Value padded =
                create<PadOp>(to, source, createInts(pads), mode, APFloat(0.0));
            givesRoot(padded))
          return padded;
    }
    return nullptr;
  }

  /// Fits the factor and the term that map each channel of `normalized` to that
  /// channel of the root.
  ChannelAffine fitChannels(const Tensor &normalized) {
    ChannelAffine affine;
    int64_t pixels = getNumElements(from.drop_front(2));
    for (int64_t channel : llvm::seq(from[1])) {
      ArrayRef<float> x =
          normalized.getValues<float>().slice(channel * pixels, pixels);
      ArrayRef<float> y = known.at(root->getResult(0))
                              .getValues<float>()
                              .slice(channel * pixels, pixels);
      size_t low = llvm::min_element(x) - x.begin();
      size_t high = llvm::max_element(x) - x.begin();
      double factor = (double(y[high]) - y[low]) / (double(x[high]) - x[low]);
      affine.factors.push_back(factor);
      affine.terms.push_back(y[low] - factor * x[low]);
    }
    return affine;
  }

  Value tryGroupNorm() {
    const auto *found = llvm::find_if(region, llvm::IsaPred<SqrtOp>);
    auto sum = found == region.end() || !(*found)->isBeforeInBlock(root)
                   ? nullptr
                   : (*found)->getOperand(0).getDefiningOp<AddOp>();
    std::optional<double> epsilon = sum ? getSplat(sum.getRhs()) : std::nullopt;
    int64_t numRows = sum ? sum.getType().getNumElements() : 1;
    if (!(epsilon >= 0.0) || numRows % from[0] != 0 ||
        from[1] % (numRows / from[0]) != 0)
      return nullptr;
    Shape rows{from[0], numRows / from[0], getNumElements(from) / numRows};
    auto step = [&](Value value) {
      run(value.getDefiningOp());
      return value;
    };
    Value value =
        step(create<ReshapeOp>(rows, source, createInts(rows), false));
    value =
        step(create<LayerNormOp>(rows, value, ValueRange(),
                                 APFloat(static_cast<float>(*epsilon)), false));
    value = step(create<ReshapeOp>(from, value, createInts(from), false));
    ChannelAffine affine = fitChannels(known.at(value));
    Shape column(from.size() - 1, 1);
    column[0] = from[1];
    auto constant = [&](ArrayRef<double> values) {
      return createConstant(
          builder, root->getLoc(),
          Tensor::copyOf(column, values).convertTo(ElementType::F32),
          getNodeName(root));
    };
    value = step(create<MulOp>(from, value, constant(affine.factors)));
    value = create<AddOp>(from, value, constant(affine.terms), nullptr);
    return givesRoot(value) ? value : nullptr;
  }

  Value source;
  ShapeRef from, to;
  ArrayRef<Operation *> region;
  Operation *root = nullptr;
  OpBuilder builder;
  DenseMap<Value, Tensor> known;
};
} // namespace

void net::recognizeGathers(func::FuncOp network) {
  PassLog log("net-recognize-gathers", network.getLoc());
  Block &body = network.front();
  SmallVector<Operation *> ops = getAllOps(body);
  if (llvm::none_of(ops, [](Operation *op) {
        return isa<GatherOp>(op) && isF32Tensor(op->getResult(0)) &&
               getTensorType(op->getOperand(0)).hasStaticShape() &&
               isFlatGather(op);
      }))
    return;
  SmallVector<Value> sources(body.getArguments());
  for (Operation *op : ops)
    llvm::append_range(sources, op->getResults());
  for (Value source : sources)
    while (source && isF32Tensor(source) && !isConstant(source) &&
           getTensorType(source).getRank() >= 3 &&
           getNumElements(getTensorType(source).getShape()) > 0 &&
           llvm::any_of(source.getUsers(), llvm::IsaPred<ReshapeOp>)) {
      SmallVector<Operation *> region = findRegion(source);
      source = llvm::any_of(region, isFlatGather)
                   ? Prober(source, region).rewrite()
                   : nullptr;
    }
  eraseDeadNodes(body);
}
