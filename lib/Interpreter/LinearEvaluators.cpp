//===- LinearEvaluators.cpp - Convolution and matmul in float -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LinearEvaluators.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Kernels/Normalize.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Kernels/RoundedLinear.h"
#include "quantopt/Kernels/StreamedLinear.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static TensorDesc describeBytes(size_t size) {
  return {ElementType::U8, {static_cast<int64_t>(size)}};
}

/// Weights that are widened from halves are made anew in each run.
static bool hasFixedWeights(WeightedOpInterface op,
                            const PlanBuilder &builder) {
  return isConstant(op.getWeights()) && builder.getConstant(op.getWeights());
}

/// Packed blocks are decoded anew in each run, because the floats of a language
/// model would not all fit in memory. Other encoded weights are decoded once.
static std::optional<EncodedTensor> findDecodedOnce(Value weights) {
  auto decode = weights.getDefiningOp<DecodeOp>();
  return decode && !decode.getFormat().isPacked ? decode.readConstants()
                                                : std::nullopt;
}

/// Constant weights are packed once for all plans that want the same layout.
static Expected<Slot> packWeights(WeightedOpInterface op,
                                  const FloatLinear &kernel,
                                  PlanBuilder &builder) {
  Value weights = op.getWeights();
  TensorDesc desc = describeBytes(kernel.getPackedSize());
  std::optional<EncodedTensor> encoded = findDecodedOnce(weights);
  bool isFixed = encoded || hasFixedWeights(op, builder);
  if (kernel.getPackedSize() == 0 && !encoded &&
      (!isFixed || isF32Tensor(weights)))
    return builder.convert(builder.getReal(weights), Layout::RowMajor);
  if (!isFixed) {
    Slot plain = builder.convert(builder.getReal(weights), Layout::RowMajor);
    Slot packed = builder.addTensor(desc);
    builder.addStep(plain, packed, [=](Frame frame) {
      return kernel.pack(frame.getFloats(plain), frame[packed].getData());
    });
    return packed;
  }

  // A node may read other weights from one plan to the next.
  struct Entry {
    FloatLinear kernel;
    Value source;
    Tensor packed;
  };
  auto fits = [&](const Entry &entry) {
    return entry.source == weights && kernel.packsLike(entry.kernel);
  };
  auto create = [&]() -> Expected<Entry> {
    Tensor stored = encoded ? Tensor() : builder.getConstant(weights);
    if (isQuantized(weights.getType()))
      encoded = EncodedTensor::get(stored, getQuantParams(weights.getType()));
    // The floats are made only when they are packed, so that few exist at once.
    auto getPlain = [encoded, stored] {
      return encoded ? encoded->decode() : stored.convertTo(ElementType::F32);
    };
    if (kernel.getPackedSize() == 0)
      return Entry{kernel, weights, getPlain()};
    QO_ASSIGN(Tensor packed, Tensor::allocate(desc));
    builder.getCache().defer([=] {
      return kernel.pack(getPlain().getData<float>(), packed.getData());
    });
    return Entry{kernel, weights, packed};
  };
  QO_ASSIGN(Entry entry,
            builder.getCache().getOrCreate<Entry>(op, fits, create));
  return builder.addConstant(entry.packed);
}

namespace {

/// A tile is a part of a layer's work, with its offset into each tensor.
struct Tile {
  FloatLinear kernel;
  int64_t input = 0, weights = 0, result = 0;
};

} // namespace

/// The tiles pack their weights alike, and the first is the largest.
static Error planFloat(WeightedOpInterface op, const std::vector<Tile> &tiles,
                       Layout layout, PlanBuilder &builder) {
  const FloatLinear &kernel = tiles.front().kernel;
  Slot input = builder.convert(builder.getReal(op.getInput()), layout);
  QO_ASSIGN(Slot weights, packWeights(op, kernel, builder));
  bool hasBias = op.getBias() != nullptr;
  Slot bias = hasBias ? builder.getReal(op.getBias())
                      : builder.addConstant(Tensor(describeBytes(0)));
  Slot result = builder.addTensor(
      {ElementType::F32, builder.getShape(op->getResult(0)), layout});
  size_t room = llvm::alignTo(
      std::max(kernel.getScratchSize(), tiles.back().kernel.getScratchSize()),
      Tensor::kAlignment);
  Slot scratch = builder.addTensor(describeBytes(room));
  builder.addStep({input, weights, bias}, {result, scratch}, [=](Frame frame) {
    auto run = [&](int64_t first, int64_t end) -> Error {
      Tensor own = first == 0 ? frame[scratch] : Tensor(describeBytes(room));
      for (const Tile &tile : ArrayRef(tiles).slice(first, end - first))
        QO_TRY(tile.kernel.run(frame.getFloats(input) + tile.input,
                               frame.getFloats(weights) + tile.weights,
                               hasBias ? frame.getFloats(bias) : nullptr,
                               frame.getFloats(result) + tile.result,
                               own.getData()));
      return Error::success();
    };
    // A tile is always worth a thread.
    return tryShareRange(std::ssize(tiles), /*cost=*/INT32_MAX, run);
  });
  builder.setReal(op->getResult(0), result);
  return Error::success();
}

/// Returns how a `RoundedLinear` gets the floats of the weights, or null if the
/// layer is not to be one.
static RoundedLinear::WeightReader findRoundable(WeightedOpInterface op,
                                                 int64_t depth, int64_t columns,
                                                 const PlanBuilder &builder) {
  using Rounding = NodeCache::Rounding;
  NodeCache &cache = builder.getCache();
  if (cache.getRounding() == Rounding::None ||
      !RoundedLinear::pays(depth, columns))
    return nullptr;
  RoundedLinear::WeightReader read;
  if (auto decode = op.getWeights().getDefiningOp<DecodeOp>()) {
    // Narrower weights and GGUF's are those of models too large to hold twice.
    if (auto encoded = decode.readConstants();
        encoded && encoded->encoding.element.bits == 8 &&
        encoded->encoding.layout == BlockType::None)
      read = [=] { return encoded->decode(); };
  } else if (cache.getRounding() == Rounding::All &&
             hasFixedWeights(op, builder) && isF32Tensor(op.getWeights()) &&
             !roundsDynamically(op)) {
    read = [floats = builder.getConstant(op.getWeights())] { return floats; };
  }
  return read && cache.mayRepack(op, depth * columns * sizeof(int16_t))
             ? read
             : nullptr;
}

/// Plans a `RoundedLinear`, which multiplies the input's last axis by one
/// matrix.
static Error planRounded(WeightedOpInterface op,
                         const RoundedLinear::WeightReader &read, int64_t depth,
                         int64_t columns, bool isDepthMajor, Layout layout,
                         PlanBuilder &builder) {
  using Entry = std::pair<Value, std::shared_ptr<const RoundedLinear>>;
  auto create = [&] {
    auto kernel =
        std::make_shared<RoundedLinear>(read, depth, columns, isDepthMajor);
    builder.getCache().defer([=] {
      kernel->pack();
      return Error::success();
    });
    return Entry(op.getWeights(), kernel);
  };
  QO_ASSIGN(Entry entry,
            builder.getCache().getOrCreate<Entry>(
                op,
                [&](const Entry &old) { return old.first == op.getWeights(); },
                create));

  SmallVector<Slot> reads{
      builder.convert(builder.getReal(op.getInput()), layout)};
  if (op.getBias())
    reads.push_back(builder.getReal(op.getBias()));
  Slot result = builder.addTensor(
      {ElementType::F32, builder.getShape(op->getResult(0)), layout});
  builder.addStep(
      reads, result,
      [=, kernel = entry.second, clamp = getFusedClamp(op)](Frame frame) {
        kernel->run(frame.getFloats(reads[0]),
                    frame[result].getNumElements() / columns,
                    reads.size() > 1 ? frame.getFloats(reads[1]) : nullptr,
                    clamp, frame.getFloats(result));
        return Error::success();
      });
  builder.setReal(op->getResult(0), result);
  return Error::success();
}

/// Rejects an empty input, for which oneDNN would leave the result unwritten.
static Error checkNotEmpty(WeightedOpInterface op, const PlanBuilder &builder) {
  Shape shape = builder.getShape(op.getInput());
  if (getNumElements(shape) == 0)
    return makeError("the input of shape {0} is empty", formatShape(shape));
  return Error::success();
}

template <typename Op>
static Error planConv(Op op, PlanBuilder &builder) {
  QO_TRY(checkNotEmpty(op, builder));
  QO_ASSIGN(ConvGeometry geometry, op.getGeometry(builder));
  if (isQuantized(op.getInput().getType()))
    return planIntegerConv(op, geometry, builder);
  bool isPointwise = geometry.groups == 1 &&
                     llvm::all_of(geometry.window, [](const WindowAxis &axis) {
                       return axis.kernel == 1 && axis.stride == 1 &&
                              axis.padBefore == 0 && axis.output == axis.input;
                     });
  if (auto read = isPointwise ? findRoundable(op, geometry.inputChannels,
                                              geometry.outputChannels, builder)
                              : nullptr)
    return planRounded(op, read, geometry.inputChannels,
                       geometry.outputChannels, geometry.isTransposed,
                       Layout::ChannelsLast, builder);
  QO_ASSIGN(FloatLinear kernel,
            FloatLinear::createConv(geometry, op.getBias() != nullptr,
                                    getFusedClamp(op)));
  return planFloat(op, {{kernel}}, Layout::ChannelsLast, builder);
}

/// Plans a plain loop, since oneDNN has neither f64 nor empty sums.
static Error planPlainMatMul(MatMulOp op, PlanBuilder &builder) {
  auto reads = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    return builder.getReal(operand, ElementType::F64);
  });
  TensorDesc desc{ElementType::F64, builder.getShape(op)};
  // The loop sees all three tensors as `[batch..., rows, columns, depth]`.
  Shape shape = desc.shape;
  shape.push_back(builder.getShape(op.getInput()).back());
  SmallVector<Shape> strides{
      desc.getStrides(),
      builder.describe(reads[0]).getBroadcastStrides(desc.getRank()),
      builder.describe(reads[1]).getBroadcastStrides(desc.getRank())};
  strides[0].push_back(0);
  strides[1].insert(strides[1].end() - 1, 0);
  if (!op.getTransposed())
    std::swap(strides[2].back(), strides[2].end()[-2]);
  strides[2].insert(strides[2].end() - 2, 0);
  Slot result = builder.addTensor(desc);
  builder.addStep(
      reads, result,
      [=, loop = StridedLoop(shape, strides),
       clamp = getFusedClamp(op)](Frame frame) {
        MutableArrayRef<double> out = frame[result].getValues<double>();
        for (auto [index, sum] : llvm::enumerate(out))
          sum =
              reads.size() > 2
                  ? frame[reads[2]].getData<double>()[index % desc.shape.back()]
                  : 0;
        if (shape.back() != 0)
          loop.forEachRow([&](ShapeRef offsets) {
            for (int64_t i = 0; i < loop.getRowLength(); ++i) {
              auto at = [&](size_t array) {
                return offsets[array] + i * loop.getRowStride(array);
              };
              out[at(0)] += frame[reads[0]].getData<double>()[at(1)] *
                            frame[reads[1]].getData<double>()[at(2)];
            }
          });
        for (double &sum : out)
          sum = std::clamp<double>(sum, clamp.min, clamp.max);
        return Error::success();
      });
  builder.setReal(op, result);
  return Error::success();
}

/// Returns a reader for the rows of weights that are halves or packed blocks,
/// so that no run expands the whole matrix. It is null for other weights.
static RowReader findRowReader(Value weights, const PlanBuilder &builder) {
  if (builder.getConstant(weights) || !isFixed(weights))
    return nullptr;
  if (auto decode = weights.getDefiningOp<DecodeOp>()) {
    if (!decode.getFormat().isPacked)
      return nullptr;
    return [all = decode.readConstants().value_or(EncodedTensor())](
               int64_t first, const Tensor &rows) {
      all.borrowRows(first, rows.getShape()[0]).decodeInto(rows);
    };
  }
  return [all = getHeldElements(weights)](int64_t first, const Tensor &rows) {
    TensorDesc desc = rows.getDesc().with(all.getElementType());
    size_t rowBytes = desc.getByteSize() / desc.shape[0];
    widenInto(Tensor::borrow(desc, all.getData() + first * rowBytes), rows);
  };
}

static Error planStreamed(MatMulOp op, RowReader readRows,
                          PlanBuilder &builder) {
  SmallVector<Slot> reads{
      builder.convert(builder.getReal(op.getInput()), Layout::RowMajor)};
  if (op.getBias())
    reads.push_back(builder.getReal(op.getBias()));
  Slot result = builder.addTensor({ElementType::F32, builder.getShape(op)});
  builder.addStep(reads, result, [=, clamp = getFusedClamp(op)](Frame frame) {
    multiplyStreamed(frame[reads[0]], readRows,
                     reads.size() > 1 ? frame.getFloats(reads[1]) : nullptr,
                     clamp, frame[result]);
    return Error::success();
  });
  builder.setReal(op, result);
  return Error::success();
}

/// Threads share a long product on oneDNN by tiles. The tiles do not depend on
/// the number of threads, so neither do the sums.
static constexpr int64_t kTileRows = 256;

static Error planMatMul(MatMulOp op, PlanBuilder &builder) {
  if (op.getType().getElementType().isF64() ||
      (isF32Tensor(op) && builder.getShape(op.getInput()).back() == 0))
    return planPlainMatMul(op, builder);
  QO_TRY(checkNotEmpty(op, builder));
  if (isQuantized(op.getInput().getType()))
    return planIntegerMatMul(op, builder);
  Shape lhs = builder.getShape(op.getInput());
  Shape rhs = builder.getShape(op.getWeights());
  Shape result = builder.getShape(op);
  if (op.getTransposed())
    std::swap(rhs.back(), rhs[rhs.size() - 2]);
  if (rhs.size() == 2) {
    if (planDynamicMatMul(op, builder))
      return Error::success();
    if (auto read = findRoundable(op, rhs[0], rhs[1], builder))
      return planRounded(op, read, rhs[0], rhs[1], !op.getTransposed(),
                         Layout::RowMajor, builder);
    if (RowReader readRows = op.getTransposed()
                                 ? findRowReader(op.getWeights(), builder)
                                 : nullptr)
      return planStreamed(op, std::move(readRows), builder);
    // One tall matrix is faster than a batch of short ones.
    lhs = {getNumElements(ShapeRef(lhs).drop_back()), lhs.back()};
    result = {lhs.front(), result.back()};
  }
  bool repacks =
      (hasFixedWeights(op, builder) || findDecodedOnce(op.getWeights())) &&
      builder.getCache().mayRepack(op, getNumElements(rhs) * sizeof(float));
  auto create = [&](ShapeRef left, ShapeRef right, ShapeRef product,
                    bool packs) {
    return FloatLinear::createMatMul(
        expandToRank(left, product.size()), expandToRank(right, product.size()),
        product, op.getTransposed(), packs, op.getBias() != nullptr,
        getFusedClamp(op));
  };
  int64_t rows = lhs.end()[-2];
  int64_t depth = lhs.back();
  int64_t columns = rhs.back();
  if (rows < 2 * kTileRows || (repacks && rhs.size() == 2) ||
      ShapeRef(lhs).drop_back(2) != ShapeRef(rhs).drop_back(2)) {
    QO_ASSIGN(FloatLinear whole, create(lhs, rhs, result, repacks));
    return planFloat(op, {{whole}}, Layout::RowMajor, builder);
  }

  auto createTile = [&](int64_t count) {
    return create({count, depth}, {depth, columns}, {count, columns},
                  /*packs=*/false);
  };
  QO_ASSIGN(FloatLinear full, createTile(kTileRows));
  QO_ASSIGN(FloatLinear last, createTile((rows - 1) % kTileRows + 1));
  std::vector<Tile> tiles;
  for (int64_t matrix : llvm::seq(getNumElements(ShapeRef(lhs).drop_back(2))))
    for (int64_t row = 0; row < rows; row += kTileRows)
      tiles.push_back({row + kTileRows < rows ? full : last,
                       (matrix * rows + row) * depth, matrix * depth * columns,
                       (matrix * rows + row) * columns});
  return planFloat(op, tiles, Layout::RowMajor, builder);
}

static Error planBatchNorm(BatchNormOp op, PlanBuilder &builder) {
  Slot input = builder.getReal(op.getInput());
  TensorDesc desc = builder.describe(input);
  SmallVector<Slot> parameters;
  for (Value parameter : op.getOperands().drop_front())
    parameters.push_back(builder.getStored(parameter));

  Shape perChannel(desc.getRank(), 1);
  perChannel[1] = desc.shape[1];
  Slot factors = builder.addTensor({ElementType::F32, perChannel});
  Slot terms = builder.addTensor({ElementType::F32, perChannel});
  builder.addStep(parameters, {factors, terms}, [=](Frame frame) {
    ChannelAffine affine = BatchNormOp(op).getAffine(llvm::map_to_vector(
        parameters, [&](Slot slot) { return frame[slot]; }));
    llvm::copy(affine.factors, frame.getFloats(factors));
    llvm::copy(affine.terms, frame.getFloats(terms));
    return Error::success();
  });

  Slot result = builder.addElementwise(
      {input, factors, terms}, desc,
      [](ArrayRef<Tensor> in, const Tensor &out) -> Error {
        QO_TRY(applyBinary(BinaryKind::Mul, in[0], in[1], out));
        return applyBinary(BinaryKind::Add, out, in[2], out);
      });
  builder.setReal(op, result);
  return Error::success();
}

static Error planLayerNorm(LayerNormOp op, PlanBuilder &builder) {
  SmallVector<Slot> reads{
      builder.convert(builder.getReal(op.getInput()), Layout::RowMajor)};
  for (Value parameter : op.getParameters())
    reads.push_back(builder.getReal(parameter));
  TensorDesc desc = builder.describe(reads[0]);
  Slot result = builder.addElementwise(
      reads, desc,
      [epsilon = op.getEpsilon().convertToFloat(), centers = !op.getRms()](
          ArrayRef<Tensor> in, const Tensor &out) -> Error {
        normalizeRows(in[0], out.getShape().back(), epsilon, centers, out);
        for (auto [parameter, kind] : llvm::zip(
                 in.drop_front(), std::array{BinaryKind::Mul, BinaryKind::Add}))
          QO_TRY(applyBinary(kind, out, parameter, out));
        return Error::success();
      },
      desc.getRank() - 1);
  builder.setReal(op, result);
  return Error::success();
}

void quantopt::attachLinearEvaluators(MLIRContext &context) {
  attachEvaluator<planLayerNorm, LayerNormOp>(context);
  attachEvaluator<planConv<ConvOp>, ConvOp>(context);
  attachEvaluator<planConv<ConvTransposeOp>, ConvTransposeOp>(context);
  attachEvaluator<planMatMul, MatMulOp>(context);
  attachEvaluator<planBatchNorm, BatchNormOp>(context);
}
