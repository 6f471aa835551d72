//===- Generation.cpp - Samples from writing tokens -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generation.h"

#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Media.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace quantopt;

static std::string findBeside(StringRef model, StringRef name) {
  std::string path = model.empty() ? "" : resolveBeside(model, name);
  return llvm::sys::fs::is_regular_file(path) ? path : "";
}

static Expected<std::shared_ptr<Stepper>>
loadStepper(StringRef path, const PartLoader &loadPart, MLIRContext &context) {
  if (path.empty() || !loadPart)
    return nullptr;
  QO_ASSIGN(OwningOpRef<ModuleOp> module, loadPart(path, context));
  QO_ASSIGN(func::FuncOp network, inContext(path, net::findNetwork(*module)));
  return Stepper::create(network, net::getInputSpecs(network), {});
}

Error Generator::readSpecialTokens(StringRef path) {
  if (path.empty())
    return Error::success();
  QO_TRY(claimFile(path, "the model"));
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, inContext(path, decodeText(file->getBuffer())));
  QO_ASSIGN(llvm::json::Value root, inContext(path, llvm::json::parse(text)));
  const llvm::json::Object *fields = root.getAsObject();
  for (auto [key, tokens] : {std::pair("decoder_start_token_id", &startTokens),
                             {"forced_bos_token_id", &forcedTokens},
                             {"eos_token_id", &endTokens}}) {
    const llvm::json::Value *value =
        fields && tokens->empty() ? fields->get(key) : nullptr;
    if (!value)
      continue;
    for (const llvm::json::Value &each :
         value->getAsArray() ? *value->getAsArray() : llvm::json::Array{*value})
      if (std::optional<int64_t> token = each.getAsInteger())
        tokens->push_back(*token);
  }
  // Each entry is a position and its token, or null for a free choice.
  const llvm::json::Array *forced = fields && forcedTokens.empty()
                                        ? fields->getArray("forced_decoder_ids")
                                        : nullptr;
  for (const llvm::json::Value &each : forced ? *forced : llvm::json::Array())
    if (const llvm::json::Array *pair = each.getAsArray();
        pair && pair->size() == 2 && pair->back().getAsInteger() &&
        pair->front().getAsInteger() == std::ssize(forcedTokens) + 1)
      forcedTokens.push_back(*pair->back().getAsInteger());
  return Error::success();
}

Expected<std::shared_ptr<Generator>>
Generator::create(std::shared_ptr<Stepper> decoder, StringRef path,
                  const StateOptions &options, const PartLoader &loadPart,
                  MLIRContext &context) {
  // An encoder's prompt is no sample of the decoder, so more steps are needed.
  constexpr int64_t kStepsWithEncoder = 16;
  constexpr int64_t kStepsAlone = 1;
  auto self = std::make_shared<Generator>();
  self->needsEncoder =
      llvm::any_of(decoder->inputs, [](const InputSpec &input) {
        return input.name == kEncodedInput ||
               (net::isCacheInput(input.name) &&
                StringRef(input.name).contains("encoder"));
      });
  ShapeRef tokens = decoder->findInput(kTokensInput)->shape;
  self->needsOpener =
      !decoder->feeders.empty() &&
      (self->needsEncoder ? !decoder->findInput(kEncodedInput)
                          : !tokens.empty() && tokens.back() == 1);
  self->numSteps = options.steps.value_or(
      self->needsEncoder || self->needsOpener ? kStepsWithEncoder
                                              : kStepsAlone);
  self->startTokens = options.startTokens;
  self->decoder = std::move(decoder);
  if (self->needsOpener) {
    QO_ASSIGN(self->opener, loadStepper(findBeside(path, "decoder_model.onnx"),
                                        loadPart, context));
  }
  if (!self->needsEncoder)
    return self;
  QO_ASSIGN(self->encoder,
            loadStepper(options.encoder.empty()
                            ? findBeside(path, "encoder_model.onnx")
                            : options.encoder,
                        loadPart, context));
  if (!self->encoder)
    return self;
  self->encoder->mainOutput = 0;
  for (StringRef name : {"generation_config.json", "config.json"})
    QO_TRY(self->readSpecialTokens(findPublishedFile(path, name)));
  if (options.startTokens.empty() && !self->startTokens.empty())
    llvm::append_range(self->startTokens, self->forcedTokens);
  return self;
}

ArrayRef<InputSpec> Generator::getEncoderInputs() const {
  return encoder ? ArrayRef(encoder->inputs) : ArrayRef<InputSpec>();
}

bool Generator::mustContinue(const Pool &prompt) const {
  if (llvm::any_of(prompt.keys(), [](StringRef name) {
        return name == kEncodedInput || name == kBranchInput ||
               net::isCacheInput(name);
      }))
    return false;
  return needsEncoder || needsOpener || decoder->findInput(kBranchInput);
}

Expected<Pool> Generator::encode(const Pool &prompt) {
  if (!encoder)
    return makeError("has no array for input '{0}'; put 'encoder_model.onnx' "
                     "beside the model, or name the encoder in 'state.encoder'",
                     kEncodedInput);
  if (startTokens.empty())
    return makeError(
        "the decoder's first token is not known; put 'config.json' beside the "
        "model, or set 'state.start_tokens'");
  QO_ASSIGN(Sample sample, encoder->complete(prompt));
  QO_ASSIGN(std::vector<NamedTensor> results,
            inContext("the encoder", encoder->run(sample)));
  if (results.empty())
    return makeError("the encoder has no output");
  return Pool{{kEncodedInput, results.front().tensor}};
}

static Tensor toRow(ArrayRef<int64_t> tokens) {
  return Tensor::copyOf<int64_t>({1, std::ssize(tokens)}, tokens);
}

static int64_t findNextToken(const Tensor &scores) {
  Tensor reals = scores.convertTo(ElementType::F32);
  ArrayRef<float> last =
      reals.getValues<float>().take_back(reals.getShape().back());
  return llvm::max_element(last) - last.begin();
}

Error Writer::goOn(const Sample &start, size_t numSteps,
                   llvm::function_ref<void(const Sample &)> consume) {
  if (!stepper) {
    QO_ASSIGN(stepper,
              Stepper::create(decoder, net::getInputSpecs(decoder), {}));
  }
  if (!stepper->readsTokens || !stepper->mainOutput)
    return Error::success();
  // The masks and the positions are made anew for each step.
  Pool pool;
  for (auto [input, tensor] : llvm::zip_equal(stepper->inputs, start))
    if (!stepper->isImplied(input) || stepper->feeders.contains(input.name) ||
        StringRef(input.name).contains("encoder"))
      pool[input.name] = tensor;
  if (pool.at(kTokensInput).getShape().front() != 1)
    return Error::success();
  Sample sample = start;
  for (int64_t last = -1; numSteps > 0; --numSteps) {
    QO_TRY(checkNotCancelled());
    QO_ASSIGN(std::vector<NamedTensor> results, stepper->run(sample));
    int64_t token = findNextToken(results[*stepper->mainOutput].tensor);
    if (token == std::exchange(last, token))
      break;
    stepper->takeStates(results, pool);
    pool[kTokensInput] = toRow(token);
    QO_ASSIGN(sample, stepper->complete(pool));
    consume(sample);
  }
  return Error::success();
}

Error Generator::write(Pool context, std::vector<int64_t> tokens,
                       std::vector<Sample> &samples) {
  // Neighbouring steps are alike, and each has a copy of the cache.
  constexpr int64_t kStepsPerSample = 4;
  Pool pool = context;
  size_t numCached = 0;
  for (int64_t step = 0; step <= numSteps; ++step) {
    QO_TRY(checkNotCancelled());
    Stepper &part = step == 0 && opener ? *opener : *decoder;
    pool[kTokensInput] = toRow(ArrayRef(tokens).drop_front(numCached));
    QO_ASSIGN(Sample sample, part.complete(pool));
    if (numCached != 0 && (opener || step % kStepsPerSample == 1))
      samples.push_back(sample);
    if (step == numSteps)
      break;
    if (!part.mainOutput)
      return makeError(
          "no output scores tokens, so the decoder cannot write its "
          "own samples; give all of its inputs");
    QO_ASSIGN(std::vector<NamedTensor> results, part.run(sample));
    decoder->takeStates(results, pool);
    numCached = decoder->feeders.empty() ? 0 : tokens.size();
    tokens.push_back(findNextToken(results[*part.mainOutput].tensor));
    if (step > 0 && llvm::is_contained(endTokens, tokens.back()))
      break;
  }
  if (opener)
    return Error::success();
  context[kTokensInput] = toRow(tokens);
  QO_ASSIGN(samples.emplace_back(), decoder->complete(context));
  return Error::success();
}

/// Splits a prompt into the rows of its batch, and drops their padding.
static std::vector<Pool> splitRows(const Pool &prompt,
                                   ArrayRef<InputSpec> inputs) {
  Tensor main = prompt.lookup(inputs.front().name);
  if (prompt.contains(kTokensInput))
    main = prompt.at(kTokensInput);
  if (!main || main.getRank() < 2)
    return {prompt};
  std::vector<Pool> rows(main.getShape()[0]);
  Tensor mask = prompt.lookup(kMaskInput);
  for (auto [index, row] : llvm::enumerate(rows))
    for (const auto &[name, tensor] : prompt) {
      TensorDesc desc = tensor.getDesc();
      if (desc.getRank() < 2 || desc.shape[0] != std::ssize(rows)) {
        row[name] = tensor;
        continue;
      }
      desc.shape[0] = 1;
      row[name] =
          Tensor::borrow(desc, tensor.getData() + index * desc.getByteSize())
              .clone();
      if (!mask || tensor.getShape() != mask.getShape() ||
          !prompt.contains(kTokensInput))
        continue;
      std::vector<int64_t> marks = mask.toVector<int64_t>();
      std::vector<int64_t> kept;
      for (auto [at, value] : llvm::enumerate(row[name].toVector<int64_t>()))
        if (marks[index * desc.shape[1] + at] != 0)
          kept.push_back(value);
      row[name] = toRow(kept).convertTo(desc.elementType);
    }
  return rows;
}

Expected<std::vector<Sample>> Generator::generate(const Pool &prompt) {
  if (needsOpener && !opener)
    return makeError(
        "this decoder needs a cache from the step before; put "
        "'decoder_model.onnx' beside it, or use the merged decoder");
  std::vector<Sample> samples;
  for (const Pool &row :
       splitRows(prompt, encoder ? encoder->inputs : decoder->inputs)) {
    if (needsEncoder) {
      QO_ASSIGN(Pool context, encode(row));
      QO_TRY(write(context, startTokens, samples));
    } else {
      QO_TRY(write({}, row.at(kTokensInput).toVector<int64_t>(), samples));
    }
  }
  return samples;
}

void Generator::rest() {
  for (const std::shared_ptr<Stepper> &part : {decoder, encoder, opener})
    if (part)
      part->rest();
}
