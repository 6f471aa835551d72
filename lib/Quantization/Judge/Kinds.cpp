//===- Kinds.cpp - Finds the kind of an output ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The op that makes a part tells the most, then its values, and then its name.
// What fits no other kind is plain numbers, whose measure is the strictest.

#include "Judge/OutputParts.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Support/Names.h"

#include "llvm/ADT/Sequence.h"
#include <map>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Form = ClassLayout::Form;

/// An output with this many rows for each sample is a map or a list of cells.
static constexpr int64_t kManyCells = 64;
static constexpr int64_t kLeastEmbedding = 32;
static constexpr double kMostRows = 0.8, kNearlyAllRows = 0.99;

/// Returns the op that has computed the elements of `value`.
static Operation *findMaker(Value value) {
  while (auto result = dyn_cast<OpResult>(getOrigin(value))) {
    Operation *op = result.getOwner();
    if (isa<IfOp>(op))
      value = op->getRegion(0).front().getTerminator()->getOperand(
          result.getResultNumber());
    else if (op->hasTrait<Rearranges>() ||
             isa<CastOp, SliceOp, GatherOp, ConcatOp>(op))
      value = op->getOperand(0);
    else
      return op;
  }
  return nullptr;
}

namespace {

/// Summarises the rows that a part has along one axis.
struct Rows {
  bool sumToOne = true;
  /// The mean probability of the top class, and its mean lead over the next.
  double confidence = 0, lead = 0;
  double count = 0;
  std::map<int64_t, double> tops;

  Rows(ArrayRef<Tensor> values, ClassLayout layout) {
    constexpr int64_t kMaxLookedAt = 1 << 16;
    for (const Tensor &tensor : values) {
      auto [outer, extent, inner] = tensor.getDesc().splitAt(layout.axis);
      std::vector<double> row(extent);
      for (int64_t at = 0, step = tensor.getNumElements() / kMaxLookedAt | 1;
           at < outer * inner; at += step) {
        for (int64_t index : llvm::seq(extent))
          row[index] =
              tensor.getData<float>()[(at / inner * extent + index) * inner +
                                      at % inner];
        add(row, layout.form);
      }
    }
    confidence /= count;
    lead /= count;
  }

  void add(ArrayRef<double> row, Form form) {
    const double *top = llvm::max_element(row);
    ++count;
    ++tops[top - row.begin()];
    double second = -HUGE_VAL;
    for (const double &each : row)
      second = &each == top ? second : std::max(second, each);
    lead += *top - second;
    sumToOne &= std::abs(llvm::sum_of(row) - 1) < 0.01;
    confidence += form == Form::Probabilities
                      ? *top
                      : 1 / llvm::sum_of(llvm::map_range(row, [&](double each) {
                          return std::exp(each - *top);
                        }));
  }

  /// Returns the class that has this share of the rows, if there is one.
  std::optional<int64_t> findBackground(double share) const {
    for (auto [index, rows] : tops)
      if (rows >= share * count)
        return index;
    return std::nullopt;
  }
};

class KindFinder {
public:
  KindFinder(const OutputPart &part, const KindClues &clues)
      : name(StringRef(part.name).lower()), chooser(clues.chooser),
        maker(findMaker(clues.source)), hasBaseline(clues.hasBaseline),
        isPiece(part.begin != part.end) {
    llvm::copy_if(clues.values, std::back_inserter(values),
                  [](const Tensor &each) {
                    return each.getRank() > 0 && each.getNumElements() > 0;
                  });
    if (values.empty()) {
      // A decoder's scores are not surveyed, and have their classes last.
      layout.axis =
          std::max<int64_t>(getTensorType(clues.source).getRank(), 1) - 1;
      return;
    }
    shape = values.front().getShape();
    summarize();
    findLayout();
  }

  OutputKind find() const {
    if (values.empty())
      return OutputKind::Numbers;
    if (isSound())
      return OutputKind::Sound;
    if (isDetections())
      return OutputKind::Detections;
    if (isClasses())
      return OutputKind::Classes;
    return isEmbeddings() ? OutputKind::Embeddings : OutputKind::Numbers;
  }

  ClassLayout layout;
  /// This is set if the rows are probabilities, mostly of one class.
  std::optional<int64_t> background;

private:
  void summarize() {
    constexpr int64_t kMaxLookedAt = 1 << 20;
    double count = 0;
    for (const Tensor &tensor : values) {
      float before = 0;
      for (float value : tensor.getValues<float>().take_front(kMaxLookedAt)) {
        least = std::min(least, value);
        most = std::max(most, value);
        mean += value;
        power += value * value;
        correlation += value * std::exchange(before, value);
        ++count;
      }
    }
    mean /= count;
    power /= count;
    correlation /= count;
  }

  void findLayout() {
    layout.axis = shape.size() == 4 ? 1 : shape.size() - 1;
    if (auto choice = dyn_cast_or_null<ArgMaxOp>(chooser))
      layout.axis = choice.getAxis();
    bool areShares = least >= 0 && most <= 1.001F;
    layout.form = areShares ? Form::Probabilities : Form::Logits;
    for (size_t axis : llvm::reverse(llvm::seq(areShares ? shape.size() : 0))) {
      if (shape[axis] < 2)
        continue;
      if (Rows rows(values, {axis, layout.form}); rows.sumToOne) {
        layout.axis = axis;
        sumsToOne = true;
        background = rows.findBackground(kMostRows);
        return;
      }
    }
    if (auto softmax = dyn_cast_or_null<SoftmaxOp>(maker);
        softmax &&
        getTensorType(softmax.getInput()).getShape().size() == shape.size())
      layout.axis = softmax.getAxis();
  }

  bool isNamed(std::initializer_list<StringRef> words) const {
    return llvm::any_of(
        words, [&](StringRef word) { return StringRef(name).contains(word); });
  }

  int64_t countRows() const {
    return getNumElements(shape) / shape[layout.axis];
  }

  /// A waveform swings about zero, and its neighbouring values are alike.
  bool isSound() const {
    constexpr int64_t kLeastLength = 2048;
    int64_t length = shape.back();
    if (length < kLeastLength || getNumElements(shape) > 8 * length)
      return false;
    return isNamed({"audio", "wav", "speech", "pcm"}) ||
           (least < 0 && mean * mean < power / 10 && correlation > power / 2);
  }

  bool isDetections() const {
    constexpr double kSparse = 0.25;
    // A head may leave the sigmoid to the application. A log spectrum looks the
    // same, but it is neither joined to boxes nor named so.
    constexpr double kUnlikely = -3;
    if (layout.form == Form::Logits)
      return shape.size() > 2 && getNumElements(shape) >= kManyCells &&
             mean < kUnlikely && isa_and_nonnull<WeightedOpInterface>(maker) &&
             (isPiece || isNamed({"score", "conf", "cls", "classif"}));
    if (sumsToOne)
      return background && countRows() >= kManyCells && shape.size() == 3;
    bool isScores = isa_and_nonnull<SigmoidOp, SoftmaxOp>(maker) ||
                    isa_and_nonnull<NonMaxSuppressionOp>(chooser) ||
                    isNamed({"score", "conf", "heat"}) || isSigmoidProduct();
    return isScores && getNumElements(shape) > 1 && mean < kSparse;
  }

  /// Some detectors multiply the score of a class by that of any object.
  bool isSigmoidProduct() const {
    Operation *op = isa_and_nonnull<SqrtOp>(maker)
                        ? findMaker(maker->getOperand(0))
                        : maker;
    return isa_and_nonnull<MulOp>(op) &&
           llvm::all_of(op->getOperands(), [](Value operand) {
             return isa_and_nonnull<SigmoidOp>(findMaker(operand));
           });
  }

  bool isClasses() const {
    constexpr float kMask = -9000;
    constexpr double kLeastPeak = 0.35, kLeastLead = 1.8, kSure = 0.95;
    // Fewer rows than this may all have one class by chance.
    constexpr double kRowsToVary = 16;
    constexpr int64_t kWidestHead = 256;
    int64_t width = shape[layout.axis];
    if (width == 1)
      return getNumElements(shape) == 1 && layout.form == Form::Probabilities &&
             (isa_and_nonnull<SigmoidOp>(maker) || isNamed({"prob"}) ||
              (isa_and_nonnull<ReduceOp>(maker) &&
               isa_and_nonnull<SigmoidOp>(findMaker(maker->getOperand(0)))));
    if (sumsToOne || isa_and_nonnull<SoftmaxOp>(maker) ||
        isa_and_nonnull<ArgMaxOp>(chooser) ||
        (isNamed({"logit", "class"}) && !isa_and_nonnull<SigmoidOp>(maker)))
      return true;
    // A head may score each token or each query.
    bool isHead = shape.size() == 3 && width <= kWidestHead &&
                  isa_and_nonnull<MatMulOp>(maker);
    if ((countRows() != 1 && !isHead) || layout.form != Form::Logits ||
        isNamedEmbedding() ||
        !isa_and_nonnull<WeightedOpInterface, AddOp, SubOp, SelectOp,
                         GlobalAvgPoolOp, ReduceOp>(maker))
      return false;
    if (least < kMask && most > kMask && most < -kMask / 100)
      return true;
    // In trained logits, one stands out more than among random numbers.
    Rows rows(values, layout);
    double randomLead = std::sqrt((power - mean * mean) /
                                  (2 * std::log(static_cast<double>(width))));
    if (rows.count < kRowsToVary && width < kLeastEmbedding &&
        rows.confidence < kSure)
      return false;
    // Plain numbers with fixed offsets have their maximum in the same place in
    // all rows, and classes do not.
    return least < 0 && !hasBaseline && rows.lead > kLeastLead * randomLead &&
           rows.confidence > kLeastPeak + 1 / static_cast<double>(width) &&
           !rows.findBackground(countRows() == 1 ? kMostRows : kNearlyAllRows);
  }

  bool isNamedEmbedding() const {
    return isNamed({"embed", "hidden", "feature", "pool"});
  }

  bool isEmbeddings() const {
    if (shape.size() > 3 || shape.back() < kLeastEmbedding)
      return false;
    // A Div by a computed value normalizes a vector to unit length.
    return isNamedEmbedding() ||
           isa_and_nonnull<LayerNormOp, GlobalAvgPoolOp, ReduceOp>(maker) ||
           (isa_and_nonnull<DivOp>(maker) && !isConstant(maker->getOperand(1)));
  }

  std::string name;
  Operation *chooser, *maker;
  bool hasBaseline, isPiece;
  std::vector<Tensor> values;
  ShapeRef shape;
  float least = HUGE_VALF, most = -HUGE_VALF;
  /// The correlation is the mean product of neighbours.
  double mean = 0, power = 0, correlation = 0;
  bool sumsToOne = false;
};

} // namespace

void quantopt::chooseMeasure(OutputPart &part, const KindClues &clues,
                             std::optional<OutputKind> wanted) {
  KindFinder finder(part, clues);
  part.kind = wanted ? *wanted : finder.find();
  switch (part.kind) {
  case OutputKind::Classes:
    part.measure = measureClasses(finder.layout);
    break;
  case OutputKind::Tokens:
    part.measure = measureTokens();
    break;
  case OutputKind::Detections:
    part.measure = measureDetections(finder.layout, finder.background);
    break;
  case OutputKind::Sound:
    part.measure = measureSound();
    break;
  case OutputKind::Embeddings:
    part.measure = measureEmbeddings();
    break;
  case OutputKind::Numbers:
    part.measure = measureNumbers();
    break;
  }
}

Expected<std::vector<std::optional<OutputKind>>>
quantopt::parseKinds(const QuantConfig &config, ArrayRef<Tap> taps) {
  std::vector<std::optional<OutputKind>> kinds(taps.size());
  for (StringRef entry : config.checkKinds) {
    // Names may hold colons too.
    size_t colon = entry.rfind(':');
    bool isForAll = colon == StringRef::npos;
    StringRef word = isForAll ? entry : entry.drop_front(colon + 1);
    const auto *found = llvm::find(kOutputKindNames, word.trim().lower());
    if (found == std::end(kOutputKindNames))
      return makeError(
          "{0}: 'check.kind': '{1}' is no kind of output; the kinds are {2}",
          config.locate("check.kind"), word, formatNames(kOutputKindNames));
    bool isUsed = isForAll;
    for (auto [tap, kind] : llvm::zip_equal(taps, kinds))
      if (isForAll ? !kind : tap.name == entry.take_front(colon)) {
        kind = static_cast<OutputKind>(found - std::begin(kOutputKindNames));
        isUsed = true;
      }
    if (!isUsed)
      return makeError(
          "{0}: 'check.kind': there is no output '{1}' to compare, only {2}",
          config.locate("check.kind"), entry.take_front(colon),
          formatNames(llvm::map_to_vector(
              taps, [](const Tap &tap) { return StringRef(tap.name); })));
  }
  return kinds;
}
