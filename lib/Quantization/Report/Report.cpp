//===- Report.cpp - Where the error of a network is -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Report.h"
#include "Analysis/Attention.h"
#include "Analysis/Reach.h"
#include "Analysis/Roles.h"
#include "Analysis/Speed.h"
#include "Pipeline/Pipeline.h"
#include "Report/LayerErrors.h"
#include "Report/Remedies.h"
#include "Search/Trial.h"
#include "State/Parts.h"
#include "State/SampleSets.h"
#include "State/Threads.h"
#include "Verdict/Summary.h"
#include "Verdict/Verdict.h"
#include "quantopt/Calibration/Distribution.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/OutputSet.h"
#include "quantopt/Support/SampleStream.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
namespace json = llvm::json;

static json::Value describeHistogram(const TensorStatistics &statistics) {
  constexpr int kBins = 64;
  Distribution values(statistics);
  Range range = values.getRange();
  json::Array counts;
  double below = 0;
  for (int bin = 1; bin <= kBins; ++bin) {
    double next = bin == kBins
                      ? values.getAll().count
                      : values
                            .getBelow(std::lerp<double>(range.min, range.max,
                                                        1.0 * bin / kBins))
                            .count;
    counts.push_back(std::llround(next - std::exchange(below, next)));
  }
  return json::Object{{"min", range.min},
                      {"max", range.max},
                      {"zeros", std::llround(values.getNumZeros())},
                      {"counts", std::move(counts)}};
}

static json::Value describeLayer(const LayerError &layer,
                                 const Remedies &remedies,
                                 const QuantizeState &state) {
  Operation *node = layer.reference.getDefiningOp();
  json::Object fields{
      {"name", toValidUtf8(getTensorName(layer.reference))},
      {"op", node->getName().stripDialect()},
      {"own_sqnr", toDecibels(layer.own.getSqnr())},
      {"accumulated_sqnr", toDecibels(layer.accumulated.getSqnr())},
      {"effect", remedies.effects.lookup(getTensorName(layer.reference))},
      {"type", "float"}};
  if (auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr))
    fields["float_reason"] = toValidUtf8(reason);
  if (std::optional<QuantParams> params = findParams(layer.actual)) {
    fields["type"] = params->type.str();
    if (params->isPerTensor()) {
      Clamp clip = getRepresentable(*params);
      fields["clip"] = json::Array{clip.min, clip.max};
    }
  }
  if (auto op = layer.actual.getDefiningOp<WeightedOpInterface>()) {
    if (auto decode = op.getWeights().getDefiningOp<DecodeOp>())
      fields["weight_type"] = decode.getFormat().element.str();
    else if (Type type = op.getWeights().getType(); isQuantized(type))
      fields["weight_type"] = getQuantParams(type).type.str();
  }
  if (const TensorStatistics *statistics =
          state.findStatistics(layer.reference))
    fields["histogram"] = describeHistogram(*statistics);
  return fields;
}

static json::Value describeSpeed(QuantizeState &state, const SeenShapes &seen) {
  std::optional<double> speed = estimateSpeed(state, seen);
  if (!speed)
    return nullptr;
  return json::Object{{"expected", std::round(*speed * 100) / 100},
                      {"cpu", state.getConfig().cpu},
                      {"measured_costs", CostModel::of(state)->isMeasured()}};
}

static std::string getModelName(const QuantizeState &state) {
  StringRef name =
      llvm::sys::path::filename(net::getSourceFile(state.getModule()));
  // A module from a pipe or from memory has no file to be named after.
  return (name.contains('.') ? name : state.getNetwork().getName()).str();
}

static Expected<json::Value> describe(QuantizeState &state,
                                      SampleSourcePtr samples, bool areOwn) {
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            interpretRunnable(*state.getReference()));
  QO_ASSIGN(samples, hidePadding(samples, *state.getReference(), *interpreter,
                                 getNumThreads(state)));
  interpreter.reset();
  QO_ASSIGN(NetworkErrors errors, measureErrors(state, samples));
  trimHeap();
  Judge judge(state, *state.getReference(), samples);
  QO_ASSIGN(Judgement verdict,
            judge.judgeAsUsed(state.getNetwork(), samples->size()));
  // On the calibration samples, the report repeats the verdict of the check.
  const auto &check = state.getParts().subject.check;
  CheckResult measured =
      check && !areOwn ? *check : CheckResult::of(state, judge, verdict);
  measured.isFlattered &= !areOwn;
  QO_ASSIGN(Remedies remedies,
            findRemedies(state, judge, verdict, measured.getGrade()));
  for (json::Value &entry : remedies.worst) {
    json::Object &fields = *entry.getAsObject();
    auto layer = llvm::find_if(errors.layers, [&](const LayerError &each) {
      return toValidUtf8(getTensorName(each.reference)) == fields["name"];
    });
    fields["own_sqnr"] = layer == errors.layers.end()
                             ? nullptr
                             : toDecibels(layer->own.getSqnr());
  }
  json::Array outputs, layers, floatNodes;
  for (auto [name, closeness] :
       llvm::zip_equal(getOutputNames(state.getNetwork()), errors.outputs))
    outputs.push_back(json::Object{{"name", toValidUtf8(name)},
                                   {"sqnr", toDecibels(closeness.getSqnr())},
                                   {"cosine", closeness.getCosine()}});
  for (const LayerError &layer : errors.layers)
    layers.push_back(describeLayer(layer, remedies, state));
  Summary summary = Summary::of(state.getNetwork(), judge.getMultiplyAdds());
  for (const auto &[reason, nodes] : summary.floatNodes) {
    json::Array names;
    for (Operation *node : nodes)
      names.push_back(toValidUtf8(getScope(node) + getNodeName(node).str()));
    floatNodes.push_back(json::Object{{"reason", toValidUtf8(reason)},
                                      {"nodes", std::move(names)}});
  }
  return json::Object{{"version", 3},
                      {"model", toValidUtf8(getModelName(state))},
                      {"grade", getGrade(measured)},
                      {"verdict", toValidUtf8(describeVerdict(measured))},
                      {"check", describeCheck(state)},
                      {"kl_divergence", describeDivergence(measured)},
                      {"top_class_agreement", describeAgreement(measured)},
                      {"target", toValidUtf8(state.getTarget().name)},
                      {"samples", samples->size()},
                      {"bytes_before", std::llround(countBytesBefore(state))},
                      {"bytes_after", std::llround(summary.bytes)},
                      {"integer_share", summary.integerShare},
                      {"speed", describeSpeed(state, judge.getShapes())},
                      {"outputs", std::move(outputs)},
                      {"layers", std::move(layers)},
                      {"worst", std::move(remedies.worst)},
                      {"plans", std::move(remedies.plans)},
                      {"remedy", std::move(remedies.best)},
                      {"float_nodes", std::move(floatNodes)}};
}

Expected<json::Value> quantopt::buildReport(QuantizeState &state,
                                            const ReportOptions &options) {
  using Stage = QuantizeState::Stage;
  if (state.getStage() == Stage::Integer)
    return makeError("the report needs the quantized form; put --quant-report "
                     "before --lower-to-integer");
  if (state.getStage() < Stage::Calibrated)
    return makeError(
        "there is nothing to report yet; run --calibrate and --quantize first");
  if (state.getStage() == Stage::Quantized && !state.getReference())
    return makeError("the float network is gone; put --quant-report right "
                     "after --quantize, or run it on the calibrated module");
  if (options.maxSamples == 0)
    return makeError("'max-samples' must be at least 1");
  SampleSourcePtr samples = options.samples;
  if (samples) {
    samples->announce(options.maxSamples, SampleSource::Rereads::SameOrder);
    QO_TRY(countSamples(*samples));
  } else {
    QO_ASSIGN(samples, openCalibrationSamples(state));
  }
  samples = takeSamples(
      samples, std::min(options.maxSamples, samples->getNumRereadable()));
  if (state.getStage() == Stage::Quantized)
    return describe(state, samples, options.samples != nullptr);

  QO_ASSIGN(std::unique_ptr<Trial> copy, Trial::run(state, runAllPasses));
  return describe(copy->getState(), samples, options.samples != nullptr);
}

std::string quantopt::renderReport(const json::Value &report) {
  static constexpr StringRef kPage =
#include "ReportPage.inc"
      ;
  auto [head, tail] = kPage.split("REPORT_JSON");
  std::string page = head.str();
  // With these characters escaped, no name can end the script or open a
  // comment.
  for (char letter : llvm::formatv("{0}", report).str())
    if (llvm::is_contained({'<', '>', '&'}, letter))
      page += llvm::formatv("\\u{0:x-4}", static_cast<unsigned>(letter));
    else
      page += letter;
  return page + tail.str();
}

/// Returns the path of the JSON file. That is `path` itself if it ends in
/// `.json`, or is a special file such as a pipe.
static std::string getFiguresPath(StringRef path) {
  SmallString<128> figures = path;
  if (!hasExtension(path, ".json") && !isSpecialFile(path))
    llvm::sys::path::replace_extension(figures, "json");
  return figures.str().str();
}

Error quantopt::claimReport(StringRef path) {
  if (!hasExtension(path, ".json"))
    QO_TRY(claimOutput(path, "its page", "the report"));
  return claimOutput(getFiguresPath(path), "its figures", "the report");
}

Error quantopt::writeReport(const json::Value &report, StringRef path) {
  QO_TRY(claimReport(path));
  OutputSet files;
  auto write = [&](StringRef file, StringRef text) {
    return files.write(file, [&](raw_ostream &os) {
      os << text;
      return Error::success();
    });
  };
  bool hasPage = !hasExtension(path, ".json");
  if (hasPage)
    QO_TRY(write(path, renderReport(report)));
  if (std::string figures = getFiguresPath(path); !hasPage || figures != path)
    QO_TRY(write(figures, formatJson(report) + "\n"));
  return files.commit();
}
