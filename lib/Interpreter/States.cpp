//===- States.cpp - Samples for models with state -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/States.h"
#include "quantopt/Dialect/Net/IR/Network.h"

#include "Generation.h"
#include "quantopt/Support/SampleStream.h"

#include <deque>

using namespace mlir;
using namespace quantopt;

namespace {

/// The first sample tells whether the model must run. If so, the samples are a
/// stream, as each follows from those before it.
class StatefulSamples final : public SampleSource {
public:
  StatefulSamples(SampleSourcePtr given, std::vector<InputSpec> specs,
                  std::shared_ptr<Stepper> stepper,
                  std::shared_ptr<Generator> generator)
      : given(std::move(given)), specs(std::move(specs)),
        stepper(std::move(stepper)), generator(std::move(generator)) {}

  /// A stream must not be read before it is told what to keep.
  void decide() {
    if (std::exchange(hasDecided, true) || given->size() == 0)
      return;
    Loader load = given->fetch(0);
    // The real run reports a failure.
    Expected<Sample> first = load ? load() : Sample(specs.size());
    if (!first)
      earlyFailure = toString(first.takeError());
    if (!load || earlyFailure || !mustRun(toPool(*first)))
      return;
    SampleCallbacks callbacks{std::bind_front(&StatefulSamples::next, this)};
    if (given->size() != kUnknownSize)
      callbacks.rewind = [this] {
        position = 0;
        states.clear();
        ready.clear();
        return Error::success();
      };
    stream = cantFail(streamSamples(callbacks)(stepper->inputs));
    stream->announce(limit, rereads);
  }

  size_t size() const override { return getSource().size(); }
  std::string getName(size_t index) const override {
    return getSource().getName(index);
  }
  bool isSlicedBatch() const override {
    return given->isSlicedBatch() && !(stream && generator);
  }
  size_t getNumRereadable() const override {
    return getSource().getNumRereadable();
  }
  bool readsImages() const override { return given->readsImages(); }
  bool runsModel() const override { return stream != nullptr; }

  void announce(size_t most, Rereads how) override {
    std::tie(limit, rereads) = std::tie(most, how);
    getSource().announce(most, how);
  }

  Loader fetch(size_t index) override {
    decide();
    if (earlyFailure)
      return [message = *earlyFailure]() -> Expected<Sample> {
        return llvm::createStringError(message);
      };
    Loader load = getSource().fetch(index);
    if (stream || !load)
      return load;
    return [this, load, name = getName(index)]() -> Expected<Sample> {
      QO_ASSIGN(Sample sample, load());
      return inContext(name, stepper->complete(toPool(sample)));
    };
  }

private:
  SampleSource &getSource() const { return stream ? *stream : *given; }

  Pool toPool(const Sample &sample) const {
    Pool pool;
    for (auto [spec, tensor] : llvm::zip_equal(specs, sample))
      if (tensor)
        pool[spec.name] = tensor;
    return pool;
  }

  bool mustRun(const Pool &first) const {
    if (generator)
      return generator->mustContinue(first);
    return llvm::any_of(stepper->feeders.keys(), [&](StringRef state) {
      return !first.contains(state);
    });
  }

  Error advance(const Pool &pool) {
    if (generator) {
      QO_ASSIGN(std::vector<Sample> samples, generator->generate(pool));
      llvm::append_range(ready, samples);
      return Error::success();
    }
    for (const auto &[name, tensor] : pool)
      states[name] = tensor;
    QO_ASSIGN(ready.emplace_back(), stepper->complete(states));
    QO_ASSIGN(std::vector<NamedTensor> results, stepper->run(ready.back()));
    states.clear();
    stepper->takeStates(results, states);
    return Error::success();
  }

  Expected<std::optional<std::vector<NamedTensor>>> next() {
    for (; ready.empty(); ++position) {
      Loader load = position < given->size() ? given->fetch(position) : nullptr;
      if (!load) {
        generator ? generator->rest() : stepper->rest();
        return std::nullopt;
      }
      QO_ASSIGN(Sample sample, load());
      QO_TRY(inContext(given->getName(position), advance(toPool(sample))));
    }
    std::vector<NamedTensor> arrays;
    for (auto [input, tensor] : llvm::zip_equal(stepper->inputs, ready.front()))
      arrays.push_back({input.name, tensor});
    ready.pop_front();
    return arrays;
  }

  SampleSourcePtr given;
  /// These describe the inputs of the `given` samples.
  std::vector<InputSpec> specs;
  std::shared_ptr<Stepper> stepper;
  std::shared_ptr<Generator> generator;

  size_t limit = SIZE_MAX;
  Rereads rereads = Rereads::None;
  bool hasDecided = false;
  std::optional<std::string> earlyFailure;

  SampleSourcePtr stream;
  /// This is the index of the next given sample to run.
  size_t position = 0;
  Pool states;
  std::deque<Sample> ready;
};

} // namespace

/// Samples may be prompts for the encoder, or the decoder's own.
static std::vector<InputSpec> listGivenInputs(const Stepper &stepper,
                                              const Generator *generator) {
  std::vector<InputSpec> specs = generator ? generator->getEncoderInputs().vec()
                                           : std::vector<InputSpec>();
  bool hasEncoder = !specs.empty();
  for (const InputSpec &input : stepper.inputs)
    if (llvm::none_of(specs, [&](const InputSpec &other) {
          return other.name == input.name;
        }))
      specs.push_back(input);
  for (InputSpec &spec : specs) {
    spec.isOptional = hasEncoder || stepper.isImplied(spec) ||
                      (generator && spec.name == kEncodedInput);
    // A prompt may be longer than one step.
    if (generator && spec.name == kTokensInput && spec.shape.size() == 2 &&
        spec.shape[1] == 1 && !stepper.feeders.empty())
      spec.shape[1] = kDynamic;
  }
  return specs;
}

Expected<SmallVector<StateLink>>
quantopt::findStateLinks(func::FuncOp network, ArrayRef<std::string> links) {
  std::vector<InputSpec> inputs = net::getInputSpecs(network);
  SmallVector<StateLink> found;
  if (inputs.size() < 2 && links.empty())
    return found;
  QO_ASSIGN(std::shared_ptr<Stepper> stepper,
            Stepper::create(network, inputs, links));
  std::vector<std::string> outputs = net::getOutputNames(network);
  for (auto [index, input] : llvm::enumerate(inputs)) {
    auto feeder = stepper->feeders.find(input.name);
    if (feeder == stepper->feeders.end())
      continue;
    if (auto output = llvm::find(outputs, feeder->second);
        output != outputs.end())
      found.push_back({static_cast<unsigned>(output - outputs.begin()),
                       static_cast<unsigned>(index)});
  }
  return found;
}

Expected<SampleSourcePtr> quantopt::openWithStates(const SampleProvider &open,
                                                   func::FuncOp network,
                                                   ArrayRef<InputSpec> inputs,
                                                   const StateOptions &options,
                                                   const PartLoader &loadPart) {
  if (inputs.size() < 2 && options.links.empty())
    return open(inputs);
  QO_ASSIGN(std::shared_ptr<Stepper> stepper,
            Stepper::create(network, inputs, options.links));
  if (!stepper->readsTokens && !stepper->encodesTokens &&
      stepper->feeders.empty())
    return open(inputs);

  std::shared_ptr<Generator> generator;
  if (stepper->readsTokens) {
    QO_ASSIGN(generator,
              Generator::create(stepper, net::getSourceFile(network), options,
                                loadPart, *network.getContext()));
  }
  std::vector<InputSpec> specs = listGivenInputs(*stepper, generator.get());
  QO_ASSIGN(SampleSourcePtr given, open(specs));
  auto samples = std::make_shared<StatefulSamples>(given, std::move(specs),
                                                   stepper, generator);
  if (given->size() != SampleSource::kUnknownSize)
    samples->decide();
  return samples;
}
