//===- Judgement.cpp - What the judge has found ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/Judgement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace quantopt;

StringRef quantopt::getGradeName(Grade grade) {
  static constexpr StringRef kNames[] = {"poor", "fair", "good"};
  return kNames[static_cast<size_t>(grade)];
}

static Grade toGrade(double score) {
  if (score >= kGoodScore)
    return Grade::Good;
  return score >= kPoorScore ? Grade::Fair : Grade::Poor;
}

Grade Finding::getGrade() const {
  return hasSameShape ? toGrade(score) : Grade::Poor;
}

std::string Finding::describe() const {
  std::string subject =
      relation.empty()
          ? llvm::formatv("output '{0}'", name).str()
          : llvm::formatv("'{0}', which an output is {1} from,", name, relation)
                .str();
  if (!hasSameShape)
    return subject + " has another shape than in float on " + scope;
  if (std::isinf(noise))
    return subject + " holds NaN or infinity on " + scope;
  return subject + " has " + lead + " " + scope + aside;
}

double Evaluation::getLoss() const {
  return quantized >= exact ? 0 : (exact - quantized) / std::abs(exact);
}

double Evaluation::getScore() const {
  constexpr double kGoodLoss = 0.01, kPoorLoss = 0.03;
  return lossToScore(getLoss(), kGoodLoss, kPoorLoss);
}

double Judgement::getScore() const {
  if (evaluation)
    return evaluation->getScore();
  double least = HUGE_VAL;
  for (const Finding &finding : findings)
    least = std::min(least, finding.score);
  return least;
}

Grade Judgement::getGrade() const {
  if (evaluation || findings.empty())
    return toGrade(getScore());
  return findings.front().getGrade();
}

static double findWorstSqnr(ArrayRef<Finding> findings) {
  double worst = 0;
  for (const Finding &finding : findings)
    worst = std::max(worst, finding.noise);
  return -10 * std::log10(worst);
}

double Judgement::getHiddenShortfall() const {
  if (evaluation)
    return 0;
  double most = 0;
  for (const Finding &each : findings) {
    double share = (kGoodScore - each.score) / (kGoodScore - kPoorScore);
    if (share > 0)
      most = std::max(most, std::min(share, 1.0) * each.fairWidth +
                                std::max(kPoorScore - each.score, 0.0));
  }
  double points = kGoodScore - getScore();
  return points > 0 && most > points ? most - points : 0;
}

double Judgement::getSqnr() const { return findWorstSqnr(findings); }
double Judgement::getPlainSqnr() const { return findWorstSqnr(plain); }

double Judgement::getNoise() const {
  double noise = 0;
  for (const Finding &finding : findings)
    noise += finding.noise;
  return noise;
}

std::string Judgement::describe() const {
  if (evaluation)
    return llvm::formatv("your function scores it {0}, and the float model {1}",
                         llvm::format("%.4g", evaluation->quantized),
                         llvm::format("%.4g", evaluation->exact));
  if (findings.empty())
    return "no output holds floats";
  return llvm::formatv(
      "{0} (judged as {1})", findings.front().describe(),
      kOutputKindNames[static_cast<size_t>(findings.front().kind)]);
}

void Judgement::sortFindings() {
  std::ranges::sort(findings, {}, [](const Finding &each) {
    return std::tuple(each.hasSameShape, each.score, each.use, each.part);
  });
  // A decoder's own text has far more tokens than its single steps, so that
  // finding leads among those of the same grade.
  auto written = llvm::find_if(findings, [&](const Finding &each) {
    return each.kind == OutputKind::Tokens && each.use == Use::Stream &&
           each.getGrade() == findings.front().getGrade();
  });
  if (written != findings.end())
    std::rotate(findings.begin(), written, written + 1);
}
