//===- Run.cpp - Running a model file on sample files ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/Run.h"

#include "FileFormats.h"
#include "LoadedModel.h"
#include "ModelFolders.h"
#include "TokenMetrics.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/States.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Kernels/Resample.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/SampleOptions.h"
#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Labels.h"
#include "quantopt/Support/Metrics.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/Quoting.h"
#include "quantopt/Support/SampleFiles.h"
#include "quantopt/Support/SampleStream.h"

using namespace mlir;
using namespace quantopt;

namespace {

/// The figures that were measured on one sample.
struct Outcome {
  std::vector<Closeness> closeness;
  std::vector<int64_t> classes;
  std::vector<int64_t> referenceClasses;
  TokenMetrics tokens;
};

/// The value of one recurrent state after the last step, in the model (`ours`)
/// and in the reference (`theirs`).
struct CarriedState {
  StateLink link;
  Tensor ours, theirs;
};

class Runner {
public:
  Runner(const RunRequest &request, raw_ostream &report)
      : request(request), report(report) {}

  Error run(MLIRContext &context) {
    QO_TRY(claimFile(request.config, "the configuration"));
    QO_TRY(claimInput(request.labels, "the labels", "--labels"));
    if (!isResultFolder(request.output))
      QO_TRY(claimOutput(request.output, "the results", "--output"));
    QO_TRY(claimOutput(request.dumpNodes, "the results", "--dump-nodes"));
    if (!request.config.empty())
      QO_TRY(config.applyOptions(Setting{"config", {request.config}}));
    // The importer may need a sample before there is a module to take these
    // options from.
    fileOptions = {config.image, readOnnxTensor, !splitsFile()};
    auto readInput = std::bind_front(&Runner::readFixedInput, this);
    ImportOptions options{readInput, config.inputs, config.outputs};
    StringRef entry = request.entry.empty() ? config.entry : request.entry;
    QO_ASSIGN(model, LoadedModel::load(request.model, context, options, entry));
    if (!request.reference.empty()) {
      QO_ASSIGN(std::string file, findModelFile(request.reference));
      QO_ASSIGN(const FileFormat *format, getFileFormat(file));
      QO_ASSIGN(reference,
                LoadedModel::load(request.reference, context, options,
                                  format->isMlir() ? entry : ""));
    }
    scores = net::findScores(model.network);
    judgesTokens =
        (request.measuresPerplexity || reference.interpreter) && scores;
    if (request.measuresPerplexity &&
        !(judgesTokens && model.findInput("input_ids")))
      return makeError(
          "{0}: --perplexity needs a language model, with an input 'input_ids' "
          "and an output that scores each token",
          request.model);
    QO_TRY(openAllSamples());
    samples->announce(SIZE_MAX, SampleSource::Rereads::SameOrder);
    QO_TRY(countSamples(*samples));
    if (!request.labels.empty()) {
      QO_ASSIGN(labels, Labels::load(request.labels, *samples));
    }
    if (!request.dumpNodes.empty())
      QO_TRY(watchNodes());

    QO_TRY(findCarriedStates());
    // Each step of a stream needs the one before it.
    unsigned threads = states.empty() ? request.threads : 1;
    unsigned workers = getNumWorkers(threads, samples->size());
    for (LoadedModel *each : {&model, &reference})
      if (each->interpreter)
        each->sessions = std::vector(workers, Session(*each->interpreter));
    outcomes.resize(samples->size());
    results.resize(samples->size());
    previews.resize(samples->size());
    QO_TRY(forEachSample(*samples, {threads, "Running", request.progress},
                         std::bind_front(&Runner::runSample, this)));
    return finish();
  }

private:
  bool splitsFile() const {
    return request.eachSample || !request.labels.empty() ||
           (judgesTokens && request.output.empty());
  }

  Error openAllSamples() {
    fileOptions = getSampleFileOptions(*model.module, config);
    fileOptions.readTensorProto = readOnnxTensor;
    fileOptions.preferWholeFile = !splitsFile();
    // A quantized model often lies apart from the files of its float original.
    fileOptions.models.clear();
    for (const std::string &path : {request.model, request.reference})
      if (!path.empty()) {
        QO_ASSIGN(fileOptions.models.emplace_back(), findModelFile(path));
      }

    followsReference =
        reference.interpreter &&
        llvm::equal(reference.inputs, model.inputs, [](auto &a, auto &b) {
          return a.name == b.name && a.elementType == b.elementType;
        });
    auto open = [&] {
      return openWithStates(std::bind_front(&Runner::openInput, this),
                            followsReference ? reference.network
                                             : model.network,
                            model.inputs, config.state, loadPart);
    };
    QO_ASSIGN(samples, open());
    // Each frame leaves the state for the next, so frames are no batch. The
    // prompts of a language model are.
    if (fileOptions.preferWholeFile && samples->runsModel() &&
        !net::findScores(model.network)) {
      fileOptions.preferWholeFile = false;
      QO_ASSIGN(samples, open());
    }
    return Error::success();
  }

  Error findCarriedStates() {
    if (!reference.interpreter || !samples->runsModel())
      return Error::success();
    QO_ASSIGN(SmallVector<StateLink> links,
              findStateLinks(model.network, config.state.links));
    for (StateLink link : links)
      states.push_back({link});
    return Error::success();
  }

  /// Lets each model follow its own states. The samples hold the states of only
  /// one model. If a state continues that model's last step, the other model
  /// gets its own last result. Otherwise a new stream starts, and both get the
  /// sample's state.
  void continueStates(Sample &ours, Sample &theirs) const {
    constexpr double kSameSqnr = 80;
    for (const CarriedState &state : states) {
      size_t input = state.link.input;
      Tensor given = ours[input];
      if (const std::optional<QuantParams> &params = model.inputParams[input];
          params && !isFloat(given.getElementType()))
        given = dequantize(given, *params);
      const Tensor &last = followsReference ? state.theirs : state.ours;
      if (!last || last.getShape() != given.getShape())
        continue;
      if (Closeness closeness = Closeness::measure(given, last);
          closeness.error != 0 && closeness.getSqnr() < kSameSqnr)
        continue;
      if (followsReference)
        ours[input] = state.ours;
      else
        theirs[input] = state.theirs;
    }
  }

  void keepStates(const Outputs &ours, const Outputs &theirs) {
    for (CarriedState &state : states)
      // A merged decoder returns nothing for a cache that stays as it is.
      if (size_t at = state.link.output;
          ours[at].tensor.getNumElements() != 0) {
        state.ours = ours[at].tensor.clone();
        state.theirs = theirs[at].tensor.clone();
      }
  }

  bool keepsResults() const {
    return !request.output.empty() && !isResultFolder(request.output);
  }

  bool printsResults() const {
    return request.output.empty() && request.reference.empty() &&
           request.labels.empty() && request.dumpNodes.empty() &&
           !request.measuresPerplexity;
  }

  TokenMetrics measureTokens(const Sample &sample, const Tensor &ours,
                             const Tensor &theirs) const {
    auto read = [&](StringRef name) {
      std::optional<size_t> input = model.findInput(name);
      return input ? sample[*input] : Tensor();
    };
    return TokenMetrics::measure(ours, theirs, read("input_ids"),
                                 read("attention_mask"));
  }

  /// Drops the rows of padding tokens, since no model is fitted to what it
  /// computes for them.
  Tensor dropPadding(const Tensor &output, const Sample &sample) const {
    std::optional<size_t> mask = model.findInput("attention_mask");
    if (!mask || output.getRank() != 3 ||
        sample[*mask].getShape() != output.getShape().take_front(2))
      return output;
    std::vector<double> marks = sample[*mask].toVector<double>();
    Shape real;
    for (auto [token, mark] : llvm::enumerate(marks))
      if (mark == 1)
        real.push_back(static_cast<int64_t>(token));
    // A mask with other values than 0 and 1 is added to the scores, and marks
    // no padding.
    if (real.empty() || real.size() + llvm::count(marks, 0) != marks.size() ||
        real.size() == marks.size())
      return output;
    int64_t width = output.getShape().back();
    Tensor kept({output.getElementType(), {std::ssize(real), width}});
    gatherAlong(output.reshape({std::ssize(marks), width}), 0, real, kept);
    return kept;
  }

  Error reportTokens() {
    TokenMetrics total;
    for (const Outcome &outcome : outcomes)
      total += outcome.tokens;
    auto rows = static_cast<double>(std::max<int64_t>(total.numRows, 1));
    if (reference.interpreter)
      report << llvm::formatv("next token: KL divergence {0:f6}, the same for "
                              "{1:P2} of {2} tokens\n",
                              std::max(total.divergence, 0.0) / rows,
                              static_cast<double>(total.numAgreeing) / rows,
                              total.numRows);
    if (!request.measuresPerplexity)
      return Error::success();
    if (total.numPredicted == 0)
      return makeError("{0}: --perplexity needs samples of two tokens or more",
                       request.input);
    auto print = [&](StringRef who, double loss) {
      report << llvm::formatv(
          "perplexity of the {0}: {1:f4} ({2} tokens)\n", who,
          std::exp(loss / static_cast<double>(total.numPredicted)),
          total.numPredicted);
    };
    if (reference.interpreter)
      print("reference", total.referenceLoss);
    print("model", total.loss);
    return Error::success();
  }

  /// Reads the value of an input that ONNX lets vary but we need as a constant,
  /// such as a list of axes.
  Expected<Tensor> readFixedInput(ArrayRef<InputSpec> inputs, size_t index) {
    QO_ASSIGN(SampleSourcePtr source, openInput(inputs));
    Tensor first;
    for (size_t each : llvm::seq(source->size())) {
      QO_ASSIGN(Sample sample, source->fetch(each)());
      if (!first)
        first = sample[index];
      if (first.getDesc() != sample[index].getDesc() ||
          first.getBytes() != sample[index].getBytes())
        return makeError("input '{0}' decides axes or the like, so it must be "
                         "the same in all samples",
                         inputs[index].name);
    }
    return first;
  }

  Expected<SampleSourcePtr> openInput(ArrayRef<InputSpec> inputs) {
    if (request.input.empty() && inputs.empty())
      return makeMemorySamples({Sample()});
    if (request.input.empty())
      return makeError("the model has inputs; give them with --input=FILE");
    return openSamples(request.input, inputs, fileOptions);
  }

  Error watchNodes() {
    if (samples->size() != 1)
      return makeError("--dump-nodes needs one sample, but '{0}' holds {1}",
                       request.input, samples->size());
    for (Value value : net::getNamedValues(model.network)) {
      std::string name = net::getTensorName(value);
      auto keep = [this, name](const Tensor &tensor, const RunInfo &) {
        nodes.push_back({name, tensor.clone()});
      };
      QO_TRY(model.interpreter->getHooks().add(name, keep).takeError());
    }
    return Error::success();
  }

  /// Outputs and inputs pair up by name, and else by position.
  Expected<Outputs> runReference(const Sample &sample, const RunInfo &info) {
    ArrayRef<InputSpec> theirs = reference.inputs;
    std::vector<NamedTensor> arrays;
    for (auto [index, ours] : llvm::enumerate(model.inputs)) {
      bool isKnown = reference.findInput(ours.name).has_value();
      const std::optional<QuantParams> &params = model.inputParams[index];
      bool isStored = params && !isFloat(sample[index].getElementType());
      arrays.push_back(
          {isKnown || index >= theirs.size() ? ours.name : theirs[index].name,
           isStored ? dequantize(sample[index], *params) : sample[index]});
    }
    QO_ASSIGN(Sample bound, bindSample(arrays, theirs));
    QO_ASSIGN(Outputs all, reference.run(bound, info));

    all = reference.toReal(std::move(all));
    Outputs paired;
    for (auto [index, name] : llvm::enumerate(model.outputNames)) {
      size_t found = llvm::find(reference.outputNames, name) -
                     reference.outputNames.begin();
      if (found == all.size() && all.size() != model.outputNames.size())
        return makeError("has no output named '{0}'", name);
      paired.push_back(all[found == all.size() ? index : found]);
    }
    return paired;
  }

  Error runSample(size_t index, const Sample &sample, const RunInfo &info) {
    Sample forModel = sample;
    Sample forReference = sample;
    continueStates(forModel, forReference);
    QO_ASSIGN(Outputs ours, model.run(forModel, info));
    Outputs reals = model.toReal(ours);
    Outcome &outcome = outcomes[index];
    bool classifies = !request.labels.empty() && !ours.empty();
    if (classifies)
      outcome.classes = findTopClasses(reals.front().tensor);
    if (reference.interpreter) {
      QO_ASSIGN(Outputs theirs,
                inContext(request.reference, runReference(forReference, info)));
      for (auto [actual, expected] : llvm::zip_equal(reals, theirs)) {
        if (actual.tensor.getShape() != expected.tensor.getShape())
          return makeError(
              "output '{0}' has shape {1}, but {2} in the reference",
              actual.name, formatShape(actual.tensor.getShape()),
              formatShape(expected.tensor.getShape()));
        outcome.closeness.push_back(
            Closeness::measure(dropPadding(actual.tensor, sample),
                               dropPadding(expected.tensor, sample)));
      }
      keepStates(reals, theirs);
      if (classifies)
        outcome.referenceClasses = findTopClasses(theirs.front().tensor);
      if (judgesTokens)
        outcome.tokens = measureTokens(sample, reals[*scores].tensor,
                                       theirs[*scores].tensor);
    } else if (judgesTokens) {
      outcome.tokens = measureTokens(sample, reals[*scores].tensor, {});
    }
    if (printsResults())
      previews[index] = preview(ours);
    else if (keepsResults())
      results[index] = std::move(ours);
    else if (!request.output.empty())
      return writeResultsInto(request.output, *samples, index, ours);
    return Error::success();
  }

  Error reportTopOne(StringRef who, std::vector<int64_t> Outcome::*field) {
    std::vector<int64_t> predicted;
    for (const Outcome &outcome : outcomes)
      llvm::append_range(predicted, outcome.*field);
    QO_TRY(labels.checkOrder(predicted));
    size_t right = labels.countMatches(predicted);
    report << llvm::formatv("top-1 {0}: {1:P2} ({2} of {3})\n", who,
                            static_cast<double>(right) /
                                static_cast<double>(labels.size()),
                            right, labels.size());
    return Error::success();
  }

  /// Prints a line for each output. A decoder's dozens of caches share one
  /// line.
  void reportCloseness() {
    auto print = [&](StringRef name, const Closeness &total) {
      report << name
             << llvm::format(": SQNR %.2f dB, cosine similarity %.6f\n",
                             total.getSqnr(), total.getCosine());
    };
    size_t numCaches = llvm::count_if(model.outputNames, net::isCacheOutput);
    Closeness caches;
    for (auto [output, name] : llvm::enumerate(model.outputNames)) {
      Closeness total;
      for (const Outcome &outcome : outcomes)
        total += outcome.closeness[output];
      if (numCaches > 1 && net::isCacheOutput(name))
        caches += total;
      else
        print(escapeName(name), total);
    }
    if (numCaches > 1)
      print(std::to_string(numCaches) + " caches", caches);
  }

  Error finish() {
    if (!request.dumpNodes.empty())
      QO_TRY(writeNpz(request.dumpNodes, nodes));
    if (printsResults()) {
      printResults(previews, *samples, report);
    } else if (keepsResults()) {
      QO_ASSIGN(Outputs joined, joinResults(results, *samples));
      QO_TRY(writeResults(request.output, joined));
    }
    if (reference.interpreter)
      reportCloseness();
    if (judgesTokens)
      QO_TRY(reportTokens());
    if (request.labels.empty())
      return Error::success();
    if (reference.interpreter)
      QO_TRY(reportTopOne("of the reference", &Outcome::referenceClasses));
    return reportTopOne("of the model", &Outcome::classes);
  }

  const RunRequest &request;
  raw_ostream &report;
  QuantConfig config;
  SampleFileOptions fileOptions;
  LoadedModel model;
  /// The reference has no interpreter unless `--reference` was given.
  LoadedModel reference;
  /// Whether the states in the samples are the reference's, or the model's.
  bool followsReference = false;
  /// There are no states unless two models step through a stream.
  std::vector<CarriedState> states;
  bool judgesTokens = false;
  /// The position of the output that scores tokens.
  std::optional<size_t> scores;
  SampleSourcePtr samples;
  Labels labels;
  std::vector<Outcome> outcomes;
  std::vector<Outputs> results;
  std::vector<Previews> previews;
  Outputs nodes;
};

} // namespace

Error quantopt::runModel(const RunRequest &request, MLIRContext &context,
                         raw_ostream &report) {
  return Runner(request, report).run(context);
}
