//===- RuntimeCheck.cpp - The check in a real runtime ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The check is on by default, so a false error would block the user. A failure
// or a large error in the runtime is the file's fault only if all of this
// holds:
//
// 1. The float model runs there, and agrees with the interpreter. Custom ops
//    and random ops end here.
// 2. The error is far above the interpreter's, and is not good.
// 3. It stays so when the inputs are nudged, and the float model bears those
//    nudges. A rounding that has tipped a threshold by chance ends here.
// 4. The file is written for this runtime, this release of it, and this CPU.

#include "Verdict/RuntimeCheck.h"
#include "Config/ConfigValues.h"
#include "Search/Check.h"
#include "State/Parts.h"
#include "Verdict/RuntimeSessions.h"
#include "Verdict/Verdict.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Json.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/VersionTuple.h"
#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <random>

using namespace mlir;
using namespace quantopt;
namespace json = llvm::json;

static constexpr StringRef kWayOut =
    "or set 'check.runtime=false' to write the file anyway";

static const Finding *findLike(const Finding &finding, const Judgement &other) {
  auto found = llvm::find_if(other.findings, [&](const Finding &each) {
    return each.name == finding.name && each.use == finding.use;
  });
  return found == other.findings.end() ? nullptr : &*found;
}

/// Returns a finding of `actual` that is not good, and clearly worse than its
/// counterpart in `expected`. Outputs of another shape are skipped, since a
/// shape may depend on data.
static const Finding *findStray(const Judgement &actual,
                                const Judgement &expected) {
  // Both limits mean that the noise has doubled in amplitude.
  constexpr double kScoreGap = 6, kNoiseRatio = 4;
  for (const Finding &finding : actual.findings) {
    const Finding *like = findLike(finding, expected);
    if (like && like->hasSameShape && finding.hasSameShape &&
        finding.score < std::min(kGoodScore, like->score - kScoreGap) &&
        finding.noise > kNoiseRatio * like->noise)
      return &finding;
  }
  return nullptr;
}

/// Returns the grade of the worst finding. It ignores the user's `evaluate`,
/// which cannot score a runtime's session.
static Grade getOwnGrade(const Judgement &judgement) {
  return judgement.findings.empty() ? Grade::Good
                                    : judgement.findings.front().getGrade();
}

/// Moves each float by enough to change some of its roundings to 8 bits.
static Sample nudge(Sample sample, unsigned seed) {
  constexpr float kStep = 0x1p-9F;
  std::minstd_rand random(seed);
  for (Tensor &input : sample) {
    if (input.getElementType() != ElementType::F32)
      continue;
    input = input.clone();
    // Whole numbers may be masks or sizes, which no rounding touches.
    for (float &value : input.getValues<float>())
      if (value != std::trunc(value))
        value *= random() % 2 == 0 ? 1 + kStep : 1 - kStep;
  }
  return sample;
}

static bool dropsSaturationGuard(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  for (const auto &[pattern, entry] : llvm::concat<const Overrides::value_type>(
           config.customConfigs, config.layerOverrides))
    for (const Setting &setting : entry.settings)
      if (setting.key == "saturation_guard")
        return true;
  return !config.node.guardsSaturation || !state.getTarget().saturatesPairs;
}

namespace {

/// The result of running the check's samples in one session.
struct Outcome {
  Judgement judgement;
  /// This is the runtime's message, if it has refused the file or a sample.
  std::string failure;
};

class RuntimeCheck {
public:
  RuntimeCheck(QuantizeState &state, ChosenRuntime chosen)
      : state(state), chosen(std::move(chosen)),
        check(state.getParts().subject.check),
        expected(check ? check->measured : Judgement()) {
    if (expected.numSamples > 0)
      judge.emplace(state, *state.getReference(), check->samples);
  }

  Error run();

private:
  Expected<Outcome> measure(const RuntimeSession &session, unsigned nudges = 0);
  Expected<Outcome> measureFloat(unsigned nudges = 0);
  const std::optional<RuntimeSession> &getFloat();
  Expected<bool> isChance(const RuntimeSession &session, const Finding &stray);
  Expected<std::string> suggestRemedy();
  StringRef findExcuse() const;

  Error blameFailure(StringRef verb, StringRef failure);
  Error blameFile(const std::string &fault);
  Error judgeOutcome(const RuntimeSession &session, const Judgement &actual);
  std::string say(StringRef grade, const llvm::Twine &words);
  void lowerVerdict(Judgement actual);
  Location getLoc() const { return state.getModule().getLoc(); }

  QuantizeState &state;
  ChosenRuntime chosen;
  std::shared_ptr<const CheckResult> check;
  /// This is the interpreter's judgement, whose runs the runtime repeats.
  Judgement expected;
  /// There is no judge if there are no samples.
  std::optional<Judge> judge;
  std::optional<RuntimeSession> floats;
  std::string floatFailure;
  std::optional<double> speed;
};

} // namespace

Expected<Outcome> RuntimeCheck::measure(const RuntimeSession &session,
                                        unsigned nudges) {
  if (!judge)
    return Outcome();
  func::FuncOp network = state.getNetwork();
  std::vector<std::string> names = net::getOutputNames(network);
  auto runOne = [&](const Sample &sample) -> Expected<std::vector<Tensor>> {
    QO_ASSIGN(std::vector<Tensor> outputs,
              session.run(nudges == 0 ? sample : nudge(sample, nudges)));
    for (auto [name, output, type] :
         llvm::zip(names, outputs, network.getResultTypes()))
      if (auto known = dyn_cast<RankedTensorType>(type);
          known && !areCompatible(output.getShape(), known.getShape()))
        return makeError("output '{0}' has the shape {1}, not {2}", name,
                         formatShape(output.getShape()),
                         formatShape(known.getShape()));
    if (outputs.size() != names.size())
      return makeError("it returns {0} outputs, not {1}", outputs.size(),
                       names.size());
    return outputs;
  };
  // The judge may also fail on its own, as when a sample cannot be read.
  Outcome outcome;
  std::mutex mutex;
  Expected<Judgement> judgement = judge->judgeLike(
      [&](const Sample &sample) -> Expected<std::vector<Tensor>> {
        Expected<std::vector<Tensor>> outputs = runOne(sample);
        if (outputs)
          return outputs;
        std::scoped_lock lock(mutex);
        outcome.failure = toString(outputs.takeError());
        return llvm::createStringError(outcome.failure);
      },
      expected);
  if (!judgement && outcome.failure.empty())
    return judgement.takeError();
  consumeError(std::move(judgement).moveInto(outcome.judgement));
  QO_TRY(checkNotCancelled());
  return outcome;
}

const std::optional<RuntimeSession> &RuntimeCheck::getFloat() {
  if (!floats && floatFailure.empty())
    if (Error error = openFloat(state, chosen).moveInto(floats))
      floatFailure = toString(std::move(error));
  return floats;
}

Expected<Outcome> RuntimeCheck::measureFloat(unsigned nudges) {
  return getFloat() ? measure(*floats, nudges)
                    : Outcome{.failure = floatFailure};
}

Expected<bool> RuntimeCheck::isChance(const RuntimeSession &session,
                                      const Finding &stray) {
  constexpr unsigned kNumNudges = 3;
  for (unsigned nudges = 1; nudges <= kNumNudges; ++nudges) {
    QO_ASSIGN(Outcome again, measure(session, nudges));
    QO_ASSIGN(Outcome exact, measureFloat(nudges));
    if (again.failure.empty() && exact.failure.empty() &&
        !(findStray(again.judgement, expected) &&
          findStray({.findings = {stray}}, exact.judgement)))
      return true;
  }
  return false;
}

/// Returns why a fault in this runtime may not occur where the file will be
/// used, or "" if there is no such reason.
StringRef RuntimeCheck::findExcuse() const {
  if (!chosen.isTargets)
    return "the file is meant for another runtime, so try it there";
  if (llvm::VersionTuple version; chosen.runtime.name == "onnxruntime" &&
                                  !version.tryParse(chosen.runtime.version) &&
                                  version < llvm::VersionTuple(1, 24))
    return "quant-opt does not support a release older than 1.24, so upgrade "
           "it";
  return "";
}

Expected<std::string> RuntimeCheck::suggestRemedy() {
  auto plain = llvm::expectedToOptional(
                   openQuantized(state, chosen, /*isOptimized=*/false))
                   .value_or(std::nullopt);
  if (plain) {
    QO_ASSIGN(Outcome outcome, measure(*plain));
    if (outcome.failure.empty() &&
        !(judge && findStray(outcome.judgement, expected)))
      return "it works there without its graph optimizations, so one of those "
             "is at fault; try another scheme or release, add the layers "
             "concerned to 'float_node_list'";
  }
  return "try another scheme, 'opset' or release, add the layers concerned to "
         "'float_node_list'";
}

/// Records the runtime's result in the check, and returns the sentence that
/// reports it.
std::string RuntimeCheck::say(StringRef grade, const llvm::Twine &words) {
  const InstalledRuntime &runtime = chosen.runtime;
  std::string verdict = llvm::formatv(
      "in {0} {1}{2}, {3}", runtime.title, runtime.version,
      chosen.isTargets ? "" : ", which stands in for the target", words);
  if (!check)
    return verdict;
  auto result = std::make_shared<CheckResult>(*state.getParts().subject.check);
  result->runtime = json::Object{
      {"name", runtime.name},
      {"version", toValidUtf8(runtime.version)},
      {"stand_in", !chosen.isTargets},
      {"speed", speed ? json::Value(std::round(*speed * 100) / 100) : nullptr},
      {"samples", expected.numSamples},
      {"grade", grade},
      {"verdict", toValidUtf8(verdict)}};
  state.getParts().subject.check = std::move(result);
  return verdict;
}

/// Replaces the check's verdict with the runtime's worse one, since the user
/// will run the file and not the interpreter.
void RuntimeCheck::lowerVerdict(Judgement actual) {
  auto result = std::make_shared<CheckResult>(*state.getParts().subject.check);
  for (Finding &finding : actual.findings)
    finding.scope += " in " + std::string(chosen.runtime.title);
  result->verdict = std::move(actual);
  result->numUnseen = 0;
  state.getParts().subject.check = std::move(result);
}

Error RuntimeCheck::blameFile(const std::string &fault) {
  if (StringRef excuse = findExcuse(); !excuse.empty()) {
    (chosen.isTargets ? emitWarning(getLoc()) : emitRemark(getLoc()))
        << fault << "; " << excuse;
    return Error::success();
  }
  QO_ASSIGN(std::string remedy, suggestRemedy());
  return makeError("{0}; {1}, {2}", fault, remedy, kWayOut);
}

Error RuntimeCheck::blameFailure(StringRef verb, StringRef failure) {
  QO_ASSIGN(Outcome exact, measureFloat());
  if (exact.failure.empty())
    return blameFile(
        say("unchecked", "the file does not " + verb + " (" + failure + ")"));
  (chosen.isRequested ? emitWarning(getLoc()) : emitRemark(getLoc()))
      << say("unchecked", "nothing could be checked, as the float model does "
                          "not run there either (" +
                              exact.failure + ")");
  return Error::success();
}

Error RuntimeCheck::judgeOutcome(const RuntimeSession &session,
                                 const Judgement &actual) {
  std::string pace =
      speed ? llvm::formatv("; it runs at {0:f2} times the speed of float, on "
                            "one thread",
                            *speed)
            : std::string();
  if (actual.findings.empty()) {
    emitRemark(getLoc(), say("unchecked", "the file runs, but returns nothing "
                                          "that can be compared" +
                                              pace));
    return Error::success();
  }
  Grade grade = getOwnGrade(actual);
  const Finding *stray = findStray(actual, expected);
  bool isWorse = grade < getOwnGrade(expected);
  // The check may know more than these samples tell, from unseen samples or
  // from the user's function. So the runtime can lower the check's grade, but
  // not raise it.
  StringRef gradeName =
      getGradeName(stray || isWorse ? std::min(grade, check->getGrade())
                                    : check->getGrade());
  if (stray || isWorse) {
    QO_ASSIGN(Outcome exact, measureFloat());
    if (!exact.failure.empty() || getOwnGrade(exact.judgement) != Grade::Good) {
      emitRemark(getLoc()) << say(
          "unchecked",
          "the file runs, but cannot be judged, as the float model "
          "itself " +
              (exact.failure.empty()
                   ? "gives other results there, as with a random op"
                   : "does not run there (" + exact.failure + ")") +
              pace);
      return Error::success();
    }
  }
  std::string verdict = say(gradeName, "the file is " + gradeName + ": " +
                                           actual.describe() + pace);
  if (chosen.isTargets && !check->verdict.evaluation && isWorse &&
      grade < check->getGrade())
    lowerVerdict(actual);
  if (!stray) {
    if (isWorse || showsGoodVerdict(state.getConfig()))
      emitRemark(getLoc(), verdict);
    return Error::success();
  }

  if (chosen.isTargets && dropsSaturationGuard(state) &&
      cantFail(codec::CpuClass().parse("host")) == "avx2") {
    emitWarning(getLoc()) << verdict
                          << "; this CPU lacks VNNI, and for such CPUs the "
                             "file needs 'saturation_guard'";
    return Error::success();
  }
  QO_ASSIGN(bool isLuck, isChance(session, *stray));
  if (isLuck) {
    (chosen.isTargets ? emitWarning(getLoc()) : emitRemark(getLoc()))
        << verdict
        << "; that is worse than in the interpreter by chance, since a small "
           "change of the inputs moves it as far; measure it on your task";
    return Error::success();
  }
  return blameFile(
      say(gradeName, "the file computes something else: " + stray->describe() +
                         ", while in the interpreter " +
                         findLike(*stray, expected)->describe()));
}

Error RuntimeCheck::run() {
  // A stand-in's own fusions would only add its faults to the file's.
  Expected<std::optional<RuntimeSession>> opened =
      openQuantized(state, chosen, /*isOptimized=*/chosen.isTargets);
  if (!opened)
    return blameFailure("load", toString(opened.takeError()));
  const std::optional<RuntimeSession> &session = *opened;
  if (!session)
    return Error::success();
  if (!judge) {
    std::string verdict =
        say("unchecked", "the file loads, but no sample was at hand to run");
    if (showsGoodVerdict(state.getConfig()))
      emitRemark(getLoc(), verdict);
    return Error::success();
  }
  QO_ASSIGN(Outcome outcome, measure(*session));
  // The judge makes up inputs too, which the model may not be meant for.
  if (!outcome.failure.empty() && !expected.uses.empty()) {
    std::string failure = outcome.failure;
    QO_ASSIGN(Outcome exact, measureFloat());
    expected.uses.clear();
    QO_ASSIGN(outcome, measure(*session));
    if (outcome.failure.empty() && exact.failure.empty() && chosen.isTargets)
      emitWarning(getLoc())
          << "in " << chosen.runtime.title
          << ", the file runs the samples, but unlike the float model it fails "
             "on a longer input, a batch or a stream that is made of them ("
          << failure << "); try it on the inputs that you will use";
  }
  if (!outcome.failure.empty())
    return blameFailure("run", outcome.failure);
  if (chosen.isTargets && getFloat()) {
    QO_ASSIGN(Sample sample, check->samples->fetch(0)());
    speed = llvm::expectedToOptional(
        measureSpeed(state, *session, *floats, sample));
    QO_TRY(checkNotCancelled());
  }
  return judgeOutcome(*session, outcome.judgement);
}

Error quantopt::checkInRuntime(QuantizeState &state) {
  Location loc = state.getModule().getLoc();
  QO_ASSIGN(
      std::optional<ChosenRuntime> chosen,
      chooseRuntime(state.getConfig(), state.getTarget(), *loc.getContext()));
  if (!chosen)
    return Error::success();
  if (chosen->isRequested || hasRoomForSessions(state))
    return RuntimeCheck(state, std::move(*chosen)).run();
  emitRemark(loc) << "the file was not run in " << chosen->runtime.title
                  << ", as there may be too little memory; set "
                     "'check.runtime=true' to try";
  return Error::success();
}
