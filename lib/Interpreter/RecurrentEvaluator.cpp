//===- RecurrentEvaluator.cpp - RNN, GRU and LSTM -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Kernels/Quantize.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Floats = std::vector<float>;

namespace {
/// Multiplies `[rows, depth]` by the transpose of `[columns, depth]`.
class Dense {
public:
  static Expected<Dense> create(int64_t rows, int64_t depth,
                                ArrayRef<float> weights, const float *bias) {
    int64_t columns = std::ssize(weights) / depth;
    QO_ASSIGN(FloatLinear kernel, FloatLinear::createMatMul(
                                      {rows, depth}, {depth, columns},
                                      {rows, columns}, /*transposeRhs=*/true,
                                      /*packRhs=*/false, /*hasBias=*/true, {}));
    return Dense{kernel, weights.data(), bias, Floats(rows * columns),
                 Tensor({ElementType::U8,
                         {static_cast<int64_t>(kernel.getScratchSize())}})};
  }

  Error run(const Floats &input) {
    return kernel.run(input.data(), weights, bias, result.data(),
                      scratch.getData());
  }

  FloatLinear kernel;
  const float *weights;
  const float *bias;
  Floats result;
  Tensor scratch;
};

/// One run of a layer.
class Recurrence {
public:
  Recurrence(RecurrentOp op, ArrayRef<Tensor> operands, ShapeRef shape)
      : op(op), steps(shape[0]), directions(shape[1]), batch(shape[2]),
        size(shape[3]), rows(op.getNumGates() * size) {
    auto read = [&](Value operand, int64_t count, float fallback = 0) {
      return operand ? operands[llvm::find(op.getOperands(), operand) -
                                op.getOperands().begin()]
                           .toVector<float>()
                     : Floats(count, fallback);
    };
    input = read(op.getInput(), 0);
    weights = read(op.getWeights(), 0);
    recurrence = read(op.getRecurrence(), 0);
    bias = read(op.getBias(), directions * 2 * rows);
    lengths = read(op.getLengths(), batch, static_cast<float>(steps));
    hidden = read(op.getHidden(), directions * batch * size);
    cell = read(op.getCell(), directions * batch * size);
    peepholes = read(op.getPeepholes(), directions * 3 * size);
    sequence.resize(steps * hidden.size());
    size_t numHard = 0;
    for (StringRef name : op.getActivations().getAsValueRange<StringAttr>())
      activations.push_back(makeActivation(name, numHard));
  }

  Error run(int64_t direction) {
    if (input.empty())
      return makeError("the input is empty");
    if (llvm::any_of(lengths, [&](float length) {
          return length < 0 || length > static_cast<float>(steps);
        }))
      return makeError("a sequence's length is out of range");
    int64_t depth = std::ssize(input) / steps / batch;
    const float *terms = &bias[direction * 2 * rows];
    QO_ASSIGN(Dense fromInput,
              Dense::create(steps * batch, depth,
                            ArrayRef(weights).slice(direction * rows * depth,
                                                    rows * depth),
                            terms));
    ArrayRef<float> own =
        ArrayRef(recurrence).slice(direction * rows * size, rows * size);
    QO_ASSIGN(Dense fromState, Dense::create(batch, size, own, terms + rows));
    QO_ASSIGN(Dense fromReset,
              Dense::create(1, size, own.take_back(size * size),
                            terms + 2 * rows - size));
    QO_TRY(fromInput.run(input));
    bool isReversed = direction == 1 || op.getDirection() == Direction::Reverse;
    for (int64_t step = 0; step < steps; ++step) {
      QO_TRY(fromState.run(roundHidden(
          ArrayRef(hidden).slice(direction * batch * size, batch * size))));
      for (int64_t row = 0; row < batch; ++row) {
        auto length = static_cast<int64_t>(lengths[row]);
        if (step >= length)
          continue;
        int64_t time = isReversed ? length - 1 - step : step;
        int64_t state = (direction * batch + row) * size;
        QO_TRY(advance(direction,
                       &fromInput.result[(time * batch + row) * rows],
                       &fromState.result[row * rows], state, fromReset));
        std::copy_n(&hidden[state], size,
                    &sequence[time * hidden.size() + state]);
      }
    }
    return Error::success();
  }

  Floats sequence, hidden, cell;

private:
  /// Returns the hidden state `values` as the recurrence reads it.
  Floats roundHidden(ArrayRef<float> values) {
    if (!op.getRoundsHidden())
      return values;
    Tensor real = Tensor::vectorOf(values);
    roundDynamically(real, real);
    return real.toVector<float>();
  }

  std::function<float(float)> makeActivation(StringRef name, size_t &numHard) {
    if (name == "Sigmoid")
      return [](float x) { return 1 / (1 + std::exp(-x)); };
    if (name == "Tanh")
      return [](float x) { return std::tanh(x); };
    if (name == "Relu")
      return [](float x) { return std::max(x, 0.0F); };
    size_t index = numHard++;
    return [alpha = op.getAlphas() ? (*op.getAlphas())[index] : 0.2F,
            beta = op.getBetas() ? (*op.getBetas())[index] : 0.5F](float x) {
      return std::clamp(alpha * x + beta, 0.0F, 1.0F);
    };
  }

  /// Updates the states at `state` from the products `x` and `h`.
  Error advance(int64_t direction, const float *x, const float *h,
                int64_t state, Dense &fromReset) {
    auto *functions = &activations[direction * activations.size() / directions];
    float limit =
        op.getClip() ? std::abs(op.getClip()->convertToFloat()) : INFINITY;
    auto activate = [&](size_t function, float sum) {
      return functions[function](std::clamp(sum, -limit, limit));
    };
    auto sum = [&](int64_t gate, int64_t i) {
      return x[gate * size + i] + h[gate * size + i];
    };
    float *out = &hidden[state];
    if (op.getKind() == Cell::Rnn) {
      for (int64_t i = 0; i < size; ++i)
        out[i] = activate(0, sum(0, i));
    } else if (op.getKind() == Cell::Gru) {
      bool resetsLast = op.getLinearBeforeReset();
      Floats reset(size);
      for (int64_t i = 0; i < size; ++i)
        reset[i] =
            activate(0, sum(1, i)) * (resetsLast ? h[2 * size + i] : out[i]);
      if (!resetsLast)
        QO_TRY(fromReset.run(reset));
      for (int64_t i = 0; i < size; ++i)
        out[i] = std::lerp(
            activate(1, x[2 * size + i] +
                            (resetsLast ? reset : fromReset.result)[i]),
            out[i], activate(0, sum(0, i)));
    } else {
      const float *peephole = &peepholes[direction * 3 * size];
      bool isCoupled = op.getInputForget();
      for (int64_t i = 0; i < size; ++i) {
        float &memory = cell[state + i];
        float admit = activate(0, sum(0, i) + peephole[i] * memory);
        float keep =
            isCoupled
                ? 1 - admit
                : activate(0, sum(2, i) + peephole[2 * size + i] * memory);
        memory = keep * memory + admit * activate(1, sum(3, i));
        out[i] = activate(0, sum(1, i) + peephole[size + i] * memory) *
                 functions[2](memory);
      }
    }
    return Error::success();
  }

  RecurrentOp op;
  int64_t steps, directions, batch, size, rows;
  Floats input, weights, recurrence, bias, lengths, peepholes;
  SmallVector<std::function<float(float)>, 6> activations;
};
} // namespace

static Error planRecurrent(RecurrentOp op, PlanBuilder &builder) {
  QO_ASSIGN(Shape shape, op.inferSequenceShape(builder));
  QO_TRY(checkShape(shape));
  auto reads = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    return builder.getStored(operand);
  });
  SmallVector<Slot> writes;
  for (size_t index : llvm::seq(op.getNumResults()))
    writes.push_back(builder.addTensor(
        {ElementType::F32,
         Shape(ShapeRef(shape).drop_front(index == 0 ? 0 : 1))}));
  builder.addStep(reads, writes, [=](Frame frame) -> Error {
    Recurrence layer(op, frame.read(reads), shape);
    for (int64_t direction : llvm::seq(shape[1]))
      QO_TRY(layer.run(direction));
    for (auto [slot, values] : llvm::zip(
             writes, std::array{&layer.sequence, &layer.hidden, &layer.cell}))
      llvm::copy(*values, frame.getFloats(slot));
    return Error::success();
  });
  for (auto [result, slot] : llvm::zip_equal(op.getResults(), writes))
    builder.setReal(result, slot);
  return Error::success();
}

void quantopt::attachRecurrentEvaluator(MLIRContext &context) {
  attachEvaluator<planRecurrent, RecurrentOp>(context);
}
