//===- ModelKeys.cpp - The keys for the model and for its samples ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/KeyBuilders.h"

using namespace quantopt;
using namespace quantopt::codec;
using enum ConfigKey::Scope;
using enum Need;

static constexpr int64_t kVersion = 3;

static Error checkVersion(QuantConfig &, const Setting &setting) {
  int64_t version = 0;
  QO_TRY(read(Integer{1, INT32_MAX}, setting, version));
  if (version > kVersion)
    return makeError(
        "the configuration is in a newer format; upgrade quant-opt");
  return Error::success();
}

static ConfigKey makeCpuKey() {
  ConfigKey key = makeField(
      "cpu", ModelOnly, QO_FIELD(cpu), CpuClass(), {Costs},
      "The class of CPU to plan for [speed](../Speed.md) on: `vnni`, `avx2`, "
      "`arm` or `host`. `host` is the class of this machine, and also times "
      "the best plans on it.");
  key.set = [setClass = key.set](QuantConfig &config, const Setting &setting) {
    config.isForHost = llvm::any_of(setting.values, [](StringRef value) {
      auto index =
          llvm::expectedToOptional(parseChoice(value.trim(), kCpuClasses));
      return index && kCpuClasses[*index] == "host";
    });
    return setClass(config, setting);
  };
  return key;
}

std::vector<ConfigKey> quantopt::makeModelKeys() {
  return {
      {"config", Action,
       "The configuration file to read, or its text in braces. This key works "
       "only on the command line."},
      {"dump_config", Action,
       "Writes the resolved configuration to this file. It is JSON that "
       "`config` can read. This key works only on the command line."},
      {.name = "version",
       .scope = ModelOnly,
       .help = "The version of the configuration [format](../Formats.md).",
       .needs = {NoLayer},
       .set = checkVersion,
       .get = [](const QuantConfig &) { return kVersion; },
       .schema = describe(Integer{1, kVersion})},
      makeField("preset", ModelOnly, QO_FIELD(preset), Text(),
                {Activations, StaticOrBlocks},
                "A [preset](../Configuration.md#presets), which is a group of "
                "settings for one "
                "kind of model. It is `classification`, `detection`, "
                "`transformer`, `llm_int8` or `llm_int4`."),
      makeField(
          "target", ModelOnly, QO_FIELD(target), TargetName(),
          {LayerOrLowering},
          "The [runtime or chip](../Targets.md) to quantize for, or the path "
          "of a "
          "target file. The built-in targets are `onnxruntime`, `openvino`, "
          "`tensorrt`, `qnn`, `gguf`, `litert`, `litert-micro`, `tosa`, "
          "`ethos-u55` and `ethos-u85`."),
      makeCpuKey(),
      makeField("strict", ModelOnly, QO_FIELD(isStrict), Flag(), {NoLayer},
                "If true, a node that the target cannot run on integers is an "
                "error. Otherwise it stays in float."),
      makeField(
          "measure_error", ModelOnly, QO_FIELD(measuresError), Flag(),
          {NoLayer},
          "Runs each node as `--quantize` quantizes it, and reports its error. "
          "A remark and the node's attribute `net.sqnr` then give two SQNRs of "
          "its result on the samples: one that includes the errors of all "
          "earlier nodes, and one with only its own error. Clipping that no "
          "reader can notice, such as below -3 before a hard-swish, is no "
          "error."),
      makeField(
          "memory_budget", ModelOnly, QO_FIELD(memoryBudget),
          Integer{1, 1 << 30}, {NoLayer},
          "The memory, in MiB, for running all samples one node at a time. The "
          "steps that do so, such as `effort=high`, use as many samples as "
          "fit, and count three times the memory of a forward pass for each. "
          "The repair and the report also stay near this budget, by keeping "
          "fewer copies of the weights and using fewer threads."),
      makeField("summary", Transient, QO_FIELD(showsSummary), Flag(), {NoLayer},
                "Prints a summary of the result. It has the sizes, the share "
                "of multiply-adds that run on integers, the expected speed, "
                "and the results of the check. On a terminal, it is printed "
                "unless you set this to false."),
      makeField("explain_float", Transient, QO_FIELD(listsFloatNodes), Flag(),
                {NoLayer},
                "Lists all nodes that stay in float, with a remark for each "
                "reason. Otherwise `quant-opt` counts them in one line. A "
                "program that calls the library gets a remark for each reason, "
                "with the first three nodes, unless you set this to false."),
      makeField("entry", Action, QO_FIELD(entry), Text(), {},
                "The function to quantize, in a [module that has "
                "several](../API.md#inside-a-larger-module)."),
      makeField(
          "inputs", ModelOnly, QO_FIELD(inputs), ListOf<Text>(), {NoLayer},
          "[Cuts the model](../Tools.md#cutting-a-model), so that it starts "
          "at these tensors.")
          .withDefault("the model's own"),
      makeField(
          "outputs", ModelOnly, QO_FIELD(outputs), ListOf<Text>(), {NoLayer},
          "[Cuts the model](../Tools.md#cutting-a-model), so that it ends "
          "at these tensors.")
          .withDefault("the model's own"),
      makeField("opset", ModelOnly, QO_FIELD(opset),
                OptionalOf{Integer{13, 29}}, {NoLayer},
                "The opset of the ONNX file to write, from 13 to 29. It is an "
                "error if a node needs a higher one.")
          .withDefault("the lowest that fits"),
      makeField("input_shapes", ModelOnly, QO_FIELD(inputShapes),
                ListOf<Text>(), {NoLayer},
                "Makes dynamic extents static. Give a shape such as "
                "`1x3x224x224` for each input in order, or give `NAME:SHAPE`."),
      makeField(
          "float_node_list", ModelOnly, QO_FIELD(floatNodes), ListOf<Text>(),
          {NoLayer},
          "The [nodes](../Configuration.md#selecting-nodes) to keep in float."),
  };
}

std::vector<ConfigKey> quantopt::makeSampleKeys() {
  return {
      makeField(
          "data", Transient, QO_FIELD(data), Path(), {NoLayer, SampleRun},
          "The file or folder of [samples](../Tools.md#samples), or `random`. "
          "That asks for 16 random ones, which serve a smoke test only.")
          .withDefault("the module's attribute `net.samples`"),
      makeField(
          "threads", Transient, QO_FIELD(threads), Integer{0, 1024}, {NoLayer},
          "The number of threads. Each runs its own sample, or they share one "
          "if there are too few. 0 means one for each core that the process "
          "may use, within the CPU quota of its container."),
      makeField("shard", Transient, QO_FIELD(shard), ShardOf(),
                {NoLayer, Samples},
                "Splits calibration between several runs, as `i/n`. This run "
                "then takes every n-th sample, from sample i on. You may "
                "number the shards from 0 or from 1."),
      makeField("statistics.save_path", Transient, QO_FIELD(savePath), Path(),
                {NoLayer}, "Writes the statistics to this file."),
      makeField("statistics.load_path", Transient, QO_FIELD(loadPaths),
                ListOf<Path>(), {NoLayer},
                "Reads and merges one or more files of statistics. Calibration "
                "then runs no samples. Give `data` too, for the check. A file "
                "that was made from another graph, other weights or other "
                "`input_shapes` is refused."),
      makeField("statistics.keep_samples", Transient, QO_FIELD(keepsSamples),
                Flag(), {CheckOn},
                "Stores the [samples of the check](../Check.md) in "
                "statistics and calibrated modules."),
      makeField(
          "statistics.layers_only", Transient, QO_FIELD(observesLayersOnly),
          Flag(), {DynamicBlocks},
          "Observes only the tensors that blocks with dynamic activations "
          "need. That is faster, but another scheme then needs a new "
          "calibration. It does not hold if `statistics.save_path` is set."),
      makeField(
          "state.links", Transient, QO_FIELD(state.links), ListOf<Text>(),
          {NoLayer, Steps},
          "For a model that keeps a state, a list of `OUTPUT:INPUT` pairs. "
          "That output of one step is fed to that input in the next step.")
          .withDefault("found by the [usual "
                       "names](../LanguageModels.md#a-streaming-network)"),
      makeField("state.encoder", Transient, QO_FIELD(state.encoder), Path(),
                {NoLayer, Steps},
                "The encoder that [belongs to this "
                "decoder](../LanguageModels.md#an-encoder-with-a-decoder).")
          .withDefault("`encoder_model.onnx` beside the model"),
      makeField("state.start_tokens", Transient, QO_FIELD(state.startTokens),
                ListOf{Integer{0, INT32_MAX}}, {NoLayer, Steps},
                "The tokens with which such a decoder starts.")
          .withDefault("read from the model's `generation_config.json` or "
                       "`config.json`"),
      makeField(
          "state.steps", Transient, QO_FIELD(state.steps),
          OptionalOf{Integer{1, 1 << 16}}, {NoLayer, Steps},
          "The number of tokens that a decoder writes for each prompt. This "
          "holds during calibration. The default is 16 if it needs an encoder "
          "or another file for its first step, and otherwise 1.")
          .withDefault("16 or 1"),
  };
}

std::vector<ConfigKey> quantopt::makeImageKeys() {
  static constexpr StringRef kChannelOrders[] = {"RGB", "BGR"};
  static constexpr StringRef kAxisOrders[] = {"Auto", "NCHW", "NHWC"};
  static constexpr StringRef kAnchors[] = {"center", "top_left"};
  Number positive{1e-12, 1e12};
  return {
      makeField(
          "image.resize", Transient, QO_FIELD(image.resize), Size(),
          {NoLayer, Photos},
          "The length of the short side, or `HEIGHTxWIDTH`. The first keeps "
          "the aspect ratio. The filter is bilinear with antialiasing, as in "
          "Pillow. If you set only `image.crop`, nothing is resized.")
          .withDefault("the input's height and width"),
      makeField("image.crop", Transient, QO_FIELD(image.crop), Size(),
                {NoLayer, Photos}, "The side of a square, or `HEIGHTxWIDTH`.")
          .withDefault("the input's height and width"),
      makeField("image.letterbox", Transient, QO_FIELD(image.letterbox), Flag(),
                {NoLayer, Photos},
                "Fits the whole photo into the size of `image.resize`, with "
                "its proportions, and fills the rest with a border, as YOLO "
                "models expect. One number then means a square."),
      makeField("image.anchor", Transient, QO_FIELD(image.anchor),
                Choice<ImageOptions::Anchor>{kAnchors}, {NoLayer, Photos},
                "Where a letterboxed photo lies: `center` or `top_left`."),
      makeField("image.fill", Transient, QO_FIELD(image.fill), Integer{0, 255},
                {NoLayer, Photos},
                "The grey of a letterbox's border, as the value of a pixel."),
      makeField("image.divisor", Transient, QO_FIELD(image.divisor), positive,
                {NoLayer, Photos},
                "The number by which each pixel is divided first.")
          .withDefault("255, or 65535 for 16-bit greyscale"),
      makeField("image.mean", Transient, QO_FIELD(image.mean),
                ListOf{Number{-1e12, 1e12}}, {NoLayer, Photos},
                "What is then subtracted. It is one value for all channels, or "
                "one for each channel in the order of the model's input.")
          .withDefault("0"),
      makeField(
          "image.std", Transient, QO_FIELD(image.std), ListOf{positive},
          {NoLayer, Photos},
          "What the result is divided by. It is given as `image.mean` is.")
          .withDefault("1"),
      makeField("image.channels", Transient, QO_FIELD(image.channels),
                Choice<ImageOptions::ChannelOrder>{kChannelOrders},
                {NoLayer, Photos}, "The order of the colours: `RGB` or `BGR`."),
      makeField("image.layout", Transient, QO_FIELD(image.layout),
                Choice<ImageOptions::AxisOrder>{kAxisOrders}, {NoLayer, Photos},
                "The order of the axes: `Auto`, `NCHW` or `NHWC`. `Auto` "
                "guesses it from the input's shape."),
  };
}
