//===- Architecture.cpp - What a file's metadata says of its decoder ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Architecture.h"

#include "quantopt/Support/Names.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>
#include <numbers>
#include <numeric>

using namespace quantopt;
using namespace quantopt::gguf;

namespace {

/// Says which channels of a head the rotary embedding pairs.
enum class Pairs : uint8_t { None, Neighbours, Halves };

/// Holds the traits of an architecture that no key or tensor of a file states.
struct Family {
  StringRef name;
  Pairs pairs;
  bool hasRmsNorm = true, hasGelu = false, joinsGate = false;
  /// Whether keys give factors for the embedding, the attention, each residual
  /// and the logits.
  bool readsScales = false;
  /// Whether the embedding is scaled by the root of its width, and most layers
  /// see only a window. llama.cpp ignores the window of any other family here.
  bool isGemma = false;
};

/// Reads the keys of one architecture, and keeps the first error for
/// `takeError`.
class Keys {
public:
  Keys(const Container &file, StringRef family) : file(file), family(family) {}

  const Field *find(StringRef key) const {
    return file.findField((family + "." + key).str());
  }

  double readNumber(StringRef key, std::optional<double> otherwise = {}) {
    const Field *field = find(key);
    std::optional<double> value = field ? field->getNumber() : otherwise;
    if (value && *value >= 0 && *value < 1e30)
      return *value;
    complain(key,
             field ? "must be one number that is not negative" : "is missing");
    return 1;
  }

  int64_t readCount(StringRef key, std::optional<double> otherwise = {}) {
    constexpr double kMost = 1 << 20;
    double value = readNumber(key, otherwise);
    if (value >= 1 && value <= kMost)
      return static_cast<int64_t>(value);
    complain(key, "must be from 1 to 1048576");
    return 1;
  }

  /// Returns `otherwise` if the factor is absent or 0.
  float readFactor(StringRef key, double otherwise = 1) {
    double value = readNumber(key, 0);
    return static_cast<float>(value == 0 ? otherwise : value);
  }

  void complain(StringRef key, StringRef complaint) {
    if (!failure)
      failure = llvm::formatv("the key '{0}.{1}' {2}; convert the model again",
                              family, key, complaint);
  }

  Error takeError() const {
    return failure ? llvm::createStringError(*failure) : Error::success();
  }

  const Container &file;

private:
  StringRef family;
  std::optional<std::string> failure;
};

} // namespace

static constexpr Family kFamilies[] = {
    {"llama", Pairs::Neighbours},
    {"qwen2", Pairs::Halves},
    {"qwen3", Pairs::Halves},
    {.name = "gemma3",
     .pairs = Pairs::Halves,
     .hasGelu = true,
     .isGemma = true},
    {.name = "phi3", .pairs = Pairs::Halves, .joinsGate = true},
    {.name = "gpt2",
     .pairs = Pairs::None,
     .hasRmsNorm = false,
     .hasGelu = true},
    {.name = "granite", .pairs = Pairs::Neighbours, .readsScales = true},
    {.name = "granitemoe", .pairs = Pairs::Neighbours, .readsScales = true}};

/// Returns the frequency of each pair of channels, before any stretching.
static std::vector<double> listFrequencies(double base, int64_t turned) {
  std::vector<double> frequencies;
  for (int64_t pair : llvm::seq(turned / 2))
    frequencies.push_back(std::pow(base, -2 * static_cast<double>(pair) /
                                             static_cast<double>(turned)));
  return frequencies;
}

/// Lowers the frequencies for a longer context, and returns the factor that
/// scales the rotated channels.
static double stretch(std::vector<double> &frequencies, double base,
                      Keys &keys) {
  // llama.cpp takes the short factors unless its context is longer than that of
  // the training.
  for (StringRef name : {"rope_freqs.weight", "rope_factors_short.weight"})
    if (const StoredTensor *factors = keys.file.findTensor(name)) {
      if (factors->type != BlockType::None ||
          factors->shape != Shape{std::ssize(frequencies)})
        keys.complain("rope.dimension_count",
                      "does not fit the rotary factors");
      for (auto [frequency, factor] :
           llvm::zip(frequencies, factors->pieces[0].toVector<double>()))
        frequency /= factor;
      break;
    }

  const Field *field = keys.find("rope.scaling.type");
  StringRef kind = field ? field->getText().value_or("") : "linear";
  if (!llvm::is_contained({"none", "linear", "yarn", "longrope"}, kind))
    keys.complain("rope.scaling.type", "must be linear, yarn or longrope");
  double factor = kind == "none"
                      ? 1
                      : keys.readFactor("rope.scaling.factor",
                                        keys.readFactor("rope.scale_linear"));
  // YaRN keeps the frequencies that make many turns within the training
  // context, and lowers only the slow ones.
  double context = keys.readNumber("rope.scaling.original_context_length",
                                   keys.readNumber("context_length", 1));
  auto count = static_cast<double>(frequencies.size());
  auto findPair = [&](double turns) {
    return count * std::log(context / (2 * std::numbers::pi * turns)) /
           std::log(base);
  };
  double first = std::max(std::floor(findPair(32)), 0.0);
  double last = std::min(std::ceil(findPair(1)), 2 * count - 1);
  for (auto [pair, frequency] : llvm::enumerate(frequencies)) {
    double ramp =
        (static_cast<double>(pair) - first) / std::max(last - first, 0.001);
    frequency *= std::lerp(1.0, 1 / factor,
                           kind == "yarn" ? std::clamp(ramp, 0.0, 1.0) : 1);
  }
  return keys.readFactor("rope.scaling.attn_factor") *
         (kind == "yarn" ? 1 + 0.1 * std::log(std::max(factor, 1.0)) : 1);
}

static Rotation makeRotation(ArrayRef<double> frequencies, double factor,
                             Pairs pairs, int64_t width) {
  Rotation rotation{std::vector<float>(width), std::vector<float>(width, 1),
                    std::vector<float>(width), std::vector<int64_t>(width)};
  std::iota(rotation.partners.begin(), rotation.partners.end(), 0);
  for (int64_t pair : llvm::seq(std::ssize(frequencies))) {
    int64_t first = pairs == Pairs::Neighbours ? 2 * pair : pair;
    int64_t second =
        first + (pairs == Pairs::Neighbours ? 1 : std::ssize(frequencies));
    std::swap(rotation.partners[first], rotation.partners[second]);
    for (int64_t channel : {first, second}) {
      rotation.frequencies[channel] = static_cast<float>(frequencies[pair]);
      rotation.cosineFactors[channel] = static_cast<float>(factor);
      rotation.sineFactors[channel] =
          static_cast<float>(channel == first ? -factor : factor);
    }
  }
  return rotation;
}

static void readWindows(Architecture &model, Keys &keys) {
  constexpr StringRef kPattern = "attention.sliding_window_pattern";
  model.window = static_cast<int64_t>(
      std::min<double>(keys.readNumber("attention.sliding_window", 0), 1e9));
  const Field *pattern = keys.find(kPattern);
  std::vector<double> flags =
      pattern ? pattern->getNumbers() : std::vector<double>();
  int64_t period = flags.empty() ? keys.readCount(kPattern, 6) : 0;
  flags.resize(model.numLayers);
  for (int64_t layer : llvm::seq(model.window == 0 ? 0 : model.numLayers))
    model.hasWindow[layer] =
        period == 0 ? flags[layer] != 0 : layer % period != period - 1;
}

static void readRotations(Architecture &model, Pairs pairs, Keys &keys) {
  constexpr double kUsualBase = 10000;
  int64_t turned = keys.readCount("rope.dimension_count", model.headWidth);
  if (turned % 2 != 0 || turned > model.headWidth)
    return keys.complain("rope.dimension_count",
                         "must be even, and fit into a head");
  double base = keys.readFactor("rope.freq_base", kUsualBase);
  std::vector<double> frequencies = listFrequencies(base, turned);
  double factor = stretch(frequencies, base, keys);
  model.rotation = makeRotation(frequencies, factor, pairs, model.headWidth);
  model.windowRotation = makeRotation(
      listFrequencies(keys.readFactor("rope.freq_base_swa", kUsualBase),
                      turned),
      1, pairs, model.headWidth);
}

Expected<Architecture> Architecture::read(const Container &file) {
  const Field *field = file.findField("general.architecture");
  StringRef name = field ? field->getText().value_or("") : "";
  const auto *family = std::ranges::find(kFamilies, name, &Family::name);
  if (family == std::end(kFamilies))
    return makeError(
        "the architecture is '{0}', but quant-opt knows only {1}; use "
        "llama-quantize for this model",
        name,
        formatNames(llvm::map_to_vector(kFamilies, std::mem_fn(&Family::name)),
                    std::size(kFamilies)));

  Keys keys(file, name);
  Architecture model{.numLayers = keys.readCount("block_count"),
                     .width = keys.readCount("embedding_length"),
                     .numHeads = keys.readCount("attention.head_count"),
                     .hasRmsNorm = family->hasRmsNorm,
                     .hasGelu = family->hasGelu,
                     .joinsGate = family->joinsGate};
  model.numKeyHeads = keys.readCount("attention.head_count_kv", model.numHeads);
  if (model.numHeads % model.numKeyHeads != 0)
    keys.complain("attention.head_count_kv", "must divide the heads");
  model.headWidth =
      keys.readCount("attention.key_length", model.width / model.numHeads);
  if (keys.readNumber("expert_count", 0) != 0) {
    model.numExperts = keys.readCount("expert_count");
    model.numExpertsUsed = keys.readCount("expert_used_count");
  }
  model.epsilon = static_cast<float>(
      keys.readNumber(family->hasRmsNorm ? "attention.layer_norm_rms_epsilon"
                                         : "attention.layer_norm_epsilon"));
  model.hasWindow.resize(model.numLayers);

  // The largest Gemma scales its attention by another width. llama.cpp
  // recognizes that model by its number of layers.
  constexpr int64_t kLayersOfLargestGemma = 62;
  model.attentionScale =
      1 / std::sqrt(static_cast<float>(
              family->isGemma && model.numLayers == kLayersOfLargestGemma
                  ? model.width / model.numHeads
                  : model.headWidth));
  if (family->isGemma) {
    model.embeddingScale = std::sqrt(static_cast<float>(model.width));
    model.logitCap = keys.readFactor("final_logit_softcapping", 0);
    readWindows(model, keys);
  }
  if (family->readsScales) {
    model.embeddingScale = keys.readFactor("embedding_scale");
    model.residualScale = keys.readFactor("residual_scale");
    model.logitScale = 1 / keys.readFactor("logit_scale");
    model.attentionScale =
        keys.readFactor("attention.scale", model.attentionScale);
  }
  if (family->pairs != Pairs::None &&
      (!family->readsScales ||
       keys.readNumber("rope.scaling.finetuned", 1) != 0))
    readRotations(model, family->pairs, keys);
  QO_TRY(keys.takeError());
  return model;
}
