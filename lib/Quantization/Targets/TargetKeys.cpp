//===- TargetKeys.cpp - The keys of a target file -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Targets/TargetKeys.h"

#include "Config/ConfigValues.h"
#include "Targets/WorkKinds.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace quantopt;
using namespace quantopt::codec;

namespace {
/// Collects the keys that it visits. If it has a setting, it also reads that
/// into the field of the matching key.
class KeyVisitor {
public:
  KeyVisitor() = default;
  /// `key` is the last part of the key of `setting`.
  KeyVisitor(const Setting &setting, StringRef key)
      : setting(&setting), key(key) {}

  template <typename Codec, typename T>
  KeyVisitor &field(StringRef name, Codec codec, T &value, StringRef help = "",
                    StringRef defaultText = "") {
    if constexpr (std::is_same_v<T, bool>)
      defaultText = value ? "true" : "false";
    if (setting && name == key)
      outcome =
          inContext("'" + setting->key + "'", read(codec, *setting, value));
    return section(name, help, defaultText);
  }

  /// Lists a key that the caller reads itself, since it holds further keys.
  KeyVisitor &section(StringRef name, StringRef help,
                      StringRef defaultText = "") {
    keys.push_back({name, help, defaultText});
    return *this;
  }

  Error finish() {
    if (outcome)
      return std::move(*outcome);
    auto names = llvm::map_to_vector(
        keys, [](const TargetKey &each) { return each.name; });
    return makeError("unknown key '{0}'{1}", setting->key,
                     suggestNearest(key, names));
  }

  std::vector<TargetKey> keys;

private:
  const Setting *setting = nullptr;
  StringRef key;
  std::optional<Error> outcome;
};
} // namespace

static void visitGeneralKeys(KeyVisitor &visitor, Target &target,
                             TargetFile &file) {
  visitor
      .field("version", Integer{1, INT32_MAX}, file.version,
             "The version of the [format](../Formats.md).", "3")
      .field("name", Text(), target.name,
             "The name that messages use, and that the key `backend` is "
             "compared with.",
             "the file's name, without its extension")
      .field("base", Text(), file.base, "The built-in target to start from.")
      .section("ops",
               "The [ops](Ops.md) that run on integers. It is a "
               "list, or a map from each op to `true`, `false` or [keys of its "
               "own](#the-keys-of-an-op). Listing `shape` means that the "
               "extents of a quantized tensor can be read without a cast.",
               "none")
      .field("except", ListOf<Text>(), file.exceptions,
             "The [variants](#the-keys-of-an-op) that the target cannot run of "
             "any op.",
             "none")
      .field("runtimes", ListOf{Choice<Runtime>{kRuntimeNames}},
             target.runtimes,
             "The [runtimes](../Targets.md#runtimes) that its files are "
             "written for and "
             "checked in: any of `onnxruntime`, `openvino` and `qnn` for ONNX, "
             "or `litert` or `litert-micro`.",
             "`onnxruntime`")
      .field("domains", ListOf<Text>(), target.domains,
             "The ONNX domains whose fused ops the target runs, such as "
             "`com.microsoft`.",
             "none")
      .field("integer_only", Flag(), target.isIntegerOnly,
             "Every node that the target can run is quantized, even at the "
             "start and the end of the model. The integer form takes and "
             "returns integers. A batch norm becomes a depthwise convolution, "
             "or a product and a sum.")
      .field("floats", Flag(), target.hasFloats,
             "Whether the target can compute in float at all. If false, an op "
             "that it lacks is [replaced by others](#other-spellings) where "
             "possible. A node that still stays in float gets a warning that "
             "says how to cut it off, and TOSA with floats is refused. With "
             "`strict`, so is an open extent. False needs `integer_only`.")
      .section("costs",
               "The [time that each kind of work takes](#costs). `false` drops "
               "the costs of the base.",
               "none")
      .section("tosa",
               "The [limits of the chip](#limits-of-a-chip) on each TOSA op.");
}

static void visitTypeKeys(KeyVisitor &visitor, Target &target) {
  visitor
      .field("activations/types", ListOf<TypeName>(), target.types.activations,
             "The allowed types of activations, such as `int8` or `uint16`.",
             "any")
      .field("weights/types", ListOf<TypeName>(), target.types.weights,
             "The allowed types of weights, such as `int8` or `uint4`.", "any")
      .field("activations/zero_point_bits", ListOf<BitWidth>(),
             target.zeroPointBits,
             "The bit widths at which activations may have a zero point.",
             "all")
      .field("activations/dynamic", Flag(), target.hasDynamicActivations,
             "Whether the target can [choose scales at run "
             "time](../Speed.md#dynamic-activations).")
      .field("activations/dynamic_lstm", Flag(), target.hasDynamicLstm,
             "Whether it can do so in an [LSTM](../Speed.md#recurrent-layers) "
             "too.")
      .field("weights/zero_point", Flag(), target.hasWeightZeroPoints,
             "Whether weights may have a zero point.")
      .field("weights/zero_point_in_kernels", Flag(),
             target.multipliesAffineWeights,
             "Whether its integer kernels accept such weights. If false, only "
             "weight-only layers keep their zero point.")
      .field("weights/unblocked_types", ListOf<TypeName>(),
             target.unblockedTypes,
             "A shorter list of types for weights without blocks.", "any")
      .field("blocks/types", ListOf<TypeName>(), target.blockTypes,
             "A shorter list of types for weights in blocks.", "any")
      .field("blocks/sizes", ListOf{Integer{2, 1 << 20}}, target.blockSizes,
             "The allowed sizes of a block.", "any")
      .field(
          "blocks/formats", ListOf{Choice<BlockType>{kBlockTypeNames}},
          target.formats,
          "The [formats of GGUF](../Gguf.md#the-formats) that it has. A target "
          "that lists any takes no other scheme, and its graph is not "
          "cleaned up.",
          "none")
      .section("blocks/times",
               "A map from each of those formats to the time that its weights "
               "take, in any one unit. The planner prefers the quick ones.",
               "all alike")
      .field("blocks/partial", Flag(), target.hasPartialBlocks,
             "Whether the last block may be shorter than the others.")
      .field("blocks/kernels", Flag(), target.hasBlockKernels,
             "Whether its kernels read packed blocks. Blocks with dynamic "
             "activations need them. Without them, the packed blocks that a "
             "model comes with are turned into floats first.")
      .field("channel_outputs", Flag(), target.hasChannelOutputs,
             "Whether an output may have a scale for each channel, as "
             "`output=Ch` asks.")
      .field("float_bias", Flag(), target.hasFloatBias,
             "Whether the bias stays in f32. It cannot be combined with "
             "`integer_only`.")
      .field("quantizes_constants", Flag(), target.quantizesConstants,
             "Whether the constant of an elementwise op, and the parameters of "
             "a norm, are quantized as activations are. If false, an "
             "integer-only target gives such a constant 16 bits, and those "
             "parameters stay in float.")
      .field("rounding", ListOf{Choice<Rounding>{kRoundingNames}},
             target.roundings,
             "The allowed [ways to round](../Integer.md#rounding), out of "
             "`single`, `double` and `shift`. The first is the default.",
             "all three")
      .field("tables", Flag(), target.hasTables,
             "Whether any elementwise function can run as a [lookup "
             "table](../Integer.md#lookup-tables).")
      .field("max_tables", OptionalOf{Integer{1, 1 << 20}}, target.maxTables,
             "The number of lookup tables that the target holds. It needs "
             "`tables`.",
             "no limit");
}

static void visitBehaviourKeys(KeyVisitor &visitor, Target &target) {
  visitor
      .field("fusions/clamp", Flag(), target.fusesClamp,
             "Whether a clamp such as ReLU is part of the op before it. If "
             "false, it is a node of its own.")
      .field("fusions/residual_add", Flag(), target.fusesResidualAdd,
             "Whether a convolution or matmul can add a quantized skip "
             "connection to its float result.")
      .field("fusions/batched_bias", Flag(), target.fusesBatchedBias,
             "Whether a matmul of more than two axes may have a bias or "
             "transposed weights. If false, and with `floats: false`, it gets "
             "[another spelling](#other-spellings).")
      .field("weights/expand_at_load", Flag(), target.expandsWeights,
             "Whether the runtime turns the small weights of a float layer "
             "into floats once, when it loads the model. An ONNX file has a "
             "Cast and a Mul for that. It needs `onnxruntime` or `litert` "
             "among the `runtimes`.")
      .field("uniform_kernels", Flag(), target.hasUniformKernels,
             "Whether its float and integer kernels all take their channels "
             "last, and signed bytes. Its [costs](#costs) then count no change "
             "of layout.")
      .field(
          "accepts_fair", Flag(), target.acceptsFair,
          "Whether the default [repairs](../Accuracy.md#repair) a fair result "
          "only "
          "as far as that is cheap, and a poor one until it is good.")
      .field("gathers_plain_integers", Flag(), target.gathersPlainIntegers,
             "Whether an embedding gathers integer rows and then scales them. "
             "If false, its whole table is dequantized first.")
      .field(
          "stretches_attention", Flag(), target.stretchesAttention,
          "Whether [long "
          "attention](../Numerics.md#transformers-and-control-flow) "
          "is rescaled so that it can run on integers. If false, its product "
          "of probabilities and values stays in float.")
      .field("saturates_pairs", Flag(), target.saturatesPairs,
             "Whether its kernels need the [saturation "
             "guard](../Targets.md#onnx-runtime).")
      .field("pairs_within_taps", Flag(), target.padsTaps,
             "Whether those kernels pair products only within one *tap*, which "
             "is one position of a filter's window. The guard then covers "
             "transposed convolutions too.");
}

static void visitOpKeys(KeyVisitor &visitor, Target::OpSupport &op) {
  static constexpr StringRef kFloatResults[] = {"never", "allowed", "always"};
  static constexpr StringRef kResultScales[] = {"free", "input", "fixed"};
  visitor
      .field("activations", ListOf<TypeName>(), op.types.activations,
             "A shorter list of types for the activations of this op.",
             "the target's types")
      .field("weights", ListOf<TypeName>(), op.types.weights,
             "A shorter list of types for its weights.", "the target's types")
      .field(
          "float_result", Choice<Target::FloatResult>{kFloatResults},
          op.floatResult,
          "When a convolution or matmul returns floats: `never`, `always`, or "
          "`allowed`, which means whenever no quantized node reads the result.",
          "`never`")
      .field("result_scale", Choice<Target::ResultScale>{kResultScales},
             op.resultScale,
             "Where the scale of its result comes from: `free` for its "
             "statistics, `input` for its first operand, or `fixed` for steps "
             "of a power of two over the range of a sigmoid or a tanh.",
             "`free`")
      .field("shared_scale", Flag(), op.needsSharedScale,
             "The op runs on integers only if its result keeps the scale of "
             "its input, as that of a nearest resize does.")
      .field("one_weight_zero_point", Flag(), op.needsOneWeightZeroPoint,
             "All channels of the weights share one zero point.")
      .field("scales_by_group", Flag(), op.hasScalesByGroup,
             "The weights of a depthwise transposed convolution may have their "
             "scales along axis 0, which gives each channel its own scale.")
      .field("except", ListOf<Text>(), op.exceptVariants,
             "The variants of the op that the target cannot run.");
}

static void visitTosaKeys(KeyVisitor &visitor, Target::TosaSupport &op) {
  OptionalOf limit{Integer{1, INT32_MAX}};
  visitor
      .field("bits", ListOf{Integer{1, 64}}, op.bits,
             "The bit widths that the op's first operand may have.", "any")
      .field("max_stride", limit, op.maxStride,
             "The longest stride of a convolution or a pool.", "no limit")
      .field("max_kernel_height", limit, op.maxKernelHeight,
             "The greatest height of its window.", "no limit")
      .field("max_kernel_area", limit, op.maxKernelArea,
             "The greatest area of its window.", "no limit")
      .field("max_kernel_depth", limit, op.maxKernelDepth,
             "The greatest depth of its window.", "no limit")
      .field("max_extent", limit, op.maxExtent,
             "The largest extent of the axis that the op works along. For "
             "`transpose`, it limits the product of all extents but the two "
             "shortest.",
             "no limit")
      .field("factors", ListOf{Integer{1, 256}}, op.factors,
             "The factors by which `resize` can enlarge an image.", "any")
      .field("prefers_images", Flag(), op.prefersImages,
             "For `conv2d`. If true, dense layers and 1x1 convolutions work on "
             "one image. Otherwise they work on a batch of single pixels.");
}

std::vector<TargetKey> quantopt::listTargetKeys(StringRef table) {
  KeyVisitor visitor;
  Target target;
  TargetFile file;
  if (table == "general")
    visitGeneralKeys(visitor, target, file);
  else if (table == "types")
    visitTypeKeys(visitor, target);
  else if (table == "behaviour")
    visitBehaviourKeys(visitor, target);
  else if (table == "op")
    visitOpKeys(visitor, target.ops[""]);
  else if (table == "chip")
    visitTosaKeys(visitor, target.tosaOps[""]);
  return visitor.keys;
}

/// An op belongs to the net dialect unless its name has a prefix.
static std::string qualify(StringRef op) {
  return op.contains('.') ? op.str() : ("net." + op).str();
}

/// `path` is the op, and perhaps a key of it after a slash.
static Error readOp(const Setting &setting, StringRef path, Target &target) {
  auto [name, key] = path.split('/');
  Target::OpSupport &op = target.ops[qualify(name)];
  if (!key.empty()) {
    KeyVisitor visitor(setting, key);
    visitOpKeys(visitor, op);
    return visitor.finish();
  }
  std::optional<bool> isSupported;
  QO_TRY(inContext("'" + name + "'",
                   read(OptionalOf<Flag>(), setting, isSupported)));
  if (isSupported == false)
    target.ops.erase(qualify(name));
  return Error::success();
}

/// `path` is the TOSA op, and perhaps a key of it after a slash.
static Error readTosaOp(const Setting &setting, StringRef path,
                        Target &target) {
  auto [name, key] = path.split('/');
  Target::TosaSupport &op = target.tosaOps[("tosa." + name).str()];
  if (key.empty()) {
    op = {};
    return inContext("'" + name + "'", read(Flag(), setting, op.exists));
  }
  KeyVisitor visitor(setting, key);
  visitTosaKeys(visitor, op);
  return visitor.finish();
}

/// `path` is a class of CPU, and a key of it after a slash.
static Error readCosts(const Setting &setting, StringRef path, Target &target) {
  static constexpr StringRef kClasses[] = {"vnni", "avx2", "arm"};
  auto [name, key] = path.split('/');
  QO_ASSIGN(size_t index,
            inContext("'" + setting.key + "'", parseChoice(name, kClasses)));
  Target::Costs &costs = target.costs[kClasses[index].str()];
  KeyVisitor visitor(setting, key);
  for (StringRef work : kWorkNames)
    visitor.field(work, Number{0, 1e9}, costs.prices[work.str()]);
  return visitor.field("measured", Flag(), costs.areMeasured).finish();
}

static Error readFormatTime(const Setting &setting, StringRef name,
                            Target &target) {
  QO_ASSIGN(size_t index, parseChoice(name, kBlockTypeNames));
  if (index == 0)
    return makeError("'auto' is no format");
  return read(Number{1e-9, 1e9}, setting,
              target.formatTimes[static_cast<BlockType>(index)]);
}

Error quantopt::readTargetSetting(const Setting &setting, Target &target,
                                  TargetFile &file) {
  if (StringRef name = setting.key; name.consume_front("blocks/times/"))
    return inContext("'" + setting.key + "'",
                     readFormatTime(setting, name, target));
  if (StringRef path = setting.key; path.consume_front("costs/"))
    return readCosts(setting, path, target);
  if (setting.key == "costs") {
    bool keeps = true;
    QO_TRY(inContext("'costs'", read(Flag(), setting, keeps)));
    if (!keeps)
      target.costs.clear();
    return Error::success();
  }
  if (StringRef path = setting.key; path.consume_front("ops/"))
    return readOp(setting, path, target);
  if (StringRef path = setting.key; path.consume_front("tosa/"))
    return readTosaOp(setting, path, target);
  if (setting.key == "ops") {
    for (StringRef name : getEntries(setting))
      target.ops[qualify(name)];
    return Error::success();
  }
  KeyVisitor visitor(setting, setting.key);
  visitGeneralKeys(visitor, target, file);
  visitTypeKeys(visitor, target);
  visitBehaviourKeys(visitor, target);
  QO_TRY(visitor.finish());
  if (file.version > kTargetVersion)
    return makeError("the target is in a newer format; upgrade quant-opt");
  if (target.roundings.empty())
    return makeError("'rounding' needs at least one mode");
  return Error::success();
}
