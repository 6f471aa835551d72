//===- Report.cpp - Where the error of a network is -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Report.h"
#include "Analysis/Costs.h"
#include "Analysis/Roles.h"
#include "Pipeline/Pipeline.h"
#include "Report/LayerErrors.h"
#include "Report/Summary.h"
#include "Search/Trial.h"
#include "State/SampleSets.h"
#include "Targets/TargetRules.h"
#include "quantopt/Calibration/Distribution.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/SampleStream.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
namespace json = llvm::json;

static json::Value toText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// Null stands for no error at all.
static json::Value toDecibels(const Closeness &closeness) {
  double sqnr = closeness.getSqnr();
  // Float kernels differ in the last place.
  constexpr double kExact = 120;
  return std::isfinite(sqnr) && sqnr < kExact
             ? json::Value(std::round(sqnr * 10) / 10)
             : nullptr;
}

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
                                 const QuantizeState &state) {
  Operation *node = layer.reference.getDefiningOp();
  json::Object fields{{"name", toText(getTensorName(layer.reference))},
                      {"op", node->getName().stripDialect()},
                      {"own_sqnr", toDecibels(layer.own)},
                      {"accumulated_sqnr", toDecibels(layer.accumulated)},
                      {"type", "float"}};
  if (auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr))
    fields["float_reason"] = toText(reason);
  if (std::optional<QuantParams> params = findParams(layer.actual)) {
    fields["type"] = params->type.str();
    if (params->isPerTensor()) {
      Clamp clip = getRepresentable(*params);
      fields["clip"] = json::Array{clip.min, clip.max};
    }
  }
  if (auto op = layer.actual.getDefiningOp<WeightedOpInterface>();
      op && isQuantized(op.getWeights().getType()))
    fields["weight_type"] =
        getQuantParams(op.getWeights().getType()).type.str();
  if (const TensorStatistics *statistics =
          state.findStatistics(layer.reference))
    fields["histogram"] = describeHistogram(*statistics);
  return fields;
}

/// The nodes that would round `value` again, and those that hand it to them.
static SmallVector<Operation *> findReaders(Value value) {
  llvm::SetVector<Operation *> readers;
  for (SmallVector<Value> pending{value}; !pending.empty();)
    for (Operation *user : pending.pop_back_val().getUsers()) {
      auto reader = dyn_cast<QuantizableOpInterface>(user);
      if (reader && readers.insert(user) &&
          (isAdapter(user) || reader.getScaleRule() == ScaleRule::Shared))
        pending.push_back(user->getResult(0));
    }
  return llvm::filter_to_vector(readers, std::not_fn(isAdapter));
}

/// Widens what the error of `layer` mostly comes from, as far as the target
/// can.
static json::Value describeRemedy(const LayerError &layer,
                                  const QuantizeState &state) {
  const Target &target = state.getTarget();
  Operation *node = layer.reference.getDefiningOp();
  auto op = layer.actual.getDefiningOp<WeightedOpInterface>();
  auto getBits = [](Value value) {
    return isQuantized(value.getType())
               ? getQuantParams(value.getType()).type.bits
               : 32;
  };
  bool blamesResult = layer.roundingError >= layer.own.error / 2;
  bool blamesWeights = !blamesResult && op && isConstant(op.getWeights()) &&
                       getBits(op.getWeights()) < 8;

  NodeConfig wider = state.getConfig().node;
  json::Object keys;
  if (blamesWeights) {
    keys["weight_bits"] = wider.weights.bits = 8;
  } else if (blamesResult && getBits(layer.actual) < 16) {
    keys["activation_bits"] = wider.activations.bits = 16;
    dropZeroPointIfLacking(target, wider);
  }
  if (keys.empty() || findConflict(target, target.types, wider, op != nullptr))
    keys = json::Object{{"float", true}};

  SmallVector<Operation *> nodes =
      blamesResult ? findReaders(layer.reference) : SmallVector<Operation *>();
  nodes.push_back(node);
  json::Object overrides;
  for (Operation *each : nodes)
    overrides[toText(getTensorName(each->getResult(0))).getAsString()->str()] =
        json::Object(keys);
  return json::Object{{"name", toText(getTensorName(layer.reference))},
                      {"own_sqnr", toDecibels(layer.own)},
                      {"cause", blamesResult ? "rounding of its result"
                                : op ? "rounding of its weights or inputs"
                                     : "rounding of its inputs"},
                      {"config", json::Object{{"custom_quantization_configs",
                                               std::move(overrides)}}}};
}

static json::Array describeWorst(ArrayRef<LayerError> layers,
                                 const QuantizeState &state) {
  constexpr size_t kCount = 5;
  auto ranked = llvm::filter_to_vector(layers, [](const LayerError &layer) {
    return toDecibels(layer.own) != nullptr &&
           !isAdapter(layer.reference.getDefiningOp());
  });
  std::ranges::sort(ranked, {}, [](const LayerError &layer) {
    return std::pair(layer.own.getSqnr(), getTensorName(layer.reference));
  });
  json::Array worst;
  for (const LayerError &layer : ArrayRef(ranked).take_front(kCount))
    worst.push_back(describeRemedy(layer, state));
  return worst;
}

static Expected<json::Value> describe(QuantizeState &state,
                                      const SampleSourcePtr &samples) {
  QO_ASSIGN(NetworkErrors errors, measureErrors(state, samples));
  json::Array outputs, layers, floatNodes;
  for (auto [name, closeness] :
       llvm::zip_equal(getOutputNames(state.getNetwork()), errors.outputs))
    outputs.push_back(json::Object{{"name", toText(name)},
                                   {"sqnr", toDecibels(closeness)},
                                   {"cosine", closeness.getCosine()}});
  for (const LayerError &layer : errors.layers)
    layers.push_back(describeLayer(layer, state));
  Summary summary = Summary::of(state.getNetwork());
  for (const auto &[reason, nodes] : summary.floatNodes) {
    json::Array names;
    for (Operation *node : nodes)
      names.push_back(toText(getScope(node) + getNodeName(node).str()));
    floatNodes.push_back(
        json::Object{{"reason", toText(reason)}, {"nodes", std::move(names)}});
  }
  return json::Object{
      {"version", 1},
      {"target", toText(state.getTarget().name)},
      {"samples", samples->size()},
      {"bytes_before", std::llround(countBytes(*state.getReference()))},
      {"bytes_after", std::llround(summary.bytes)},
      {"integer_share", summary.integerShare},
      {"outputs", std::move(outputs)},
      {"layers", std::move(layers)},
      {"worst", describeWorst(errors.layers, state)},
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
    return describe(state, samples);

  QO_ASSIGN(std::unique_ptr<Trial> copy,
            Trial::run(state, [](QuantizeState &copy) {
              return advanceTo(copy, kLastStep);
            }));
  return describe(copy->getState(), samples);
}

std::string quantopt::renderReport(const json::Value &report) {
  static constexpr StringRef kPage =
#include "ReportPage.inc"
      ;
  auto [head, tail] = kPage.split("REPORT_JSON");
  std::string page = head.str();
  // Without these, no name can end the script or open a comment.
  for (char letter : llvm::formatv("{0}", report).str())
    if (llvm::is_contained({'<', '>', '&'}, letter))
      page += llvm::formatv("\\u{0:x-4}", static_cast<unsigned>(letter));
    else
      page += letter;
  return page + tail.str();
}

Error quantopt::writeReport(const json::Value &report, StringRef path) {
  SmallString<128> jsonPath = path;
  if (!hasExtension(path, ".json")) {
    QO_TRY(writeText(path, renderReport(report)));
    llvm::sys::path::replace_extension(jsonPath, "json");
  }
  return path == "-" ? Error::success()
                     : writeText(jsonPath, formatJson(report) + "\n");
}
