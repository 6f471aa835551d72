//===- Verdict.cpp - What the check has found, in words -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verdict/Verdict.h"

#include "Analysis/Describing.h"
#include "Search/Search.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Verdict.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace json = llvm::json;

/// A decoder has dozens of inputs and outputs.
static constexpr size_t kMaxListed = 4;

json::Value quantopt::toDecibels(double sqnr) {
  // Float kernels differ in the last place.
  constexpr double kExact = 120;
  return std::isfinite(sqnr) && sqnr < kExact
             ? json::Value(std::round(sqnr * 10) / 10)
             : nullptr;
}

static std::string describe(const CheckResult::Output &output) {
  std::string name = llvm::formatv(
      /*Validate=*/false,
      output.isStandIn ? "'{0}', which an output is {1} from," : "output '{0}'",
      output.name, output.isChosenFrom ? "chosen" : "made");
  if (!output.sqnr)
    return name + " has another shape than in float";
  if (std::isinf(*output.sqnr))
    return name + (*output.sqnr > 0 ? " is exact" : " holds NaN or infinity");
  if (output.divergence)
    return llvm::formatv("{0} has a KL divergence of {1:f4}", name,
                         *output.divergence);
  return name + " has " + formatSqnr(*output.sqnr);
}

StringRef quantopt::getGrade(const CheckResult &check) {
  if (check.isPoor())
    return "poor";
  if (check.outputs.empty() && !check.unreached.empty())
    return "unchecked";
  return check.outputs.empty() || check.findWorst()->sqnr >= kGoodSqnr ? "good"
                                                                       : "fair";
}

std::string quantopt::describeVerdict(const CheckResult &check) {
  if (check.outputs.empty())
    return check.unreached.empty()
               ? "The model has no float output to compare."
               : "Nothing could be compared, as an op cannot run.";
  StringRef grade = getGrade(check);
  StringRef meaning = "Fair: the model differs from float by enough to matter "
                      "for some tasks, so measure it on yours.";
  if (grade == "good")
    meaning = "Good: the model is close to float.";
  else if (grade == "poor")
    meaning = "Poor: the model is far from float, so do not use it untested.";
  if (check.findWorst()->divergence && check.topClassAgreement)
    return llvm::formatv(
        "{0} On average, {1}, and the next token is the same for {2:P0}.",
        meaning, describe(*check.findWorst()), *check.topClassAgreement);
  return llvm::formatv("{0} At worst, {1}.", meaning,
                       describe(*check.findWorst()));
}

static std::string joinFirst(ArrayRef<std::string> parts) {
  std::string text = llvm::join(parts.take_front(kMaxListed), ", ");
  if (parts.size() > kMaxListed)
    text += llvm::formatv(", and {0} more", parts.size() - kMaxListed);
  return text;
}

static void reportFigures(const QuantizeState &state,
                          const CheckResult &check) {
  const Witnesses &witnesses = *state.getParts().evidence.witnesses;
  std::vector<std::string> parts;
  for (auto [input, range] :
       llvm::zip(getInputSpecs(state.getNetwork()), witnesses.inputRanges))
    if (!range.isEmpty())
      parts.push_back("'" + input.name + "' in " + formatRange(range));
  Location loc = state.getModule().getLoc();
  emitRemark(loc) << "calibrated on " << witnesses.numSamples
                  << (witnesses.numSamples == 1 ? " sample" : " samples")
                  << ", with " << joinFirst(parts);

  std::vector<CheckResult::Output> outputs = check.outputs;
  std::ranges::sort(outputs, {}, [](const CheckResult::Output &each) {
    return std::tie(each.sqnr, each.name);
  });
  InFlightDiagnostic remark = emitRemark(loc);
  remark << "checked against float on " << check.numSamples << " of them: "
         << (outputs.empty()
                 ? "no output holds floats"
                 : joinFirst(llvm::map_to_vector(outputs, describe)));
  if (check.topClassAgreement)
    remark << llvm::formatv("; the {0} is the same for {1:P0}",
                            check.outputs.front().divergence ? "next token"
                                                             : "largest score",
                            *check.topClassAgreement)
                  .str();
}

static StringRef suggestRemedy(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  if (isCoarse(config))
    return "give them more bits in 'layer_overrides', or set 'repair=true'";
  if (state.getTarget().isIntegerOnly)
    return "give them more bits in 'layer_overrides'";
  return "add them to 'float_node_list'";
}

static std::string describeFault(const QuantizeState &state,
                                 const CheckResult &check) {
  const CheckResult::Output &worst = *check.findWorst();
  std::string text =
      llvm::formatv("the result is poor: {0} on {1} of the samples",
                    describe(worst), check.numSamples);
  if (std::isfinite(worst.divergence.value_or(HUGE_VAL)))
    text += llvm::formatv(", where {0:f2} or less is good",
                          kDivergencePerNoise * std::pow(10, -kGoodSqnr / 10));
  else if (std::isfinite(worst.sqnr.value_or(HUGE_VAL)))
    text += llvm::formatv(", where {0} dB or more is good",
                          static_cast<int>(kGoodSqnr));
  if (check.instability)
    return llvm::formatv(
        "{0}; but the float model is only {1} from itself once its inputs are "
        "off in their 16th bit, as audio is whose phase drifts; so the figure "
        "says little, and nothing was repaired; judge it on your task, or cut "
        "the unstable part off with 'outputs'",
        text, formatSqnr(*check.instability));
  if (check.hasFewSamples && worst.sqnr >= kPoorSqnr)
    text += llvm::formatv("; with under {0} samples to calibrate on, new ones "
                          "do some 5 dB worse, so give more",
                          kEnoughSamples);
  if (!worst.sqnr)
    return text +
           ", so it could not be compared; rounding has moved a length that "
           "the model predicts, which may be harmless; judge it on your task, "
           "or add the layers that predict the length to 'float_node_list'";
  if (check.culprits.empty())
    return text + "; try 'goal.sqnr', or see --quant-report";
  auto culprits = llvm::map_to_vector(check.culprits, [](const auto &culprit) {
    return llvm::formatv("'{0}' ({1:P0})", culprit.first, culprit.second).str();
  });
  return llvm::formatv("{0}; most of the error comes from {1}; {2}, or see "
                       "--quant-report for tried remedies",
                       text, joinFirst(culprits), suggestRemedy(state));
}

static std::string explainUnchecked(const Evidence &evidence) {
  if (!evidence.ranRealSamples())
    return "no real sample was run; give 'data'";
  if (!evidence.whyWitnessesLack.empty())
    return evidence.whyWitnessesLack +
           "; put them back, or name them in 'data'";
  if (evidence.witnesses && evidence.witnesses->isEmpty())
    return "the statistics were gathered with 'check=false'; calibrate again";
  return "the statistics hold no samples; give the samples too, as 'data', or "
         "calibrate with 'statistics.keep_samples'";
}

Error quantopt::reportCheck(const QuantizeState &state, bool isVerbose) {
  const QuantConfig &config = state.getConfig();
  if (config.check == QuantConfig::Check::Off)
    return Error::success();
  Location loc = state.getModule().getLoc();
  bool isStrict = config.check == QuantConfig::Check::Fail;
  const Evidence &evidence = state.getParts().evidence;
  const auto &check = state.getParts().subject.check;
  if (!check) {
    std::string text = "nothing was checked, as " + explainUnchecked(evidence);
    if (isStrict)
      return makeError("{0}, or drop 'check=error'", text);
    if (evidence.ranRealSamples())
      emitWarning(loc, text);
    else if (isVerbose || config.repairs == true)
      emitRemark(loc, text);
    return Error::success();
  }
  if (!check->unreached.empty()) {
    std::string text = llvm::formatv(
        "{0} could not be checked, behind an op that cannot run; ",
        formatNames(llvm::to_vector_of<StringRef>(check->unreached), 3));
    if (isStrict && check->outputs.empty())
      return makeError(
          "{0}cut that op off with 'inputs', or drop 'check=error'", text);
    emitRemark(loc) << text
                    << (check->outputs.empty()
                            ? "nothing before that op was quantized"
                            : "the check ends before that op");
  }
  if (isVerbose)
    reportFigures(state, *check);
  if (check->isPoor() && isStrict)
    return llvm::createStringError(describeFault(state, *check));
  if (check->isPoor())
    emitWarning(loc, describeFault(state, *check));
  else if (getGrade(*check) == "fair")
    emitRemark(loc) << "the result is only fair: "
                    << describe(*check->findWorst())
                    << "; measure it on your task, or see --quant-report";
  return Error::success();
}

json::Value quantopt::describeDivergence(const CheckResult &check) {
  double divergence = check.outputs.empty()
                          ? NAN
                          : check.outputs.front().divergence.value_or(NAN);
  return std::isfinite(divergence)
             ? json::Value(std::round(divergence * 1e6) / 1e6)
             : nullptr;
}

json::Value quantopt::describeCheck(const QuantizeState &state) {
  const auto &check = state.getParts().subject.check;
  if (!check)
    return nullptr;
  const Witnesses &witnesses = *state.getParts().evidence.witnesses;
  json::Array inputs, outputs, culprits;
  for (auto [input, range] :
       llvm::zip(getInputSpecs(state.getNetwork()), witnesses.inputRanges))
    inputs.push_back(json::Object{
        {"name", toValidUtf8(input.name)},
        {"min", range.isEmpty() ? json::Value(nullptr) : range.min},
        {"max", range.isEmpty() ? json::Value(nullptr) : range.max}});
  for (const CheckResult::Output &output : check->outputs)
    outputs.push_back(
        json::Object{{"name", toValidUtf8(output.name)},
                     {"sqnr", toDecibels(output.divergence
                                             ? output.plainSqnr
                                             : output.sqnr.value_or(HUGE_VAL))},
                     {"finite", output.sqnr != -HUGE_VAL},
                     {"same_shape", output.sqnr.has_value()},
                     {"stand_in", output.isStandIn}});
  for (const auto &[name, share] : check->culprits)
    culprits.push_back(
        json::Object{{"name", toValidUtf8(name)}, {"effect", share}});
  return json::Object{{"grade", getGrade(*check)},
                      {"verdict", toValidUtf8(describeVerdict(*check))},
                      {"samples", check->numSamples},
                      {"calibration_samples", witnesses.numSamples},
                      {"top_class_agreement", check->topClassAgreement},
                      {"kl_divergence", describeDivergence(*check)},
                      {"inputs", std::move(inputs)},
                      {"outputs", std::move(outputs)},
                      {"unreached", json::Array(llvm::map_to_vector(
                                        check->unreached, toValidUtf8))},
                      {"culprits", std::move(culprits)}};
}
