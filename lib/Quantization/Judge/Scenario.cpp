//===- Scenario.cpp - The ways in which a model will be used --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/Scenario.h"

#include "quantopt/Support/Job.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include <array>
#include <cstring>

using namespace mlir;
using namespace quantopt;

size_t Scenario::countRunsBefore(size_t index) const {
  size_t count = index;
  for (const std::vector<Sample> &steps : ArrayRef(sequels).take_front(index))
    count += steps.size();
  return count;
}

void quantopt::carryStates(ArrayRef<StateLink> links, ArrayRef<Tensor> states,
                           const Sample &last, Sample &next) {
  for (auto [link, state] : llvm::zip_equal(links, states))
    next[link.input] = state.getNumElements() != 0 ? state : last[link.input];
}

static bool haveSameShapes(const Sample &left, const Sample &right) {
  return llvm::equal(left, right, [](const Tensor &a, const Tensor &b) {
    return a.getShape() == b.getShape();
  });
}

static Sample dropStates(Sample sample, ArrayRef<StateLink> links) {
  for (StateLink link : links)
    sample[link.input] = {};
  return sample;
}

//===----------------------------------------------------------------------===//
// Streams
//===----------------------------------------------------------------------===//

/// A sketch is a few sums of a sample's states. Similar states have similar
/// sketches.
using Sketch = std::array<float, 8>;

static Sketch sketchStates(const Sample &sample, ArrayRef<StateLink> links) {
  constexpr int64_t kMaxLookedAt = 1024;
  Sketch sketch{};
  for (StateLink link : links)
    for (auto [at, value] : llvm::enumerate(thinOut(
             sample[link.input].convertTo(ElementType::F32), kMaxLookedAt)))
      sketch[at % sketch.size()] += value;
  return sketch;
}

Expected<std::optional<Scenario>>
quantopt::makeStream(ArrayRef<Sample> frames, ArrayRef<StateLink> links,
                     size_t numSteps, StateRunner run) {
  std::vector<std::pair<Sketch, const Sample *>> all, unused;
  for (const Sample &frame : frames)
    if (haveSameShapes(frame, frames.front()))
      all.emplace_back(sketchStates(frame, links), &frame);
  auto takeNearest = [&](const Sketch &wanted) {
    if (unused.empty())
      unused = all;
    auto nearest = std::ranges::min_element(unused, {}, [&](const auto &each) {
      float distance = 0;
      for (auto [ours, theirs] : llvm::zip_equal(each.first, wanted))
        distance += std::abs(ours - theirs);
      return distance;
    });
    const Sample *frame = nearest->second;
    unused.erase(nearest);
    return *frame;
  };

  Sample start = takeNearest(Sketch{});
  Sample last = start;
  std::vector<Sample> steps;
  while (steps.size() + 1 < numSteps) {
    QO_ASSIGN(std::vector<Tensor> states, run(last));
    Sample carried = last;
    carryStates(links, states, last, carried);
    // A state that grows has no frames to match it.
    if (!haveSameShapes(carried, start))
      break;
    steps.push_back(
        dropStates(takeNearest(sketchStates(carried, links)), links));
    last = steps.back();
    carryStates(links, states, carried, last);
  }
  if (steps.empty())
    return std::nullopt;
  std::string scope =
      llvm::formatv("{0} steps on its own state", steps.size() + 1);
  return Scenario{Use::Stream, makeMemorySamples({start}), {steps}, scope};
}

Expected<std::optional<Scenario>>
quantopt::makeWriting(ArrayRef<Sample> samples, func::FuncOp decoder,
                      ArrayRef<StateLink> links, size_t numTokens) {
  constexpr size_t kMaxSteps = 24;
  Scenario scenario{Use::Stream};
  Writer writer(decoder);
  std::vector<Sample> starts;
  size_t count = 0;
  for (const Sample &sample : samples) {
    std::vector<Sample> steps;
    QO_TRY(writer.goOn(sample, kMaxSteps, [&](const Sample &step) {
      steps.push_back(dropStates(step, links));
    }));
    if (steps.empty())
      continue;
    count += steps.size() + 1;
    starts.push_back(sample);
    scenario.sequels.push_back(std::move(steps));
    if (count >= numTokens)
      break;
  }
  if (starts.empty())
    return std::nullopt;
  scenario.starts = makeMemorySamples(std::move(starts));
  scenario.scope = llvm::formatv("{0} steps on its own cache", count);
  return scenario;
}

//===----------------------------------------------------------------------===//
// Joined samples
//===----------------------------------------------------------------------===//

/// Joins one input of all `samples`, which differ in no other axis.
static Tensor join(ArrayRef<const Sample *> samples, size_t input,
                   size_t axis) {
  TensorDesc desc = (*samples.front())[input].getDesc();
  desc.shape[axis] = 0;
  for (const Sample *sample : samples)
    desc.shape[axis] += (*sample)[input].getShape()[axis];
  Tensor joined(desc);
  char *end = joined.getData();
  int64_t outer = desc.splitAt(axis).outer;
  for (int64_t row : llvm::seq(outer))
    for (const Sample *sample : samples) {
      ArrayRef<char> bytes = (*sample)[input].getBytes();
      size_t size = bytes.size() / outer;
      end = llvm::copy(bytes.slice(row * size, size), end);
    }
  return joined;
}

/// Returns the dynamic axis besides the batch, if there is exactly one.
static std::optional<size_t> findLengthAxis(const InputSpec &input) {
  if (input.shape.size() < 2 ||
      llvm::count(ShapeRef(input.shape).drop_front(), kDynamic) != 1)
    return std::nullopt;
  return llvm::find(llvm::drop_begin(input.shape), kDynamic) -
         input.shape.begin();
}

/// Returns the length that all open inputs of a single row share, or 0.
static int64_t getLength(const Sample &sample, ArrayRef<InputSpec> inputs) {
  int64_t length = 0;
  for (auto [tensor, input] : llvm::zip_equal(sample, inputs)) {
    std::optional<size_t> axis = findLengthAxis(input);
    if (!axis)
      continue;
    if ((length != 0 && length != tensor.getShape()[*axis]) ||
        (isDynamic(input.shape[0]) && tensor.getShape()[0] != 1))
      return 0;
    length = tensor.getShape()[*axis];
  }
  return length;
}

double quantopt::findMeanLength(ArrayRef<Sample> samples,
                                ArrayRef<InputSpec> inputs) {
  double sum = 0;
  for (const Sample &sample : samples) {
    int64_t length = getLength(sample, inputs);
    if (length == 0)
      return 0;
    sum += static_cast<double>(length);
  }
  return sum / static_cast<double>(samples.size());
}

std::optional<Scenario> quantopt::makeLongInput(ArrayRef<Sample> samples,
                                                ArrayRef<InputSpec> inputs,
                                                int64_t length) {
  SmallVector<const Sample *> chosen;
  int64_t reached = 0;
  while (true) {
    const Sample &next = samples[chosen.size() % samples.size()];
    if (reached + getLength(next, inputs) > length)
      break;
    reached += getLength(next, inputs);
    chosen.push_back(&next);
  }
  if (chosen.size() < 2)
    return std::nullopt;
  Sample joined = *chosen.front();
  for (auto [index, input] : llvm::enumerate(inputs))
    if (std::optional<size_t> axis = findLengthAxis(input))
      joined[index] = join(chosen, index, *axis);
  return Scenario{.use = Use::LongInput,
                  .starts = makeMemorySamples({joined}),
                  .scope =
                      llvm::formatv("a joined sample of length {0}", reached)};
}

std::optional<Scenario> quantopt::makeBatches(ArrayRef<Sample> samples,
                                              ArrayRef<InputSpec> inputs,
                                              size_t numRows) {
  constexpr size_t kBatchSize = 8;
  if (!llvm::all_of(inputs, [](const InputSpec &input) {
        return !input.shape.empty() && isDynamic(input.shape[0]);
      }))
    return std::nullopt;
  std::vector<SmallVector<const Sample *>> groups;
  for (const Sample &sample : samples.take_front(4 * numRows)) {
    auto group = llvm::find_if(groups, [&](ArrayRef<const Sample *> each) {
      return each.size() < kBatchSize && haveSameShapes(*each.front(), sample);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&sample);
  }
  std::ranges::sort(groups, {}, [](ArrayRef<const Sample *> each) {
    return std::pair(-std::ssize(each), each.front());
  });
  std::vector<Sample> batches;
  size_t count = 0;
  for (ArrayRef<const Sample *> group : groups) {
    if (group.size() < 2 || count >= numRows)
      break;
    count += group.size();
    Sample &batch = batches.emplace_back();
    for (size_t input : llvm::seq(inputs.size()))
      batch.push_back(join(group, input, 0));
  }
  if (batches.empty())
    return std::nullopt;
  return Scenario{.use = Use::Batch,
                  .starts = makeMemorySamples(std::move(batches)),
                  .scope = llvm::formatv("{0} samples in batches of up to {1}",
                                         count, groups.front().size())};
}
