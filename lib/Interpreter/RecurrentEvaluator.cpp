//===- RecurrentEvaluator.cpp - RNN, GRU and LSTM -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "Pullbacks.h"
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
        const float *x = &fromInput.result[(time * batch + row) * rows];
        const float *h = &fromState.result[row * rows];
        if (keepsSteps)
          history.push_back({time,
                             row,
                             {x, x + rows},
                             {h, h + rows},
                             ArrayRef(hidden).slice(state, size),
                             ArrayRef(cell).slice(state, size)});
        QO_TRY(advance(direction, x, h, state, fromReset));
        // If a GRU resets first, its last gate multiplies the reset state.
        if (keepsSteps && resetsFirst())
          llvm::copy(fromReset.result, history.back().h.end() - size);
        std::copy_n(&hidden[state], size,
                    &sequence[time * hidden.size() + state]);
      }
    }
    return Error::success();
  }

  /// Holds the derivatives by the tensors of the same names.
  struct Slopes {
    Floats input, sequence, hidden, cell;
  };

  /// Runs one direction, and carries each of `all` back from the last step to
  /// the first. `hidden` and `cell` then hold the derivatives by the initial
  /// states.
  Error pullBack(int64_t direction, MutableArrayRef<Slopes> all) {
    keepsSteps = true;
    history.clear();
    QO_TRY(run(direction));
    int64_t depth = std::ssize(input) / steps / batch;
    for (Slopes &slopes : all) {
      Floats byProducts(steps * batch * rows);
      for (const Step &step : llvm::reverse(history)) {
        int64_t state = (direction * batch + step.row) * size;
        for (int64_t i = 0; i < size; ++i)
          slopes.hidden[state + i] +=
              slopes.sequence[step.time * hidden.size() + state + i];
        retreat(direction, step,
                &byProducts[(step.time * batch + step.row) * rows],
                &slopes.hidden[state], &slopes.cell[state]);
      }
      slopes.input.resize(input.size());
      addProduct({byProducts.data(), rows},
                 {&weights[direction * rows * depth], depth}, steps * batch,
                 depth, rows, 1, slopes.input.data(), depth);
    }
    return Error::success();
  }

  Floats sequence, hidden, cell;

private:
  /// The products and the states that one row starts a time step with.
  struct Step {
    int64_t time, row;
    Floats x, h, hidden, cell;
  };

  /// An activation's result, and its derivative there.
  struct Gate {
    float value, slope;
  };

  bool resetsFirst() {
    return op.getKind() == Cell::Gru && !op.getLinearBeforeReset();
  }

  float getLimit() {
    return op.getClip() ? std::abs(op.getClip()->convertToFloat()) : INFINITY;
  }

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
    float limit = getLimit();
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

  /// Carries the derivatives by the states back through `advance`, and writes
  /// the derivatives by the input's products to `byX`.
  void retreat(int64_t direction, const Step &step, float *byX, float *byHidden,
               float *byCell) {
    auto *functions = &activations[direction * activations.size() / directions];
    float clip = getLimit();
    auto activate = [&](size_t function, float sum, float limit) {
      constexpr float kStep = 0x1p-8;
      auto at = [&](float each) {
        return functions[function](std::clamp(each, -limit, limit));
      };
      float above = at(sum + kStep);
      float below = at(sum - kStep);
      return Gate{(above + below) / 2, (above - below) / (2 * kStep)};
    };
    auto open = [&](size_t function, int64_t gate, int64_t i, float more = 0) {
      return activate(function,
                      step.x[gate * size + i] + step.h[gate * size + i] + more,
                      clip);
    };
    auto addRows = [&](const float *factors, int64_t first, int64_t count,
                       float *sums) {
      const float *row = &recurrence[(direction * rows + first) * size];
      for (float factor : ArrayRef(factors, count))
        for (int64_t i = 0; i < size; ++i)
          sums[i] += factor * *row++;
    };
    Floats byOut(byHidden, byHidden + size);
    std::fill_n(byHidden, size, 0);
    if (op.getKind() == Cell::Rnn) {
      for (int64_t i = 0; i < size; ++i)
        byX[i] = byOut[i] * open(0, 0, i).slope;
      return addRows(byX, 0, rows, byHidden);
    }
    if (op.getKind() == Cell::Gru) {
      bool isFirst = resetsFirst();
      std::vector<Gate> resets(size);
      Floats byLast(size), byReset(size);
      for (int64_t i = 0; i < size; ++i) {
        Gate keep = open(0, 0, i);
        resets[i] = open(0, 1, i);
        float factor = isFirst ? 1 : resets[i].value;
        Gate fresh = open(1, 2, i, (factor - 1) * step.h[2 * size + i]);
        byX[i] = byOut[i] * (step.hidden[i] - fresh.value) * keep.slope;
        byX[2 * size + i] = byOut[i] * (1 - keep.value) * fresh.slope;
        byLast[i] = byX[2 * size + i] * factor;
        byHidden[i] = byOut[i] * keep.value;
      }
      addRows(byLast.data(), 2 * size, size,
              isFirst ? byReset.data() : byHidden);
      for (int64_t i = 0; i < size; ++i) {
        byX[size + i] = resets[i].slope *
                        (isFirst ? byReset[i] * step.hidden[i]
                                 : byX[2 * size + i] * step.h[2 * size + i]);
        byHidden[i] += byReset[i] * resets[i].value;
      }
      return addRows(byX, 0, 2 * size, byHidden);
    }
    const float *peephole = &peepholes[direction * 3 * size];
    bool isCoupled = op.getInputForget();
    for (int64_t i = 0; i < size; ++i) {
      float before = step.cell[i];
      Gate admit = open(0, 0, i, peephole[i] * before);
      Gate keep = isCoupled ? Gate{1 - admit.value, 0}
                            : open(0, 2, i, peephole[2 * size + i] * before);
      Gate fresh = open(1, 3, i);
      float memory = keep.value * before + admit.value * fresh.value;
      Gate show = open(0, 1, i, peephole[size + i] * memory);
      Gate shown = activate(2, memory, INFINITY);
      byX[size + i] = byOut[i] * shown.value * show.slope;
      float byMemory = byCell[i] + byOut[i] * show.value * shown.slope +
                       byX[size + i] * peephole[size + i];
      byX[i] =
          byMemory * (fresh.value - (isCoupled ? before : 0)) * admit.slope;
      byX[2 * size + i] = byMemory * before * keep.slope;
      byX[3 * size + i] = byMemory * admit.value * fresh.slope;
      byCell[i] = byMemory * keep.value + byX[i] * peephole[i] +
                  byX[2 * size + i] * peephole[2 * size + i];
    }
    addRows(byX, 0, rows, byHidden);
  }

  bool keepsSteps = false;
  std::vector<Step> history;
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

Error quantopt::pullThroughRecurrent(NodeRun &run, const ShapeQuery &query) {
  auto op = cast<RecurrentOp>(run.node);
  QO_ASSIGN(Shape shape, op.inferSequenceShape(query));
  Recurrence layer(op, run.operands, shape);
  std::vector<Recurrence::Slopes> all;
  for (const Gradient &gradient : run.resultGradients)
    all.resize(std::max(all.size(), gradient.size()));
  for (auto [index, slopes] : llvm::enumerate(all)) {
    auto read = [&](size_t result, const Floats &like) {
      return result < op.getNumResults() && !run.resultGradients[result].empty()
                 ? run.resultGradients[result][index].toVector<float>()
                 : Floats(like.size());
    };
    slopes = {{},
              read(0, layer.sequence),
              read(1, layer.hidden),
              read(2, layer.cell)};
  }
  for (int64_t direction : llvm::seq(shape[1]))
    QO_TRY(layer.pullBack(direction, all));

  auto write = [&](MutableOperandRange operand,
                   Floats Recurrence::Slopes::*field) {
    for (OpOperand &use : operand)
      for (const Recurrence::Slopes &slopes : all)
        run.operandGradients[use.getOperandNumber()].push_back(
            Tensor::copyOf<float>(query.getShape(use.get()), slopes.*field));
  };
  write(op.getInputMutable(), &Recurrence::Slopes::input);
  write(op.getHiddenMutable(), &Recurrence::Slopes::hidden);
  write(op.getCellMutable(), &Recurrence::Slopes::cell);
  return Error::success();
}

void quantopt::attachRecurrentEvaluator(MLIRContext &context) {
  attachEvaluator<planRecurrent, RecurrentOp>(context);
}
