//===- SchemeKeys.cpp - The keys that choose the integer types ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/KeyBuilders.h"

using namespace quantopt;
using namespace quantopt::codec;
using Expansion = ConfigKey::Expansion;
using enum ConfigKey::Scope;
using enum Need;

template <typename Codec, typename Expand>
static ConfigKey makeShorthand(StringRef name, Codec codec, Expand expand,
                               StringRef help) {
  return {.name = name,
          .scope = Anywhere,
          .help = help,
          .expand = [=](const Setting &setting) -> Expected<Expansion> {
            QO_ASSIGN(std::string text, getScalar(setting, false));
            QO_ASSIGN(auto value, codec.parse(text));
            return expand(value);
          },
          .schema = describe(codec)};
}

static std::string spell(bool flag) { return flag ? "true" : "false"; }

static auto expandType(StringRef bits, StringRef isSigned, StringRef isNarrow) {
  return [=](QuantType type) {
    return Expansion{{bits, std::to_string(type.bits)},
                     {isSigned, spell(type.isSigned)},
                     {isNarrow, spell(type.isNarrow)}};
  };
}

static auto expandBits(StringRef key) {
  return [=](int64_t bits) { return Expansion{{key, std::to_string(bits)}}; };
}

std::vector<ConfigKey> quantopt::makeSchemeKeys() {
  auto expandMethod = [](size_t method) {
    return Expansion{{"cross_layer", spell(method % 2 == 1)},
                     {"activations.mode", method >= 2 ? "affine" : "symmetric"},
                     {"weights.level", "channel"}};
  };
  auto expandAsymmetry = [](bool on) {
    return Expansion{{"activations.mode", on ? "affine" : "symmetric"}};
  };
  auto expandPerChannel = [](bool on) {
    return Expansion{{"weights.level", on ? "channel" : "tensor"}};
  };
  Choice<QuantScheme::Level> level{QuantScheme::kLevelNames};
  Choice<QuantScheme::Mode> mode{QuantScheme::kModeNames};
  OptionalOf<Flag> maybe;
  return {
      makeShorthand("method", Choice<size_t>{kMethodNames}, expandMethod,
                    "A shorthand: `WChALayer`, `WChAMulti`, or either with "
                    "`Zeropoint` appended. All four give the weights a scale "
                    "for each channel. `Multi` turns `cross_layer` on, and "
                    "`Zeropoint` makes the activations affine. By default, "
                    "activations have no zero point if the target has none.")
          .withDefault("`WChAMultiZeropoint`"),
      makeShorthand("asymmetry", Flag(), expandAsymmetry,
                    "A shorthand for `activations.mode`. True means affine.")
          .withDefault("true"),
      makeShorthand("per_channel", Flag(), expandPerChannel,
                    "A shorthand for `weights.level`. True means `channel`, "
                    "and false means `tensor`.")
          .withDefault("true"),
      makeShorthand("weight_bits", BitWidth(), expandBits("weights.bits"),
                    "A shorthand for `weights.bits`.")
          .withDefault("8"),
      makeShorthand("activation_bits", BitWidth(),
                    expandBits("activations.bits"),
                    "A shorthand for `activations.bits`.")
          .withDefault("8"),
      makeShorthand(
          "weights.q_type", TypeName(),
          expandType("weights.bits", "weights.signed", "weights.narrow"),
          "The type of the weights, such as `int8_narrow` or `uint4`. It is a "
          "shorthand that sets `bits`, `signed` and `narrow` at once."),
      makeShorthand("activations.q_type", TypeName(),
                    expandType("activations.bits", "activations.signed",
                               "activations.narrow"),
                    "The type of the activations, such as `uint8` or `int16`. "
                    "It is the same shorthand."),
      makeField(
          "weights.level", Anywhere, QO_FIELD(node.weights.level), level,
          {Weights},
          "What shares one scale: the whole `tensor`, each `channel`, or each "
          "`block`. Blocks need `weight_only` or `activations.dynamic`."),
      makeField("activations.level", Anywhere, QO_FIELD(node.activations.level),
                level, {Activations},
                "What shares one scale, which must be the whole `tensor`. "
                "Integer kernels take one scale for their input."),
      makeField("weights.bits", Anywhere, QO_FIELD(node.weights.bits),
                BitWidth(), {Weights},
                "The bit width of the weights: 2, 4, 8 or 16."),
      makeField("activations.bits", Anywhere, QO_FIELD(node.activations.bits),
                BitWidth(), {Activations},
                "The bit width of the activations: 2, 4, 8 or 16."),
      makeField("weights.mode", Anywhere, QO_FIELD(node.weights.mode), mode,
                {Weights, AffineKernels, NoFormats},
                "`symmetric`, or `affine` for weights with a zero point."),
      makeField("activations.mode", Anywhere, QO_FIELD(node.activations.mode),
                mode, {Activations},
                "`symmetric`, or `affine` for activations with a zero point."),
      makeField(
          "weights.signed", Anywhere, QO_FIELD(node.weights.isSigned), maybe,
          {Weights, NoDynamicBlocks},
          "Whether the integers of the weights are signed. By default they "
          "are. A negative value in a symmetric unsigned tensor is an error.")
          .withDefault("auto"),
      makeField(
          "activations.signed", Anywhere, QO_FIELD(node.activations.isSigned),
          maybe, {Activations},
          "Whether the integers of the activations are signed. By default they "
          "are if they are symmetric, or if the target has no unsigned type.")
          .withDefault("auto"),
      makeField("weights.narrow", Anywhere, QO_FIELD(node.weights.isNarrow),
                maybe, {Weights, NoDynamicBlocks},
                "Leaves the lowest integer unused, so that int8 runs from "
                "-127. By default, symmetric signed weights are narrow.")
          .withDefault("auto"),
      makeField("activations.narrow", Anywhere,
                QO_FIELD(node.activations.isNarrow), maybe, {Activations},
                "Leaves the lowest integer of the activations unused. By "
                "default it is used.")
          .withDefault("auto"),
      makeField("weights.block_size", Anywhere,
                QO_FIELD(node.weights.blockSize), Integer{2, 1 << 20},
                {Weights, Blocks},
                "The number of input channels in one block. With "
                "`activations.dynamic` it must be 16, 32, 64, 128 or 256."),
      makeField("weights.format", Anywhere, QO_FIELD(node.weights.format),
                Choice<BlockType>{kBlockTypeNames}, {Weights},
                "For the target `gguf`, one of [its "
                "formats](../Gguf.md#the-formats), such as `Q4_K`. "
                "It takes the place of `weights.bits`."),
      makeField("weight_only", Anywhere, QO_FIELD(node.weightOnly), Flag(), {},
                "Quantizes only the weights, and leaves the activations in "
                "float. This needs no `--calibrate`."),
      makeField(
          "activations.dynamic", Anywhere, QO_FIELD(node.isDynamic), Flag(), {},
          "Matmuls choose the [scale of their input at run "
          "time](../Speed.md#dynamic-activations). This needs no "
          "`--calibrate`. "
          "It and `weight_only` exclude each other, so setting one turns off "
          "the other if a weaker source had set that."),
      makeField(
          "acc_precision", Anywhere, QO_FIELD(node.accPrecision),
          Choice<QuantScheme::AccPrecision>{QuantScheme::kAccPrecisionNames},
          {Weights},
          "The width of the sums in a convolution or matmul: `full` or `half`. "
          "`half` gives [16-bit sums](../Numerics.md#accumulators)."),
      makeField("min_weight_sqnr", Anywhere, QO_FIELD(node.minWeightSqnr),
                Number{0, 200}, {Weights, HalfSums},
                "The least SQNR, in dB, that 16-bit sums may leave a node's "
                "weights. Such sums need coarser weights, and it is an error "
                "if those fall below this."),
      makeField(
          "propagation", Anywhere, QO_FIELD(node.propagation),
          Choice<QuantScheme::Propagation>{QuantScheme::kPropagationNames},
          {Activations, StaticActivations},
          "With `propagate`, a node's result stays quantized. With `inhibit`, "
          "the node returns floats."),
      makeField(
          "cross_layer", Anywhere, QO_FIELD(node.crossLayer), Flag(),
          {Activations},
          "[Equalizes channels, and lets neighbouring tensors share a "
          "scale](../Numerics.md#across-layers). If false, each activation "
          "gets its scale from its own statistics."),
      makeField("output_int32", NodeOnly, QO_FIELD(node.outputInt32), Flag(),
                {}, "The convolution or matmul returns its 32-bit sums."),
      makeField("float", NodeOnly, QO_FIELD(node.staysFloat), Flag(), {},
                "The node stays in float."),
      makeField("sensitive", NodeOnly, QO_FIELD(node.isSensitive), Flag(), {},
                "The node stays in float, but equalization may still rescale "
                "its weights. The repair sets this key."),
      makeField(
          "backend", NodeOnly, QO_FIELD(node.backend), Text(), {},
          "The back end that runs the node. Unless that is the target, the "
          "node is [external](../Targets.md#nested-nets-and-external-nodes) "
          "and "
          "stays in float."),
  };
}

std::vector<ConfigKey> quantopt::makeIntegerKeys() {
  return {
      makeField("rounding", ModelOnly, QO_FIELD(rounding),
                OptionalOf{Choice<Rounding>{kRoundingNames}}, {NoLayer},
                "How a change of scale [rounds](../Integer.md#rounding): "
                "`single`, `double` or `shift`.")
          .withDefault("the target's"),
      makeField("keep_signature", ModelOnly, QO_FIELD(keepsSignature),
                OptionalOf<Flag>(), {},
                "Whether the inputs and outputs keep the types of the original "
                "model, or become integers. A `.tflite` file keeps them by "
                "default, and the integer form does not.")
          .withDefault("by the form"),
      makeField(
          "channels_last", ModelOnly, QO_FIELD(hasChannelsLast), Flag(), {},
          "The images that a [`.tflite` file](../LiteRT.md) takes and returns "
          "have their channels last, wherever the original model has them."),
      makeField("leaky_relu_uses_udf", Anywhere,
                QO_FIELD(node.leakyReluUsesTable), Flag(), {LeakyRelu},
                "LeakyRelu becomes a lookup table. If false, it becomes "
                "integer arithmetic."),
      makeField(
          "max_tables", ModelOnly, QO_FIELD(tables.maxTables),
          OptionalOf{Integer{1, 1 << 20}}, {LayerOrLowering},
          "Layers share lookup tables, so that there are at most this many.")
          .withDefault("the target's"),
      makeField(
          "table_tolerance", ModelOnly, QO_FIELD(tables.tolerance),
          OptionalOf{Number{0, 200}}, {LayerOrLowering},
          "Layers share lookup tables as long as none loses more than this "
          "many dB. If `max_tables` needs more sharing than that, it wins."),
      makeField(
          "clustering_methods", ModelOnly, QO_FIELD(tables.methods),
          ListOf{Choice<ClusteringMethod>{kClusteringMethodNames}},
          {LayerOrLowering},
          "The [ways to find similar tables](../Integer.md#sharing-tables). "
          "They "
          "are one or more of `Scale`, `Scale2D`, `ReparameterizedL2`, "
          "`SubgraphIoU`, `DomainAwareL2`, `OverlapWeightedL2` and `Fast`.")
          .withDefault("all"),
  };
}
