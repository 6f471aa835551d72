//===- Verdict.cpp - What the check has found, in words -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verdict/Verdict.h"

#include "Analysis/Describing.h"
#include "Search/Search.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Quantization/Verdict.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace json = llvm::json;

/// Messages list no more items, since a decoder has dozens of inputs and
/// outputs.
static constexpr size_t kMaxListed = 4;

json::Value quantopt::toDecibels(double sqnr) {
  // Above this SQNR a result counts as exact, since float kernels differ in the
  // last place.
  constexpr double kExact = 120;
  return std::isfinite(sqnr) && sqnr < kExact
             ? json::Value(std::round(sqnr * 10) / 10)
             : nullptr;
}

StringRef quantopt::getGrade(const CheckResult &check) {
  if (check.verdict.findings.empty() && !check.verdict.evaluation &&
      !check.unreached.empty())
    return "unchecked";
  return getGradeName(check.getGrade());
}

std::string quantopt::describeVerdict(const CheckResult &check) {
  if (check.verdict.findings.empty() && !check.verdict.evaluation)
    return check.unreached.empty()
               ? "the model has no float output to compare"
               : "nothing could be compared, as an op cannot run";
  return llvm::formatv("the result is {0}{1}: {2}",
                       check.getGrade() == Grade::Fair ? "only " : "",
                       getGrade(check), check.verdict.describe());
}

static std::string joinFirst(ArrayRef<std::string> parts) {
  std::string text = llvm::join(parts.take_front(kMaxListed), ", ");
  if (parts.size() > kMaxListed)
    text += llvm::formatv(", and {0} more", parts.size() - kMaxListed);
  return text;
}

static void reportFigures(const QuantizeState &state,
                          const CheckResult &check) {
  const auto &witnesses = state.getParts().evidence.witnesses;
  if (!witnesses)
    return;
  std::vector<std::string> ranges;
  for (auto [input, range] :
       llvm::zip(getInputSpecs(state.getNetwork()), witnesses->inputRanges))
    if (!range.isEmpty())
      ranges.push_back("'" + input.name + "' in " + formatRange(range));
  Location loc = state.getModule().getLoc();
  emitRemark(loc) << "calibrated on " << witnesses->numSamples
                  << (witnesses->numSamples == 1 ? " sample" : " samples")
                  << ", with " << joinFirst(ranges);
  auto findings = ArrayRef(check.verdict.findings).take_front(kMaxListed);
  // The verdict names the worst finding, unless the user's score decides it.
  if (!check.verdict.evaluation && !findings.empty())
    findings = findings.drop_front();
  for (const Finding &finding : findings)
    emitRemark(loc, finding.describe());
}

static StringRef suggestRemedy(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  if (isCoarse(config))
    return "give them more bits in 'layer_overrides', or set 'repair=true'";
  if (state.getTarget().isIntegerOnly)
    return "give them more bits in 'layer_overrides'";
  return "add them to 'float_node_list'";
}

/// Returns the verdict on a poor result, with its likely cause and a remedy.
static std::string describeFault(const QuantizeState &state,
                                 const CheckResult &check) {
  std::string text = describeVerdict(check);
  if (check.instability)
    return llvm::formatv(
        "{0}; but the float model is only {1} from itself once its inputs are "
        "off in their 16th bit, as audio is whose phase drifts; so the figure "
        "says little, and nothing was repaired; judge it on your task, or cut "
        "the unstable part off with 'outputs'",
        text, formatSqnr(*check.instability));
  if (check.verdict.getGrade() == Grade::Fair ||
      (check.numUnseen > 0 && check.measured.getGrade() != Grade::Poor))
    return text + "; the ranges fit the samples of calibration better than new "
                  "ones, so give more";
  ArrayRef<Finding> findings = check.verdict.findings;
  if (!check.verdict.evaluation && !findings.front().hasSameShape)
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

static std::string nameFirstUnrunnable(const QuantizeState &state) {
  for (Operation *op : getAllOps(state.getBody()))
    if (isNode(op) && op->getNumOperands() != 0 &&
        !isa<NestingOpInterface>(op) && !hasEvaluator(op))
      return ", which is " + describeNode(op);
  return "";
}

bool quantopt::showsGoodVerdict(const QuantConfig &config) {
  return config.showsSummary || !config.isExplicit("summary");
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
        "{0} could not be checked, behind an op that cannot run{1}; ",
        formatNames(llvm::to_vector_of<StringRef>(check->unreached), 3),
        nameFirstUnrunnable(state));
    if (isStrict && getGrade(*check) == "unchecked")
      return makeError(
          "{0}cut that op off with 'inputs', or drop 'check=error'", text);
    emitRemark(loc) << text
                    << (check->verdict.findings.empty()
                            ? "nothing before that op was quantized"
                            : "the check ends before that op");
  }
  if (isVerbose)
    reportFigures(state, *check);
  Grade grade = check->getGrade();
  if (grade == Grade::Poor && isStrict)
    return llvm::createStringError(describeFault(state, *check));
  if (grade == Grade::Poor)
    emitWarning(loc, describeFault(state, *check));
  else if (grade == Grade::Fair)
    emitRemark(loc) << describeVerdict(*check)
                    << "; measure it on your task, or see --quant-report";
  else if (getGrade(*check) == "good" && showsGoodVerdict(config))
    emitRemark(loc, describeVerdict(*check));
  return Error::success();
}

static json::Value toFigure(std::optional<double> figure) {
  return std::isfinite(figure.value_or(NAN))
             ? json::Value(std::round(*figure * 1e6) / 1e6)
             : nullptr;
}

/// Returns the worst finding on a model's tokens, if it scores any.
static const Finding *findTokens(const CheckResult &check) {
  auto found = llvm::find_if(check.verdict.findings, [](const Finding &each) {
    return each.kind == OutputKind::Tokens;
  });
  return found == check.verdict.findings.end() ? nullptr : &*found;
}

json::Value quantopt::describeDivergence(const CheckResult &check) {
  const Finding *tokens = findTokens(check);
  return tokens ? toFigure(tokens->divergence) : nullptr;
}

json::Value quantopt::describeAgreement(const CheckResult &check) {
  const Finding *tokens = findTokens(check);
  return tokens ? tokens->agreement : check.measured.topClassAgreement;
}

static json::Value describePart(const Finding &finding) {
  return json::Object{
      {"name", toValidUtf8(finding.name)},
      {"output", toValidUtf8(finding.tap)},
      {"kind", kOutputKindNames[static_cast<size_t>(finding.kind)]},
      {"use", kUseNames[static_cast<size_t>(finding.use)]},
      {"grade", getGradeName(finding.getGrade())},
      {"score", toDecibels(finding.score)},
      {"sqnr", toDecibels(finding.sqnr.value_or(HUGE_VAL))},
      {"divergence", toFigure(finding.divergence)},
      {"agreement", toFigure(finding.agreement)},
      {"distance", toFigure(finding.distance)}};
}

json::Value quantopt::describeCheck(const QuantizeState &state) {
  const auto &check = state.getParts().subject.check;
  if (!check)
    return nullptr;
  const auto &witnesses = state.getParts().evidence.witnesses;
  json::Array inputs, outputs, culprits;
  for (auto [input, range] : llvm::zip(
           getInputSpecs(state.getNetwork()),
           witnesses ? ArrayRef(witnesses->inputRanges) : ArrayRef<Range>()))
    inputs.push_back(json::Object{
        {"name", toValidUtf8(input.name)},
        {"min", range.isEmpty() ? json::Value(nullptr) : range.min},
        {"max", range.isEmpty() ? json::Value(nullptr) : range.max}});
  for (const Finding &output : check->measured.plain)
    outputs.push_back(
        json::Object{{"name", toValidUtf8(output.name)},
                     {"sqnr", toDecibels(output.sqnr.value_or(HUGE_VAL))},
                     {"finite", output.sqnr != -HUGE_VAL},
                     {"same_shape", output.hasSameShape},
                     {"stand_in", !output.relation.empty()}});
  for (const auto &[name, share] : check->culprits)
    culprits.push_back(
        json::Object{{"name", toValidUtf8(name)}, {"effect", share}});
  json::Value evaluation = nullptr;
  if (const std::optional<Evaluation> &scores = check->verdict.evaluation)
    evaluation = json::Object{{"float", scores->exact},
                              {"quantized", scores->quantized}};
  return json::Object{
      {"grade", getGrade(*check)},
      {"verdict", toValidUtf8(describeVerdict(*check))},
      {"samples", check->measured.numSamples},
      {"unseen_samples", check->numUnseen},
      {"calibration_samples", witnesses ? witnesses->numSamples : 0},
      {"top_class_agreement", describeAgreement(*check)},
      {"kl_divergence", describeDivergence(*check)},
      {"evaluation", std::move(evaluation)},
      {"runtime", check->runtime},
      {"inputs", std::move(inputs)},
      {"outputs", std::move(outputs)},
      {"parts",
       json::Array(llvm::map_range(check->verdict.findings, describePart))},
      {"unreached",
       json::Array(llvm::map_to_vector(check->unreached, toValidUtf8))},
      {"culprits", std::move(culprits)}};
}
