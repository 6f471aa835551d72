//===- OwnText.cpp - Lets a decoder write its samples ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A decoder that draws its tokens by their probability writes text like all
// that it was trained on, which no few samples cover. Each text starts with one
// token that leads to its kind: a keyword, the mark of a turn, or any token at
// all. Many texts advance together, as one step for many costs little more than
// one for a single text. Their caches must fit into memory, so the texts of a
// large model are short, and several make a row.
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/OwnText.h"
#include "Stepper.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Openers.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Kernels/Normalize.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Media.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/Support/JSON.h"

#include <random>

using namespace mlir;
using namespace quantopt;
using net::Openers;
namespace json = llvm::json;

static constexpr int64_t kRowLength = 256;
static constexpr float kTemperature = 0.9F;

namespace {
enum class Kind : uint8_t { Prose, Code, Chat };
} // namespace

/// The rows take these kinds in turn. `isOfOtherKind` marks those with code.
static constexpr Kind kKinds[] = {Kind::Prose, Kind::Chat, Kind::Prose,
                                  Kind::Code};

/// Returns the token that a template of `tokenizer.json` puts before each text.
static std::vector<int64_t> findFirstToken(const json::Object *processor) {
  if (!processor)
    return {};
  if (const json::Array *steps = processor->getArray("processors"))
    for (const json::Value &step : *steps)
      if (auto found = findFirstToken(step.getAsObject()); !found.empty())
        return found;
  const json::Array *pieces = processor->getArray("single");
  const json::Object *piece =
      pieces && !pieces->empty() ? pieces->front().getAsObject() : nullptr;
  piece = piece ? piece->getObject("SpecialToken") : nullptr;
  const json::Object *tokens = processor->getObject("special_tokens");
  const json::Object *token =
      piece && tokens ? tokens->getObject(piece->getString("id").value_or(""))
                      : nullptr;
  const json::Array *ids = token ? token->getArray("ids") : nullptr;
  if (!ids || ids->empty())
    return {};
  return {ids->front().getAsInteger().value_or(-1)};
}

static Expected<Openers> readOpeners(StringRef path) {
  QO_TRY(claimFile(path, "the model"));
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, decodeText(file->getBuffer()));
  QO_TRY(checkBracketDepth(text, "//"));
  QO_ASSIGN(json::Value root, json::parse(text));
  Openers openers;
  const json::Object *fields = root.getAsObject();
  const json::Object *model = fields ? fields->getObject("model") : nullptr;
  if (!model)
    return openers;
  if (const json::Object *vocabulary = model->getObject("vocab"))
    for (const auto &[spelling, token] : *vocabulary)
      openers.offer(spelling, token.getAsInteger().value_or(-1));
  if (const json::Array *added = fields->getArray("added_tokens"))
    for (const json::Value &each : *added)
      if (const json::Object *token = each.getAsObject())
        openers.offer(token->getString("content").value_or(""),
                      token->getInteger("id").value_or(-1));
  openers.first = findFirstToken(fields->getObject("post_processor"));
  return openers;
}

static Expected<Openers> findOpeners(func::FuncOp decoder, int64_t vocabulary) {
  Operation *module = decoder->getParentOp();
  Attribute known = module ? module->getAttr(net::kOpenersAttr) : nullptr;
  Openers openers = Openers::fromAttr(known);
  StringRef model = net::getSourceFile(decoder);
  if (std::string path = !model.empty() && !known
                             ? findPublishedFile(model, "tokenizer.json")
                             : "";
      !path.empty()) {
    QO_ASSIGN(openers, inContext(path, readOpeners(path)));
  }
  for (std::vector<int64_t> *list :
       {&openers.first, &openers.chat, &openers.code})
    std::erase_if(
        *list, [&](int64_t token) { return token < 0 || token >= vocabulary; });
  return openers;
}

/// Samples a token. It avoids the standard distributions, whose numbers differ
/// between libraries.
static int64_t drawToken(ArrayRef<float> scores, std::mt19937_64 &engine) {
  std::vector<float> shares(scores.size());
  for (auto [share, score] : llvm::zip_equal(shares, scores))
    share = score / kTemperature;
  applySoftmax(shares.data(), shares.data(), std::ssize(shares));
  double rest = std::ldexp(static_cast<double>(engine() >> 11), -53);
  for (auto [token, share] : llvm::enumerate(shares))
    if (rest -= share; rest < 0)
      return static_cast<int64_t>(token);
  return llvm::max_element(scores) - scores.begin();
}

namespace {

class Author {
public:
  Author(func::FuncOp decoder, int64_t vocabulary, Openers openers)
      : decoder(decoder), inputs(net::getInputSpecs(decoder)),
        vocabulary(vocabulary), openers(std::move(openers)) {
    constexpr int64_t kCacheBytes = 256 << 20;
    constexpr int64_t kShortest = 64, kFewestTexts = 16;
    int64_t perToken = 0;
    for (const InputSpec &input : inputs) {
      if (input.name == kTokensInput && !isDynamic(input.shape[0]))
        numTexts = input.shape[0];
      int64_t bytes = net::isCacheInput(input.name) ? sizeof(float) : 0;
      for (int64_t extent : input.shape)
        bytes *= std::max<int64_t>(extent, 1);
      perToken += bytes;
    }
    // A table of positions may end before a row does. One of a few rows holds
    // the types of tokens.
    constexpr int64_t kMostTypes = 3;
    decoder.walk([&](net::GatherOp gather) {
      if (ShapeRef table = gather.getInput().getType().getShape();
          table.size() == 2 && isStatic(table) && table[0] != vocabulary &&
          table[0] > kMostTypes && gather.getAxis() == 0 &&
          net::isF32Tensor(gather.getInput()))
        rowLength = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(table[0]), 2,
                                        rowLength);
    });
    length = rowLength;
    while (length > kShortest && numTexts * length * perToken > kCacheBytes)
      length /= 2;
    if (numTexts > kFewestTexts && numTexts * length * perToken > kCacheBytes)
      numTexts = kFewestTexts;
  }

  Expected<OwnText> run(int64_t numTokens, unsigned threads,
                        const ProgressCallback &progress) {
    // Each worker holds a few copies of a cache.
    constexpr unsigned kMostWorkers = 4;
    constexpr StringRef kActivity = "Writing text";
    int64_t numRows = llvm::divideCeilSigned(numTokens, rowLength);
    numTexts = std::min(numTexts, numRows * rowLength / length);
    size_t numBatches =
        llvm::divideCeil(numRows * rowLength, numTexts * length);
    tokens.resize(numBatches * numTexts * length);
    unsigned workers =
        std::min(getNumWorkers(threads, numBatches), kMostWorkers);
    RunInfo info{.threads = getNumWorkers(threads, SIZE_MAX) / workers};
    Error error = runInParallel(numBatches, workers, [&](size_t batch) {
      if (progress)
        progress(kActivity, batch, numBatches);
      return [this, batch, info](unsigned) {
        return writeBatch(static_cast<int64_t>(batch) * numTexts, info);
      };
    });
    if (size_t total = error ? 0 : numBatches; progress)
      progress(kActivity, total, total);
    QO_TRY(std::move(error));

    OwnText text;
    for (int64_t row : llvm::seq(numRows)) {
      text.rows.push_back(Tensor::copyOf<int64_t>(
          {1, rowLength}, ArrayRef(tokens).slice(row * rowLength, rowLength)));
      text.isOfOtherKind.push_back(getKind(row) == Kind::Code);
    }
    return text;
  }

private:
  static Kind getKind(int64_t row) { return kKinds[row % std::size(kKinds)]; }

  std::vector<int64_t> open(int64_t text, std::mt19937_64 &engine) const {
    Kind kind = getKind(text * length / rowLength);
    ArrayRef<int64_t> choices;
    if (kind != Kind::Prose)
      choices = kind == Kind::Chat ? openers.chat : openers.code;
    std::vector<int64_t> start = openers.first;
    start.push_back(choices.empty()
                        ? static_cast<int64_t>(engine() % vocabulary)
                        : choices[engine() % choices.size()]);
    return start;
  }

  Error writeBatch(int64_t first, const RunInfo &info) {
    std::shared_ptr<Stepper> stepper;
    {
      std::scoped_lock lock(mutex);
      QO_ASSIGN(stepper, Stepper::create(decoder, inputs, {}));
    }
    std::vector<std::mt19937_64> engines;
    int64_t *texts = &tokens[first * length];
    for (int64_t text : llvm::seq(numTexts))
      llvm::copy(
          ArrayRef(open(first + text, engines.emplace_back(first + text)))
              .take_front(length),
          texts + text * length);

    Pool pool;
    for (int64_t step = 1; step < length; ++step) {
      QO_TRY(checkNotCancelled());
      Tensor last({ElementType::I64, {numTexts, 1}});
      for (auto [text, token] : llvm::enumerate(last.getValues<int64_t>()))
        token = texts[text * length + step - 1];
      pool[kTokensInput] = last;
      QO_ASSIGN(Sample sample, stepper->complete(pool));
      QO_ASSIGN(std::vector<NamedTensor> results, stepper->run(sample, info));
      stepper->takeStates(results, pool);
      Tensor scores =
          results[*stepper->mainOutput].tensor.convertTo(ElementType::F32);
      if (scores.getNumElements() != numTexts * vocabulary)
        return makeError("the decoder does not score each text's next token");
      for (int64_t text = 0;
           text < numTexts && step > std::ssize(openers.first); ++text)
        texts[text * length + step] = drawToken(
            scores.getValues<float>().slice(text * vocabulary, vocabulary),
            engines[text]);
    }
    return Error::success();
  }

  func::FuncOp decoder;
  std::vector<InputSpec> inputs;
  int64_t vocabulary;
  Openers openers;
  /// A batch has `numTexts` texts of `length` tokens.
  int64_t numTexts = 32, length = 0, rowLength = kRowLength;
  std::vector<int64_t> tokens;
  /// Cloning the decoder changes the lists of its values' uses.
  std::mutex mutex;
};

} // namespace

bool quantopt::canWriteOwnText(func::FuncOp network) {
  if (!net::isDecoder(network))
    return false;
  std::optional<std::shared_ptr<Stepper>> stepper = llvm::expectedToOptional(
      Stepper::create(network, net::getInputSpecs(network), {}));
  if (!stepper || !(*stepper)->readsTokens || (*stepper)->feeders.empty())
    return false;
  return llvm::all_of((*stepper)->inputs, [&](const InputSpec &input) {
    if (input.name == kTokensInput)
      return input.shape.size() == 2 && isDynamic(input.shape[1]) &&
             (isDynamic(input.shape[0]) || input.shape[0] == 1);
    return (*stepper)->isImplied(input) &&
           !StringRef(input.name).contains("encoder") &&
           (input.name != kMaskInput || !isStatic(input.shape));
  });
}

Expected<OwnText> quantopt::writeOwnText(func::FuncOp decoder,
                                         int64_t numTokens, unsigned threads,
                                         const ProgressCallback &progress) {
  Value scores =
      decoder.front().getTerminator()->getOperand(*net::findScores(decoder));
  int64_t vocabulary = net::getTensorType(scores).getShape().back();
  QO_ASSIGN(Openers openers, findOpeners(decoder, vocabulary));
  return Author(decoder, vocabulary, std::move(openers))
      .run(numTokens, threads, progress);
}
