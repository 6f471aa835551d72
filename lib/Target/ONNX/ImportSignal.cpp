//===- ImportSignal.cpp - Spectra, windows and random numbers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/SignalOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/Support/xxhash.h"
#include <numbers>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

/// Converts a scalar of any integer type to a vector of one i64.
static Value readLength(Value scalar, Composer &c) {
  return c.reshape(c.cast(scalar, ElementType::I64), c.ints(1));
}

/// Transforms `[..., length, 1 or 2]`, and keeps half of the spectrum if
/// `isOneSided`.
static Value transform(Value rows, bool isOneSided,
                       ArrayRef<NamedAttribute> attributes, Composer &c) {
  int64_t axis = getRank(rows) - 2;
  Value spectrum =
      c.mainOp<net::FourierOp>(c.resize(rows, axis + 1, c.ints(2)), attributes);
  if (!isOneSided)
    return spectrum;
  return c.slice(spectrum, axis, c.ints(0),
                 c.withScalar<net::AddOp>(
                     c.withScalar<net::DivOp>(c.extent(rows, axis), 2), 1));
}

/// Returns the real signal of this `length` whose spectrum starts with `half`.
static Value invertOneSided(NodeReader &node, Value half, Value length,
                            Composer &c) {
  int64_t axis = getRank(half) - 2;
  // Each bin also stands for its mirror image, so it counts twice, unless the
  // two coincide.
  Value doubled = c.withScalar<net::MulOp>(c.countTo(length), 2);
  Value counts = c.op<net::AddOp>(
      {c.cast(c.compare(doubled, net::Predicate::LessOrEqual, length),
              ElementType::I64),
       c.cast(c.op<net::MinOp>(
                  {c.compare(c.ints(0), net::Predicate::Less, doubled),
                   c.compare(doubled, net::Predicate::Less, length)}),
              ElementType::I64)});
  Value bins = c.op<net::MulOp>(
      {c.resize(half, axis, length), c.unsqueeze(c.castLike(counts, half), 1)});
  return c.slice(transform(bins, false, node.makeUnit("inverse"), c), axis + 1,
                 c.ints(0), c.ints(1));
}

static Expected<Value> importDft(NodeReader &node) {
  Value x = node.getInput(0);
  int64_t rank = getRank(x);
  int64_t axis = node.getInt("axis", node.getOpset() < 20 ? 1 : -2);
  if (node.getInput(2)) {
    QO_ASSIGN(Tensor given, node.getConstantInput(2, "axis"));
    axis =
        given.getNumElements() == 1 ? given.toVector<int64_t>().front() : rank;
  }
  axis = wrapAxis(axis, rank);
  if (axis < 0 || axis > rank - 2)
    return makeError("axis {0} is out of range", axis);
  bool isInverse = node.getInt("inverse", 0) != 0;
  bool isOneSided = node.getInt("onesided", 0) != 0;

  Composer c(node);
  auto order = llvm::to_vector(llvm::seq(rank));
  std::swap(order[axis], order[rank - 2]);
  Value rows = c.transpose(x, order);
  Value length = node.getInput(1) ? readLength(node.getInput(1), c) : Value();
  if (isInverse && isOneSided)
    rows = invertOneSided(
        node, rows,
        length ? length
               : c.withScalar<net::MulOp>(
                     c.withScalar<net::SubOp>(c.extent(x, axis), 1), 2),
        c);
  else
    rows = transform(
        length ? c.resize(rows, rank - 2, length) : rows, isOneSided,
        isInverse ? Attributes{node.makeUnit("inverse")} : Attributes(), c);
  return c.finish(c.transpose(rows, order));
}

static Expected<Value> importStft(NodeReader &node) {
  Composer c(node);
  Value signal = node.getInput(0);
  Value window = node.getInput(2);
  // PyTorch leaves out the axis of the real and imaginary parts.
  if (getRank(signal) == 2)
    signal = c.unsqueeze(signal, 2);
  if (getRank(signal) != 3)
    return makeError("the signal needs rank 3");
  Value total = c.extent(signal, 1);
  Value length = window             ? c.extent(window, 0)
                 : node.getInput(3) ? readLength(node.getInput(3), c)
                                    : total;
  Value starts = c.op<net::RangeOp>(
      {c.ints(0),
       c.withScalar<net::AddOp>(c.op<net::SubOp>({total, length}), 1),
       readLength(node.getInput(1), c)});
  Value frames = c.gather(
      signal, c.op<net::AddOp>({c.unsqueeze(starts, 1), c.countTo(length)}), 1);
  if (window)
    frames = c.op<net::MulOp>({frames, c.unsqueeze(window, 1)});
  return c.finish(transform(frames, node.getInt("onesided", 1) != 0, {}, c));
}

/// Imports a window that is a sum of cosines with these factors.
static Expected<Value> importWindow(NodeReader &node,
                                    ArrayRef<double> factors) {
  QO_ASSIGN(ElementType type,
            fromDataType(node.getInt("output_datatype", TensorProto::FLOAT)));
  Composer c(node);
  Value size = readLength(node.getInput(0), c);
  Value period = c.withScalar<net::SubOp>(c.cast(size, ElementType::F64),
                                          node.getInt("periodic", 1) ? 0 : 1);
  Value turns = c.op<net::DivOp>({c.cast(c.countTo(size), ElementType::F64),
                                  c.withScalar<net::MaxOp>(period, 1)});
  Value sum = node.createScalar(0, turns);
  for (auto [order, factor] : llvm::enumerate(factors))
    sum = c.op<net::AddOp>(
        {sum,
         c.withScalar<net::MulOp>(
             c.op<net::CosOp>(c.withScalar<net::MulOp>(
                 turns, 2 * std::numbers::pi * static_cast<double>(order))),
             factor)});
  return c.finish(c.cast(sum, type));
}

/// A runtime's random numbers cannot be reproduced, so we generate our own from
/// the node's seed, or else from its name.
static Expected<Value> importRandom(NodeReader &node) {
  Composer c(node);
  Value like = node.getInput(0);
  QO_ASSIGN(ElementType type,
            fromDataType(node.getInt(
                "dtype", like ? toDataType(net::getStorageType(like.getType()))
                              : TensorProto::FLOAT)));
  std::optional<float> given = node.findFloat("seed");
  uint64_t seed = given ? std::bit_cast<uint32_t>(*given)
                        : llvm::xxh3_64bits(node.getName()) >> 1;
  bool isNormal = node.getOpType().contains("Normal");
  Attributes attributes{node.makeInt("seed", static_cast<int64_t>(seed))};
  node.addFlag(attributes, "normal", isNormal);
  Value noise = c.mainOp<net::NoiseOp>(like ? c.extents(like, 0, getRank(like))
                                            : c.ints(node.getInts("shape")),
                                       attributes, node.builder.getF32Type());
  float offset = node.getFloat(isNormal ? "mean" : "low", 0);
  float spread =
      isNormal ? node.getFloat("scale", 1) : node.getFloat("high", 1) - offset;
  return c.finish(c.cast(
      c.withScalar<net::AddOp>(c.withScalar<net::MulOp>(noise, spread), offset),
      type));
}

void onnx::addSignalImporters(ImporterTable &table) {
  auto window = [](const SmallVector<double> &factors) {
    return asComposite(
        {1, 1, [=](NodeReader &node) { return importWindow(node, factors); }});
  };
  table["BlackmanWindow"] = window({0.42, -0.5, 0.08});
  table["DFT"] = asComposite({1, 3, importDft});
  table["HammingWindow"] = asComposite(
      {1, 1, [](NodeReader &node) {
         bool isOld = node.getOpset() < 29;
         return importWindow(
             node, {node.getFloat("alpha", isOld ? 25.0F / 46 : 0.54F),
                    -node.getFloat("beta", isOld ? 21.0F / 46 : 0.46F)});
       }});
  table["HannWindow"] = window({0.5, -0.5});
  table["RandomNormal"] = table["RandomUniform"] =
      asComposite({0, 0, importRandom});
  table["RandomNormalLike"] = table["RandomUniformLike"] =
      asComposite({1, 1, importRandom});
  table["STFT"] = asComposite({2, 4, importStft});
}
