//===- AccuracyKeys.cpp - The keys for ranges and for accuracy ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/KeyBuilders.h"
#include "quantopt/Support/InstalledRuntime.h"

using namespace quantopt;
using namespace quantopt::codec;
using enum ConfigKey::Scope;
using enum Need;

static Error setRuntime(QuantConfig &config, const Setting &setting) {
  QO_ASSIGN(std::string text, getScalar(setting, /*joinsExtents=*/false));
  if (isLibraryPath(text))
    config.checkRuntime = resolvePath(setting, text);
  else if (text.empty() || StringRef(text).equals_insensitive("auto"))
    config.checkRuntime = "auto";
  else if (auto isOn = llvm::expectedToOptional(Flag().parse(text)))
    config.checkRuntime = *isOn ? "true" : "false";
  else
    return makeError("must be auto, true, false or the path of "
                     "libonnxruntime.so, not '{0}'",
                     text);
  return Error::success();
}

static ConfigKey makeRuntimeKey() {
  return {
      .name = "check.runtime",
      .scope = Transient,
      .help = "Also [runs and times the file in its "
              "runtime](../Check.md#in-the-real-runtime). It is `auto`, which "
              "does so if the runtime can be found, `true`, which fails if it "
              "cannot, `false`, or the path of ONNX Runtime's library.",
      .needs = {NoLayer},
      .set = setRuntime,
      .get = [](const QuantConfig &config) -> llvm::json::Value {
        if (config.checkRuntime == "true" || config.checkRuntime == "false")
          return config.checkRuntime == "true";
        return Text().print(config.checkRuntime);
      },
      .schema = llvm::json::Object{
          {"anyOf",
           llvm::json::Array{
               llvm::json::Object{
                   {"enum", llvm::json::Array{"auto", true, false, nullptr}}},
               llvm::json::Object{{"type", "string"}, {"pattern", "[./]"}}}}}};
}

std::vector<ConfigKey> quantopt::makeAccuracyKeys() {
  static constexpr StringRef kEfforts[] = {"fast", "high"};
  return {
      makeField("check", Transient, QO_FIELD(check), CheckMode(), {NoLayer},
                "[Compares the outputs with the float "
                "model's](../Check.md). It is `true`, `false`, or "
                "`error`, which fails on a poor result."),
      makeField("check.kind", Transient, QO_FIELD(checkKinds), ListOf<Text>(),
                {NoLayer, CheckOn},
                "Tells the check [what kind of output](../Check.md#kinds-of-"
                "output) it judges. Each entry is `KIND` for all outputs, or "
                "`OUTPUT:KIND`. The kinds are `classes`, `tokens`, "
                "`detections`, `sound`, `embeddings` and `numbers`.")
          .withDefault("found"),
      makeRuntimeKey(),
      makeField(
          "repair", Transient, QO_FIELD(repairs), OptionalOf<Flag>(), {},
          "[Gives more precision](../Accuracy.md#repair) to the layers that "
          "spoil "
          "the outputs. By default it is on, unless you chose a scheme that is "
          "coarse on purpose, such as 4 bits, or a goal for accuracy or size. "
          "It needs `check`. `false` also turns the default of `goal.speed` "
          "off.")
          .withDefault("auto"),
      makeField("effort", ModelOnly, QO_FIELD(effort),
                Choice<QuantConfig::Effort>{kEfforts}, {},
                "`fast`, or `high` to run the samples again and fit the "
                "weights to them."),
      makeField("refine.weight_scales", Anywhere,
                QO_FIELD(node.refine.weightScales), Flag(), {Weights},
                "Searches for the weight scales with the least error. This and "
                "the next three keys each switch one of the [default "
                "refinements](../Accuracy.md#the-default)."),
      makeField("refine.rounding", Anywhere, QO_FIELD(node.refine.rounding),
                Flag(), {Weights, NoDynamicBlocks},
                "Rounds the weights so that the errors of a filter cancel."),
      makeField("refine.bias", Anywhere, QO_FIELD(node.refine.bias), Flag(),
                {Weights, NoDynamicBlocks},
                "Corrects the bias for the mean error of the weights."),
      makeField("refine.flat_tails", Anywhere, QO_FIELD(node.refine.flatTails),
                Flag(), {Activations, StaticActivations},
                "Clips a range where the activation function is flat."),
      makeField("saturation_guard", Anywhere, QO_FIELD(node.guardsSaturation),
                Flag(), {Weights, Activations, NoDynamicBlocks, Saturation},
                "Keeps the model accurate on [x86 CPUs without "
                "VNNI](../Targets.md#onnx-runtime). It does so by widening the "
                "scales of weights."),
      makeField(
          "wide_share", ModelOnly, QO_FIELD(wideShare), Number{0, 1},
          {FourBitBlocks},
          "The largest share of a language model's 4-bit weights that "
          "[get 8 bits](../LanguageModels.md#a-decoder). It needs samples."),
      makeField("own_text", ModelOnly, QO_FIELD(ownText),
                OptionalOf{Integer{0, 1 << 24}}, {DynamicBlocks, OwnText},
                "How many tokens of [its own "
                "text](../LanguageModels.md#its-own-text) a decoder "
                "writes and adds to the samples. By default it writes some for "
                "`effort=high` and for a goal.")
          .withDefault("auto"),
      makeField("pack_weights", ModelOnly, QO_FIELD(packsWeights), Flag(),
                {Weights, NoDynamicBlocks, LowBitWeights},
                "Stores two 4-bit weights in each byte of an ONNX file. This "
                "holds even in layers with 8-bit activations, which ONNX "
                "Runtime then runs in float. `goal.size` turns this on."),
      makeField("goal.sqnr", ModelOnly, QO_FIELD(goal.sqnr),
                OptionalOf{Number{0, 200}}, {},
                "Chooses each layer's precision so that the outputs reach this "
                "many dB."),
      makeField("goal.top1_drop", ModelOnly, QO_FIELD(goal.topOneDrop),
                OptionalOf{Number{0, 100}}, {},
                "Chooses precisions that lose at most this many points of "
                "top-1 accuracy."),
      makeField(
          "goal.size", ModelOnly, QO_FIELD(goal.size),
          OptionalOf{Number{0, 1e9}}, {},
          "Chooses each layer's precision so that the weights fit in this many "
          "MB. For GGUF, the whole file does."),
      makeField(
          "goal.speed", ModelOnly, QO_FIELD(goal.speed), OptionalOf<Flag>(), {},
          "Runs on integers [only the layers that become "
          "faster](../Speed.md#quantizing-only-what-pays). By default it is on "
          "if there are real samples, the target has costs, and you have "
          "chosen "
          "no scheme. `false` asks for integers wherever accuracy allows.")
          .withDefault("auto"),
      makeField("goal.labels", Transient, QO_FIELD(goal.labels), Path(), {},
                "The file with the class of each calibration sample. It is "
                "read as for `quant-run --labels`. `goal.top1_drop` needs it, "
                "unless Python's `evaluate` takes its place."),
      makeField("goal.save_path", Transient, QO_FIELD(goal.savePath), Path(),
                {NoLayer},
                "Writes what the planner has chosen to this "
                "configuration file."),
  };
}

std::vector<ConfigKey> quantopt::makeRangeKeys() {
  static constexpr StringRef kOutputs[] = {"Layer", "Ch", "Sigmoid"};
  static constexpr StringRef kModes[] = {"Max", "MaxPercentile", "Histogram"};
  static constexpr StringRef kSearches[] = {"Percentile", "MSE", "KL"};
  static constexpr StringRef kFamilies[] = {"Gaussian", "Laplace", "Auto"};
  Number floor{0, 1e6};
  return {
      makeField("mode", Anywhere, QO_FIELD(node.calibration.mode),
                OptionalOf{Choice<CalibrationConfig::Mode>{kModes}},
                {Activations, StaticActivations},
                "The method: `Max`, `MaxPercentile` or `Histogram`. If it is "
                "unset, the `headroom` calibrator is used, which looks for the "
                "least error but is wary of clipping."),
      makeField("max_percentile.percentile", Anywhere,
                QO_FIELD(node.calibration.maxPercentile), Percentile(),
                {Activations, StaticActivations, PercentileMode},
                "The percentile for `MaxPercentile`, as a fraction or as a "
                "percentage."),
      makeField("histogram.search_type", Anywhere,
                QO_FIELD(node.calibration.histogram.searchType),
                Choice<CalibrationConfig::Search>{kSearches},
                {Activations, StaticActivations, HistogramMode},
                "How `Histogram` chooses the range: `Percentile`, `MSE` or "
                "`KL`. The last two look for the least mean squared error and "
                "the least Kullback-Leibler divergence."),
      makeField("histogram.percentile", Anywhere,
                QO_FIELD(node.calibration.histogram.percentile), Percentile(),
                {Activations, StaticActivations, HistogramMode},
                "The percentile for the `Percentile` search. It is a fraction "
                "or a percentage."),
      makeField("histogram.num_bins", Anywhere,
                QO_FIELD(node.calibration.histogram.numBins),
                Integer{2, 1 << 20},
                {Activations, StaticActivations, HistogramMode},
                "The number of equal bins that the observed range is divided "
                "into. The chosen range ends on their edges."),
      makeField(
          "histogram.num_search", Anywhere,
          QO_FIELD(node.calibration.histogram.numSearch), Integer{1, 1 << 20},
          {Activations, StaticActivations, HistogramMode},
          "The number of ends that `MSE` and `KL` try on each side of zero."),
      makeField(
          "statistics.percentiles", Action, QO_FIELD(percentiles),
          ListOf<Percentile>(), {},
          "A list of percentiles, of which one sets both percentile keys."),
      makeField("statistics.percentile_index", Action,
                QO_FIELD(percentileIndex), Integer{0, 1 << 20}, {},
                "The index of that one in the list."),
      makeField("fast_dist.apply", Anywhere,
                QO_FIELD(node.calibration.fastDist.apply), Flag(),
                {Activations, StaticActivations},
                "Takes the range from a fitted distribution, instead of from "
                "`mode`. `fast_dist: true` means the same."),
      makeField("fast_dist.distribution", Anywhere,
                QO_FIELD(node.calibration.fastDist.distribution),
                Choice<CalibrationConfig::Family>{kFamilies},
                {Activations, StaticActivations, Distribution},
                "The distribution to fit: `Gaussian`, `Laplace` or `Auto`. "
                "`Auto` takes the one that fits better."),
      makeField("fast_dist.num_samples", ModelOnly, QO_FIELD(fastDistSamples),
                Integer{1, 1 << 30},
                {Activations, StaticActivations, Distribution},
                "The number of samples to run if `fast_dist` is set for the "
                "whole model."),
      makeField("calibrator", Anywhere, QO_FIELD(node.calibration.calibrator),
                Text(), {Activations, StaticActivations},
                "A registered calibrator, which takes the place of `mode` and "
                "`fast_dist`. It is the only way to select `absmax` and "
                "`mean_extremes`."),
      makeField("min_clip_ratio", Anywhere,
                QO_FIELD(node.calibration.minClipRatio), Number{0, 1},
                {Activations, StaticActivations},
                "Each end of a range reaches at least this share of the "
                "extreme value. That is the most extreme one that was seen on "
                "its side of zero."),
      makeField("act_scale_min", Anywhere, QO_FIELD(node.activations.scaleMin),
                floor, {Activations, StaticActivations},
                "The smallest scale that an activation may get."),
      makeField("weight_scale_min", Anywhere, QO_FIELD(node.weights.scaleMin),
                floor, {Weights}, "The smallest scale that a weight may get."),
      makeField("act16_scale_min", Anywhere,
                QO_FIELD(node.activations.scaleMin16), OptionalOf{floor},
                {Activations, StaticActivations, WideActivations},
                "The smallest scale that a 16-bit activation may get.")
          .withDefault("`act_scale_min` / 256"),
      makeField("weight16_scale_min", Anywhere,
                QO_FIELD(node.weights.scaleMin16), OptionalOf{floor},
                {Weights, WideWeights},
                "The smallest scale that a 16-bit weight may get.")
          .withDefault("`weight_scale_min` / 256"),
      makeField("output", Anywhere, QO_FIELD(node.output),
                OptionalOf{Choice<NodeConfig::Output>{kOutputs}}, {},
                "Quantizes the model's outputs, which are still returned as "
                "floats. `Layer` gives an output one scale, `Ch` gives it one "
                "for each channel, and `Sigmoid` chooses the range with the "
                "least error after a sigmoid. If it is unset, an output is as "
                "precise as the target allows."),
      makeField("max_calib_data_size", ModelOnly, QO_FIELD(maxCalibDataSize),
                OptionalOf{Integer{1, int64_t(1) << 40}},
                {NoLayer, SampleRun, Samples},
                "Uses only this many samples, from the start.")
          .withDefault("all"),
  };
}
