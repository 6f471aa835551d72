//===- IntegerEvaluators.cpp - Convolution and matmul on integers ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LinearEvaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Kernels/IntegerLinear.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Packed = std::shared_ptr<const IntegerLinear>;

/// Returns what `pack` makes of the weights of `op`, for all plans. It is null
/// until the threads that are about to run have done that.
static std::shared_ptr<const Packed>
packOnce(Operation *op, NodeCache &cache, const std::function<Packed()> &pack) {
  using Entry = std::shared_ptr<Packed>;
  return llvm::cantFail(cache.getOrCreate<Entry>(
      op, [](const Entry &) { return true; },
      [&] {
        auto entry = std::make_shared<Packed>();
        cache.defer([=] {
          *entry = pack();
          return Error::success();
        });
        return entry;
      }));
}

static bool hasIntegerBias(WeightedOpInterface op) {
  return op.getBias() && isQuantized(op.getBias().getType());
}

namespace {
/// The operands of a weighted op, and how to pack its weights.
struct IntegerOperands {
  IntegerOperands(WeightedOpInterface op, const ConvGeometry &geometry,
                  int64_t depth, Layout layout, PlanBuilder &builder)
      : geometry(geometry),
        inputParams(getQuantParams(op.getInput().getType())),
        weightParams(getQuantParams(op.getWeights().getType())),
        input(builder.convert(builder.getStored(op.getInput()), layout)),
        weights(builder.convert(builder.getStored(op.getWeights()),
                                Layout::RowMajor)),
        bias(hasIntegerBias(op)
                 ? builder.getStored(op.getBias())
                 : builder.addConstant(Tensor::vectorOf<int32_t>({}))) {
    Tensor biasValues = hasIntegerBias(op) ? getConstant(op.getBias())
                                           : Tensor::vectorOf<int32_t>({});
    int64_t maxBias = biasValues ? 0 : INT32_MAX;
    if (biasValues)
      for (int64_t value : biasValues.getValues<int32_t>())
        maxBias = std::max(maxBias, std::abs(value));
    sumType =
        IntegerLinear::getSumType(inputParams, weightParams, depth, maxBias);
    sums = builder.addTensor(
        {sumType, builder.getShape(op->getResult(0)), layout});

    Tensor weightValues = getConstant(op.getWeights());
    bool isOneMatrix = !geometry.window.empty() || op.getFilterLayout();
    if (weightValues && biasValues && isOneMatrix)
      prepacked = packOnce(op, builder.getCache(), [=, *this] {
        return pack(weightValues, biasValues);
      });
  }

  Packed pack(const Tensor &weightValues, const Tensor &biasValues) const {
    if (prepacked)
      return *prepacked;
    return IntegerLinear::create(geometry, weightValues, weightParams,
                                 biasValues.getValues<int32_t>(), sumType,
                                 inputParams);
  }

  ConvGeometry geometry;
  QuantParams inputParams, weightParams;
  Slot input, weights, bias, sums;
  ElementType sumType;
  std::shared_ptr<const Packed> prepacked;
};

} // namespace

/// Clamps sums to i32 and to `clamp`, without a detour through floats.
static void narrowSums(const Tensor &sums, const QuantParams &params,
                       Clamp clamp, const Tensor &result) {
  params.granularity.forEachRun(
      sums.getDesc(), [&](const Granularity::Run &run) {
        for (int64_t i = 0; i < run.length; ++i) {
          size_t group = run.group + i * run.groupStride;
          result.getData<int32_t>()[run.offset + i] = static_cast<int32_t>(
              std::clamp(sums.getData<int64_t>()[run.offset + i],
                         params.quantize(clamp.min, group),
                         params.quantize(clamp.max, group)));
        }
      });
}

/// Whether `clamp` changes nothing of what is then quantized with `params`.
static bool saturatesWithin(const QuantParams &params, Clamp clamp) {
  return llvm::all_of(llvm::seq(params.scales.size()), [&](size_t group) {
    return params.quantize(clamp.min, group) == params.type.getMin() &&
           params.quantize(clamp.max, group) == params.type.getMax();
  });
}

/// `bias` holds floats, and may be null.
static Error dequantizeSums(const Tensor &sums, const QuantParams &params,
                            const Tensor &bias, Clamp clamp,
                            const Tensor &real) {
  dequantizeInto(sums, params, real);
  if (bias)
    return applyBinary(BinaryKind::Add, real, bias, real, clamp);
  if (!clamp.isIdentity())
    applyClamp(real.getData<float>(), real.getData<float>(),
               real.getNumElements(), clamp);
  return Error::success();
}

/// Turns the exact sums into the result's type.
static void setResult(WeightedOpInterface op, const IntegerOperands &operands,
                      PlanBuilder &builder) {
  Value result = op->getResult(0);
  TensorDesc desc = builder.describe(operands.sums);
  QuantParams params = getSumParams(operands.inputParams, operands.weightParams,
                                    operands.geometry.outputChannels,
                                    op.getChannelAxis(desc.getRank()));
  Clamp clamp = getFusedClamp(op);

  if (getTensorType(result).getElementType().isInteger())
    return builder.setReal(result, operands.sums);
  if (getStorageType(result.getType()) == ElementType::I32) {
    Slot wide = builder.convert(operands.sums, ElementType::I64);
    builder.setStored(result, builder.addElementwiseMap(
                                  wide, ElementType::I32,
                                  [=](const Tensor &in, const Tensor &out) {
                                    narrowSums(in, params, clamp, out);
                                  },
                                  params.granularity.axis));
    return;
  }
  if (isQuantized(result.getType()) &&
      saturatesWithin(getQuantParams(result.getType()), clamp))
    clamp = {};
  SmallVector<Slot> reads{operands.sums};
  if (op.getBias() && !hasIntegerBias(op)) {
    Shape perChannel(desc.getRank(), 1);
    perChannel[op.getChannelAxis(desc.getRank())] =
        operands.geometry.outputChannels;
    reads.push_back(
        builder.reshape(builder.getStored(op.getBias()), perChannel));
  }
  auto toReal = [=](ArrayRef<Tensor> in, const Tensor &real) {
    return dequantizeSums(in[0], params, in.size() > 1 ? in[1] : Tensor(),
                          clamp, real);
  };
  builder.setReal(result,
                  builder.addElementwise(reads, desc.with(ElementType::F32),
                                         toReal, params.granularity.axis));
}

Error quantopt::planIntegerConv(WeightedOpInterface op,
                                const ConvGeometry &geometry,
                                PlanBuilder &builder) {

  IntegerOperands with(op, geometry,
                       geometry.getNumTaps() * geometry.inputChannels /
                           geometry.groups,
                       Layout::ChannelsLast, builder);
  builder.addStep({with.input, with.weights, with.bias}, with.sums,
                  [with](Frame frame) {
                    with.pack(frame[with.weights], frame[with.bias])
                        ->run(with.geometry, frame[with.input],
                              with.inputParams.zeroPoints[0], frame[with.sums]);
                    return Error::success();
                  });
  setResult(op, with, builder);
  return Error::success();
}

/// Views the matrix at `index` of `batch`, which spans its last `rank` axes.
static Tensor getMatrix(const Tensor &batch, int64_t index, size_t rank) {
  TensorDesc desc{batch.getElementType(),
                  Shape(batch.getShape().take_back(rank))};
  return Tensor::borrow(desc, batch.getData() + index * desc.getByteSize());
}

Error quantopt::planIntegerMatMul(MatMulOp op, PlanBuilder &builder) {
  Shape lhs = builder.getShape(op.getInput());
  Shape rhs = builder.getShape(op.getWeights());
  Shape result = builder.getShape(op);
  ConvGeometry geometry{.inputChannels = lhs.back(),
                        .outputChannels = result.back(),
                        .isTransposed = !op.getTransposed()};
  IntegerOperands with(op, geometry, lhs.back(), Layout::RowMajor, builder);

  // With one matrix of weights, the whole batch is one product.
  size_t matrixRank = rhs.size() == 2 ? result.size() : 2;
  size_t batchRank = result.size() - matrixRank;
  auto getBatchStrides = [&](ShapeRef shape, size_t rank) {
    return TensorDesc{.shape = Shape(shape.drop_back(rank))}
        .getBroadcastStrides(batchRank);
  };
  StridedLoop batch(ShapeRef(result).take_front(batchRank),
                    {getBatchStrides(result, matrixRank),
                     getBatchStrides(lhs, matrixRank),
                     getBatchStrides(rhs, 2)});

  auto kernel = [with, batch, matrixRank](Frame frame) {
    batch.forEachRow([&](ShapeRef offsets) {
      for (int64_t i = 0; i < batch.getRowLength(); ++i) {
        auto at = [&](size_t array) {
          return offsets[array] + i * batch.getRowStride(array);
        };
        with.pack(getMatrix(frame[with.weights], at(2), 2), frame[with.bias])
            ->run(with.geometry,
                  getMatrix(frame[with.input], at(1), matrixRank),
                  with.inputParams.zeroPoints[0],
                  getMatrix(frame[with.sums], at(0), matrixRank));
      }
    });
    return Error::success();
  };
  builder.addStep({with.input, with.weights, with.bias}, with.sums, kernel);
  setResult(op, with, builder);
  return Error::success();
}

bool quantopt::planDynamicMatMul(MatMulOp op, PlanBuilder &builder) {
  auto rounding = op.getInput().getDefiningOp<RoundDynamicOp>();
  auto decode = op.getWeights().getDefiningOp<DecodeOp>();
  if (!rounding || rounding.getBlock() ||
      !builder.isBound(rounding.getInput()) || !decode || !isF32Tensor(op) ||
      decode.getType().getRank() != 2)
    return false;
  std::optional<EncodedTensor> weights = decode.readConstants();
  size_t outputAxis = op.getTransposed() ? 0 : 1;
  if (!weights || weights->encoding.block.blockSize != 0 ||
      weights->encoding.block.axis.value_or(outputAxis) != outputAxis)
    return false;
  ConvGeometry geometry{.inputChannels = weights->shape[1 - outputAxis],
                        .outputChannels = weights->shape[outputAxis],
                        .isTransposed = !op.getTransposed()};
  // No zero point is further from the other bytes than 0 is.
  QuantParams anyBytes{{8, /*isSigned=*/false}, {1}, {0}};
  QuantParams weightParams = weights->getParams();
  if (IntegerLinear::getSumType(anyBytes, weightParams, geometry.inputChannels,
                                0) != ElementType::I32)
    return false;
  auto kernel = packOnce(op, builder.getCache(), [=] {
    return IntegerLinear::create(geometry, weights->parts[0], weightParams, {},
                                 ElementType::I32, anyBytes);
  });

  Slot input =
      builder.convert(builder.getReal(rounding.getInput()), Layout::RowMajor);
  SmallVector<Slot> reads{input};
  if (op.getBias())
    reads.push_back(builder.getReal(op.getBias()));
  Slot result = builder.addTensor({ElementType::F32, builder.getShape(op)});
  auto run = [=, clamp = getFusedClamp(op)](Frame frame) {
    // Each band reads all weights again, and its sums should stay in a cache.
    constexpr int64_t kBandRows = 160;
    int64_t depth = geometry.inputChannels;
    int64_t columns = geometry.outputChannels;
    QuantParams params = findDynamicParams(frame[input]);
    QuantParams sumParams = getSumParams(params, weightParams, columns, 1);
    auto runBands = [&](int64_t first, int64_t end) -> Error {
      for (int64_t left = llvm::divideCeilSigned(end - first, kBandRows);
           left > 0; --left) {
        int64_t rows = (end - first) / left;
        Tensor bytes =
            quantize(Tensor::borrow({ElementType::F32, {rows, depth}},
                                    frame.getFloats(input) + first * depth),
                     params);
        // Each float takes the place of its sum.
        Tensor sums = Tensor::borrow({ElementType::I32, {rows, columns}},
                                     frame.getFloats(result) + first * columns);
        (*kernel)->run(geometry, bytes, params.zeroPoints[0], sums);
        QO_TRY(dequantizeSums(
            sums, sumParams, reads.size() > 1 ? frame[reads[1]] : Tensor(),
            clamp, sums.viewAs(sums.getDesc().with(ElementType::F32))));
        first += rows;
      }
      return Error::success();
    };
    return tryShareRange(frame[result].getNumElements() / columns,
                         depth + columns, runBands);
  };
  builder.addStep(reads, result, run);
  builder.setReal(op, result);
  return true;
}
