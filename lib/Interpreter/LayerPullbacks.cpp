//===- LayerPullbacks.cpp - Gradients through layers and pools ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pullbacks.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using enum BinaryKind;

static Tensor allocateBytes(size_t size) {
  return Tensor({ElementType::U8, {static_cast<int64_t>(size)}});
}

static Expected<Tensor> runKernel(const FloatLinear &kernel,
                                  const Tensor &input, const Tensor &weights,
                                  TensorDesc desc) {
  Tensor result(std::move(desc));
  QO_TRY(kernel.run(input.convertTo(result.getDesc().layout).getData<float>(),
                    weights.getData(), nullptr, result.getData<float>(),
                    allocateBytes(kernel.getScratchSize()).getData()));
  return result;
}

/// The pullback of a convolution is the transposed one with the same weights,
/// and the other way round.
template <typename Op>
static Expected<Pullback> pullConv(Op op, const Operand &at) {
  struct Entry {
    Shape shape;
    FloatLinear kernel;
    Tensor packed;
  };
  TensorDesc desc = at.describe().with(Layout::ChannelsLast);
  auto create = [&]() -> Expected<Entry> {
    QO_ASSIGN(ConvGeometry geometry, op.getGeometry(at));
    geometry.isTransposed = !geometry.isTransposed;
    std::swap(geometry.inputChannels, geometry.outputChannels);
    for (WindowAxis &axis : geometry.window) {
      if (geometry.isTransposed)
        axis.padAfter = axis.getOverhang();
      std::swap(axis.input, axis.output);
    }
    QO_ASSIGN(FloatLinear kernel,
              FloatLinear::createConv(geometry, /*hasBias=*/false, {}));
    Tensor weights = at.get(1).convertTo(Layout::RowMajor);
    if (kernel.getPackedSize() == 0)
      return Entry{desc.shape, kernel, weights};
    Tensor packed = allocateBytes(kernel.getPackedSize());
    QO_TRY(kernel.pack(weights.getData<float>(), packed.getData()));
    return Entry{desc.shape, kernel, packed};
  };
  auto fits = [&](const Entry &old) { return old.shape == desc.shape; };
  QO_ASSIGN(Entry entry, isConstant(op.getWeights())
                             ? at.cache.getOrCreate<Entry>(op, fits, create)
                             : create());
  return [=](const Tensor &gradient) {
    return runKernel(entry.kernel, gradient, entry.packed, desc);
  };
}

/// Returns the matrix product, with the last two axes of `rhs` swapped if
/// asked.
static Expected<Tensor> multiply(const Tensor &lhs, const Tensor &rhs,
                                 bool transposes) {
  size_t rank = std::max(lhs.getRank(), rhs.getRank());
  Shape left = expandToRank(lhs.getShape(), rank);
  Shape right = expandToRank(rhs.getShape(), rank);
  if (transposes)
    std::swap(right[rank - 1], right[rank - 2]);
  QO_ASSIGN(Shape shape, broadcastShapes(ShapeRef(left).drop_back(2),
                                         ShapeRef(right).drop_back(2)));
  shape.append({left[rank - 2], right.back()});
  QO_ASSIGN(FloatLinear kernel, FloatLinear::createMatMul(
                                    left, right, shape, transposes,
                                    /*packRhs=*/false, /*hasBias=*/false, {}));
  return runKernel(kernel, lhs, rhs.convertTo(Layout::RowMajor),
                   {ElementType::F32, shape});
}

static Tensor swapLastAxes(const Tensor &tensor) {
  Shape shape(tensor.getShape());
  int64_t columns = shape.back();
  int64_t rows = shape.end()[-2];
  std::swap(shape.back(), shape.end()[-2]);
  // Putting axis 1 last in memory transposes each matrix.
  return tensor.convertTo(Layout::RowMajor)
      .reshape({tensor.getNumElements() / rows / columns, rows, columns})
      .convertTo(Layout::ChannelsLast)
      .reshape(shape);
}

static Pullback pullMatMul(MatMulOp op, const Operand &at) {
  Tensor other = at.index == 0 ? at.get(1) : at.get(0);
  bool isTransposed = op.getTransposed();
  if (at.index == 1 && !isTransposed)
    other = swapLastAxes(other);
  return [=, index = at.index, shape = at.describe().shape](
             const Tensor &gradient) -> Expected<Tensor> {
    QO_ASSIGN(Tensor product,
              index == 0     ? multiply(gradient, other, !isTransposed)
              : index == 2   ? gradient
              : isTransposed ? multiply(swapLastAxes(gradient), other, false)
                             : multiply(other, gradient, false));
    return sumTo(product, shape);
  };
}

static Tensor sumAlong(const Tensor &tensor, size_t axis) {
  Shape shape(tensor.getShape());
  shape[axis] = 1;
  return sumTo(tensor, shape);
}

static Pullback pullSoftmax(SoftmaxOp op, const Operand &at) {
  size_t axis = op.getAxis();
  if (op.getLog())
    return
        [axis, shares = mapFloats(at.getResult(), expf)](const Tensor &each) {
          return combine(Sub, each, combine(Mul, shares, sumAlong(each, axis)));
        };
  return [axis, shares = at.getResult()](const Tensor &gradient) {
    Tensor mean = sumAlong(combine(Mul, gradient, shares), axis);
    return combine(Mul, combine(Sub, gradient, mean), shares);
  };
}

static Pullback pullLayerNorm(LayerNormOp op, const Operand &at) {
  Tensor input = at.get().convertTo(Layout::RowMajor);
  auto average = [](const Tensor &tensor) {
    return scale(sumAlong(tensor, tensor.getRank() - 1),
                 1 / static_cast<float>(tensor.getShape().back()));
  };
  auto center = [=, isRms = op.getRms()](const Tensor &tensor) {
    return isRms ? tensor : combine(Sub, tensor, average(tensor));
  };
  input = center(input);
  Tensor gains =
      mapFloats(average(combine(Mul, input, input)),
                [epsilon = op.getEpsilon().convertToFloat()](float power) {
                  return 1 / std::sqrt(power + epsilon);
                });
  return [=, normal = combine(Mul, input, gains),
          factors = op.getParameters().empty() ? Tensor() : at.get(1)](
             const Tensor &gradient) {
    Tensor inner = center(factors ? combine(Mul, gradient, factors) : gradient);
    Tensor along = combine(Mul, normal, average(combine(Mul, inner, normal)));
    return combine(Mul, combine(Sub, inner, along), gains);
  };
}

static Pullback pullBatchNorm(BatchNormOp op, const Operand &at) {
  Shape shape(at.describe().getRank() - 1, 1);
  shape.front() = at.describe().shape[1];
  ChannelAffine affine = op.getAffine(ArrayRef(at.run.operands).drop_front());
  return [factors = Tensor::copyOf<double>(shape, affine.factors)
                        .convertTo(ElementType::F32)](const Tensor &gradient) {
    return combine(Mul, gradient, factors);
  };
}

/// `shape` is that of the result, with an extent of 1 for each reduced axis.
static Pullback pullReduction(ReduceKind kind, const Shape &shape,
                              const Operand &at) {
  auto keepAxes = [shape](const Tensor &tensor) {
    return tensor.convertTo(Layout::RowMajor).reshape(shape);
  };
  Tensor input = at.get();
  Tensor result = keepAxes(at.getResult());
  Tensor slopes;
  if (kind == ReduceKind::Sum || kind == ReduceKind::Mean) {
    float slope = kind == ReduceKind::Sum
                      ? 1
                      : static_cast<float>(result.getNumElements()) /
                            static_cast<float>(input.getNumElements());
    slopes = mapFloats(input, [slope](float) { return slope; });
  } else if (kind == ReduceKind::Prod) {
    slopes = mapFloats(combine(Div, result, input), [](float others) {
      return std::isfinite(others) ? others : 0;
    });
  } else {
    // Equal extremes share the gradient.
    slopes = mapFloats(combine(Sub, input, result),
                       [](float gap) { return gap == 0 ? 1.0F : 0.0F; });
    slopes = combine(Div, slopes, sumTo(slopes, shape));
  }
  return
      [=](const Tensor &each) { return combine(Mul, slopes, keepAxes(each)); };
}

static Pullback pullReduce(ReduceOp op, const Operand &at) {
  Shape shape = at.describe().shape;
  for (int64_t axis : op.getAxes())
    shape[axis] = 1;
  return pullReduction(op.getKind(), shape, at);
}

template <typename Op>
static Expected<Pullback> pullPool(Op op, const Operand &at) {
  QO_ASSIGN(Window window, op.getWindow(at));
  return [=, taps = WindowTaps(window),
          input = at.get().convertTo(Layout::ChannelsLast),
          result = at.getResult().convertTo(Layout::ChannelsLast)](
             const Tensor &gradient) mutable {
    Tensor sums = makeZeros(input.getDesc());
    Tensor arranged = gradient.convertTo(Layout::ChannelsLast);
    int64_t channels = input.getShape()[1];
    int64_t numPixels = taps.getNumOutputPixels();
    std::vector<float> left(channels);
    for (int64_t pixel : llvm::seq(input.getShape()[0] * numPixels)) {
      std::copy_n(arranged.getData<float>() + pixel * channels, channels,
                  left.begin());
      const float *tops = result.getData<float>() + pixel * channels;
      float share = 1;
      if constexpr (std::is_same_v<Op, AvgPoolOp>)
        share /= static_cast<float>(
            taps.getDivisor(pixel % numPixels, op.getCountPadding()));
      taps.forEachTap(pixel % numPixels, [&](int64_t, int64_t source) {
        source += pixel / numPixels * taps.getNumInputPixels();
        float *sum = sums.getData<float>() + source * channels;
        const float *values = input.getData<float>() + source * channels;
        // The first of equal maxima gets the whole gradient.
        for (int64_t i = 0; i < channels; ++i)
          if (std::is_same_v<Op, AvgPoolOp>)
            sum[i] += share * left[i];
          else if (values[i] == tops[i])
            sum[i] += std::exchange(left[i], 0);
      });
    }
    return sums;
  };
}

static Pullback pullResize(ResizeOp op, const Operand &at) {
  return [tables = op.getTables(at), shape = at.describe().shape,
          isNearest = op.getMode() == ResizeMode::Nearest](Tensor gradient) {
    for (const auto &[axis, table] : llvm::reverse(tables)) {
      TensorDesc desc = gradient.getDesc();
      auto [outer, extent, inner] = desc.splitAt(axis);
      desc.shape[axis] = shape[axis];
      Tensor sums = makeZeros(desc);
      for (int64_t line : llvm::seq(outer))
        for (auto [entry, source] : llvm::enumerate(table.indices)) {
          const float *from = gradient.getData<float>() +
                              (line * extent + entry / table.width) * inner;
          float *to =
              sums.getData<float>() + (line * shape[axis] + source) * inner;
          float weight = isNearest ? 1 : table.weights[entry];
          for (int64_t i = 0; i < inner; ++i)
            to[i] += weight * from[i];
        }
      gradient = sums;
    }
    return gradient;
  };
}

Expected<Pullback> quantopt::findLayerPullback(const Operand &at) {
  if (auto product = dyn_cast<MatMulOp>(at.run.node))
    return pullMatMul(product, at);
  if (at.index != 0)
    return Pullback();
  return llvm::TypeSwitch<Operation *, Expected<Pullback>>(at.run.node)
      .Case<ConvOp, ConvTransposeOp>([&](auto op) { return pullConv(op, at); })
      .Case<AvgPoolOp, MaxPoolOp>([&](auto op) { return pullPool(op, at); })
      .Case([&](SoftmaxOp op) { return pullSoftmax(op, at); })
      .Case([&](LayerNormOp op) { return pullLayerNorm(op, at); })
      .Case([&](BatchNormOp op) { return pullBatchNorm(op, at); })
      .Case([&](ReduceOp op) { return pullReduce(op, at); })
      .Case([&](ResizeOp op) { return pullResize(op, at); })
      .Case([&](GlobalAvgPoolOp op) {
        return pullReduction(ReduceKind::Mean, at.getShape(op), at);
      })
      .Default([](Operation *) { return Pullback(); });
}
