//===- Padding.cpp - Keeps padding out of the statistics ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Analysis/Reach.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Kernels/Resample.h"

#include <set>

using namespace mlir;
using namespace quantopt;

namespace {
/// Names an input of shape `[batch, 1..., length]` that tells tokens from
/// padding.
struct PaddingMask {
  size_t input;
  /// The mask holds this value for a real token.
  double real;
};

class UnpaddedSamples final : public SampleSource {
public:
  UnpaddedSamples(SampleSourcePtr source, PaddingMask mask,
                  ArrayRef<InputSpec> inputs)
      : source(std::move(source)), mask(mask), inputs(inputs) {}

  size_t size() const override { return source->size(); }
  std::string getName(size_t index) const override {
    return source->getName(index);
  }
  Loader fetch(size_t index) override {
    Loader load = source->fetch(index);
    if (!load)
      return nullptr;
    return [this, load]() -> Expected<Sample> {
      QO_ASSIGN(Sample sample, load());
      unpad(sample);
      return sample;
    };
  }

private:
  /// Whether the inputs `alongTokens` can be shorter, and no other input
  /// depends on their length.
  bool canShorten(ArrayRef<size_t> alongTokens) const {
    return isDynamic(inputs[mask.input].shape.back()) &&
           llvm::all_of(llvm::seq(inputs.size()), [&](size_t index) {
             ShapeRef shape = inputs[index].shape;
             if (index == mask.input || shape.size() < 2)
               return true;
             return isDynamic(shape[1]) ==
                        llvm::is_contained(alongTokens, index) &&
                    isStatic(shape.drop_front(2));
           });
  }

  void unpad(Sample &sample) const {
    ShapeRef shape = sample[mask.input].getShape();
    int64_t batch = shape.front();
    int64_t length = shape.back();
    auto alongTokens =
        llvm::filter_to_vector(llvm::seq(sample.size()), [&](size_t index) {
          return index != mask.input && sample[index].getShape().take_front(
                                            2) == ShapeRef{batch, length};
        });
    std::vector<double> marks = sample[mask.input].toVector<double>();
    if (alongTokens.empty() || std::ssize(marks) != batch * length ||
        llvm::count(marks, mask.real) == std::ssize(marks))
      return;

    std::vector<Shape> real(batch);
    int64_t kept = canShorten(alongTokens) ? 1 : length;
    for (auto [at, mark] : llvm::enumerate(marks))
      if (mark == mask.real) {
        real[at / length].push_back(static_cast<int64_t>(at));
        kept = std::max(kept, static_cast<int64_t>(at) % length + 1);
      }
    Shape own, sources;
    for (int64_t at : llvm::seq(batch * length)) {
      if (at % length >= kept)
        continue;
      const Shape &row = real[at / length];
      own.push_back(at);
      sources.push_back(marks[at] == mask.real || row.empty()
                            ? at
                            : row[at % length % row.size()]);
    }
    auto pick = [&](Tensor &tensor, size_t axis, ShapeRef tokens) {
      TensorDesc desc = tensor.getDesc();
      desc.shape[axis] = kept;
      int64_t width = tensor.getNumElements() / (batch * length);
      Tensor picked(desc);
      gatherAlong(tensor.reshape({batch * length, width}), 0, tokens,
                  picked.reshape({batch * kept, width}));
      tensor = picked;
    };
    pick(sample[mask.input], shape.size() - 1, own);
    for (size_t index : alongTokens)
      pick(sample[index], 1, sources);
  }

  SampleSourcePtr source;
  PaddingMask mask;
  std::vector<InputSpec> inputs;
};
} // namespace

/// Finds out whether `input` is a padding mask. Models differ in what marks
/// padding, so this tries each convention on the second half of the tokens, and
/// checks that the last token then ignores that half.
static Expected<std::optional<PaddingMask>> probe(Sample sample, size_t input,
                                                  Value probabilities,
                                                  Interpreter &interpreter) {
  int64_t length = sample[input].getShape().back();
  if (length < 2 || sample[input].getNumElements() !=
                        sample[input].getShape().front() * length)
    return std::nullopt;
  // Positions hide tokens too, but they have more than two values.
  if (std::vector<double> given = sample[input].toVector<double>();
      std::set(given.begin(), given.end()).size() > 2 ||
      interpreter.getInputs()[input].name == "position_ids")
    return std::nullopt;
  std::vector<double> lastRow;
  QO_ASSIGN(HookHandle hook,
            interpreter.getHooks().add(
                net::getTensorName(probabilities),
                [&](const Tensor &tensor, const RunInfo &) {
                  if (tensor.getShape().back() == length)
                    lastRow =
                        ArrayRef(tensor.toVector<double>()).take_back(length);
                }));
  std::optional<PaddingMask> found;
  // Each pair marks a real token and padding. The last pair is an additive
  // mask.
  for (auto [real, padding] : {std::pair(1.0, 0.0), {0.0, 1.0}, {0.0, -1e4}}) {
    Tensor marks(sample[input].getDesc().with(ElementType::F64));
    for (auto [at, mark] : llvm::enumerate(marks.getValues<double>()))
      mark = static_cast<int64_t>(at) % length < length / 2 ? real : padding;
    sample[input] = marks.convertTo(sample[input].getElementType());
    // An input that is no mask may make the run fail with these values.
    if (errorToBool(Session(interpreter)
                        .runUntil(sample, net::getTensorName(probabilities))) ||
        lastRow.empty())
      break;
    if (llvm::sum_of(ArrayRef(lastRow).drop_front(length / 2)) < 1e-30) {
      found = {input, real};
      break;
    }
  }
  hook.remove();
  return found;
}

Expected<SampleSourcePtr> quantopt::hidePadding(SampleSourcePtr samples,
                                                func::FuncOp network,
                                                Interpreter &interpreter,
                                                unsigned threads) {
  // A fused op hides its softmax and its mask, so an opened copy is searched.
  auto isFusedAttention = [](net::CompositeOp op) {
    return op.getBody()
        .walk([](net::SoftmaxOp) { return WalkResult::interrupt(); })
        .wasInterrupted();
  };
  if (llvm::any_of(network.getOps<net::CompositeOp>(), isFusedAttention)) {
    OwningOpRef<func::FuncOp> opened = network.clone();
    opened->walk([](net::CompositeOp op) {
      if (!op.isOpaque())
        net::openComposite(op);
    });
    net::assignNodeNames(*opened);
    QO_ASSIGN(std::unique_ptr<Interpreter> own, interpretRunnable(*opened));
    return hidePadding(samples, *opened, *own, threads);
  }
  std::vector<MaskedAttention> layers = findMaskedAttention(network);
  SampleSourcePtr unpadded = samples;
  for (BlockArgument input : network.getArguments()) {
    auto layer = llvm::find_if(layers, [&](const MaskedAttention &each) {
      return each.masks.contains(input);
    });
    if (layer == layers.end() || net::getTensorType(input).getRank() < 2 ||
        samples->size() == 0)
      continue;
    SampleSource::Loader load = samples->fetch(0);
    if (!load)
      break;
    QO_ASSIGN(Sample first, load());
    // The real run reports a failure, with the name of the sample.
    if (errorToBool(interpreter.prepare(first, threads)))
      break;
    QO_ASSIGN(
        std::optional<PaddingMask> mask,
        probe(first, input.getArgNumber(), layer->probabilities, interpreter));
    if (mask)
      unpadded = std::make_shared<UnpaddedSamples>(unpadded, *mask,
                                                   interpreter.getInputs());
  }
  return unpadded;
}
