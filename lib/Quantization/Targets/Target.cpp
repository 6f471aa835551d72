//===- Target.cpp - Reads target descriptions -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Target.h"

#include "Config/ConfigKeys.h"
#include "Config/ConfigValues.h"
#include "Targets/WorkKinds.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
using namespace quantopt::codec;

/// Each name with the text of its file in Targets/.
static constexpr std::pair<StringRef, StringRef> kBuiltIn[] = {
#include "BuiltInTargets.inc"
};

const Target::OpSupport *Target::find(StringRef opName) const {
  auto found = ops.find(opName);
  return found == ops.end() ? nullptr : &found->second;
}

const Target::TosaSupport &Target::getTosaOp(StringRef opName) const {
  static const TosaSupport whole;
  auto found = tosaOps.find(opName);
  return found == tosaOps.end() ? whole : found->second;
}

bool Target::hasTosaOp(StringRef opName, int64_t bits) const {
  const TosaSupport &op = getTosaOp(opName);
  return op.exists && (op.bits.empty() || llvm::is_contained(op.bits, bits));
}

bool Target::allows(ArrayRef<QuantType> allowed, QuantType type) {
  return allowed.empty() || llvm::any_of(allowed, [&](QuantType each) {
           return each.bits == type.bits && each.isSigned == type.isSigned;
         });
}

static Expected<Target> getBuiltIn(StringRef name) {
  for (auto [builtIn, text] : kBuiltIn) {
    if (!name.equals_insensitive(builtIn))
      continue;
    QO_ASSIGN(Target target, Target::parse(text, builtIn));
    target.source.clear();
    return target;
  }
  return makeError(
      "unknown target '{0}'{1} A file must end in .yaml or .json", name,
      suggestNearest(name, llvm::to_vector(llvm::make_first_range(kBuiltIn))));
}

namespace {
/// Reads a setting into the field that its key names.
class FieldReader {
public:
  FieldReader(const Setting &setting, StringRef key)
      : setting(setting), key(key) {}

  template <typename Codec, typename T>
  FieldReader &field(StringRef name, Codec codec, T &value) {
    names.push_back(name);
    if (name == key)
      outcome = inContext("'" + setting.key + "'", read(codec, setting, value));
    return *this;
  }

  Error finish() {
    if (outcome)
      return std::move(*outcome);
    return makeError("unknown key '{0}'{1}", setting.key,
                     suggestNearest(key, names));
  }

private:
  const Setting &setting;
  StringRef key;
  SmallVector<StringRef> names;
  std::optional<Error> outcome;
};
} // namespace

/// An op is of our dialect unless it names another.
static std::string qualify(StringRef op) {
  return op.contains('.') ? op.str() : ("net." + op).str();
}

/// `path` is the op, and perhaps a key of it after a slash.
static Error readOp(const Setting &setting, StringRef path, Target &target) {
  static constexpr StringRef kFloatResults[] = {"never", "allowed", "always"};
  auto [name, key] = path.split('/');
  Target::OpSupport &op = target.ops[qualify(name)];
  if (!key.empty())
    return FieldReader(setting, key)
        .field("activations", ListOf<TypeName>(), op.types.activations)
        .field("weights", ListOf<TypeName>(), op.types.weights)
        .field("except", ListOf<Text>(), op.exceptVariants)
        .field("float_result", Choice<Target::FloatResult>{kFloatResults},
               op.floatResult)
        .field("shared_scale", Flag(), op.needsSharedScale)
        .field("one_weight_zero_point", Flag(), op.needsOneWeightZeroPoint)
        .field("scales_by_group", Flag(), op.hasScalesByGroup)
        .finish();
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
  OptionalOf limit{Integer{1, INT32_MAX}};
  return FieldReader(setting, key)
      .field("bits", ListOf{Integer{1, 64}}, op.bits)
      .field("prefers_images", Flag(), op.prefersImages)
      .field("factors", ListOf{Integer{1, 256}}, op.factors)
      .field("max_stride", limit, op.maxStride)
      .field("max_kernel_height", limit, op.maxKernelHeight)
      .field("max_kernel_area", limit, op.maxKernelArea)
      .field("max_kernel_depth", limit, op.maxKernelDepth)
      .field("max_extent", limit, op.maxExtent)
      .finish();
}

/// `path` is a class of CPU, and a key of it after a slash.
static Error readCosts(const Setting &setting, StringRef path, Target &target) {
  static constexpr StringRef kClasses[] = {"vnni", "avx2"};
  auto [name, key] = path.split('/');
  QO_ASSIGN(size_t index,
            inContext("'" + setting.key + "'", parseChoice(name, kClasses)));
  Target::Costs &costs = target.costs[kClasses[index].str()];
  FieldReader reader(setting, key);
  for (StringRef work : kWorkNames)
    reader.field(work, Number{0, 1e9}, costs.prices[work.str()]);
  return reader.field("measured", Flag(), costs.areMeasured).finish();
}

/// `exceptions` are the variants that it lacks of every op.
static Error readSetting(const Setting &setting, Target &target,
                         std::vector<std::string> &exceptions) {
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
  int64_t version = 1;
  std::string base;
  QO_TRY(
      FieldReader(setting, setting.key)
          .field("version", Integer{1, INT32_MAX}, version)
          .field("base", Text(), base)
          .field("name", Text(), target.name)
          .field("activations/types", ListOf<TypeName>(),
                 target.types.activations)
          .field("activations/zero_point_bits", ListOf<BitWidth>(),
                 target.zeroPointBits)
          .field("activations/dynamic", Flag(), target.hasDynamicActivations)
          .field("weights/expand_at_load", Flag(), target.expandsWeights)
          .field("stretches_attention", Flag(), target.stretchesAttention)
          .field("weights/types", ListOf<TypeName>(), target.types.weights)
          .field("weights/zero_point", Flag(), target.hasWeightZeroPoints)
          .field("weights/zero_point_in_kernels", Flag(),
                 target.multipliesAffineWeights)
          .field("weights/unblocked_types", ListOf<TypeName>(),
                 target.unblockedTypes)
          .field("blocks/types", ListOf<TypeName>(), target.blockTypes)
          .field("blocks/sizes", ListOf{Integer{2, 1 << 20}}, target.blockSizes)
          .field("blocks/partial", Flag(), target.hasPartialBlocks)
          .field("channel_outputs", Flag(), target.hasChannelOutputs)
          .field("gathers_plain_integers", Flag(), target.gathersPlainIntegers)
          .field("except", ListOf<Text>(), exceptions)
          .field("domains", ListOf<Text>(), target.domains)
          .field("float_bias", Flag(), target.hasFloatBias)
          .field("saturates_pairs", Flag(), target.saturatesPairs)
          .field("pairs_within_taps", Flag(), target.padsTaps)
          .field("fences", Flag(), target.needsFences)
          .field("integer_only", Flag(), target.isIntegerOnly)
          .field("floats", Flag(), target.hasFloats)
          .field("single_nodes", Flag(), target.needsSingleNodes)
          .field("tables", Flag(), target.hasTables)
          .field("max_tables", OptionalOf{Integer{1, 1 << 20}},
                 target.maxTables)
          .field("rounding", ListOf{Choice<Rounding>{kRoundingNames}},
                 target.roundings)
          .field("fusions/clamp", Flag(), target.fusesClamp)
          .field("fusions/residual_add", Flag(), target.fusesResidualAdd)
          .finish());
  if (version > 3)
    return makeError("the target is in a newer format; upgrade quant-opt");
  if (target.roundings.empty())
    return makeError("'rounding' needs at least one mode");
  return Error::success();
}

Expected<Target> Target::parse(StringRef text, StringRef file) {
  QO_ASSIGN(std::vector<Setting> settings, parseSettings(text, file));
  Target target;
  for (const Setting &setting : settings) {
    if (setting.key != "base")
      continue;
    QO_ASSIGN(std::string base,
              inContext(setting.origin, getScalar(setting, false)));
    QO_ASSIGN(target, inContext(setting.origin, getBuiltIn(base)));
  }
  target.name = llvm::sys::path::stem(file);
  target.source = text;
  std::vector<std::string> exceptions;
  for (const Setting &setting : settings)
    QO_TRY(inContext(setting.origin, readSetting(setting, target, exceptions)));
  for (OpSupport &op : llvm::make_second_range(target.ops))
    llvm::append_range(op.exceptVariants, exceptions);
  if (target.maxTables && !target.hasTables)
    return makeError("{0}: 'max_tables' needs 'tables: true'", file);
  // Both need floats, which a target may have dropped from its base.
  if (target.isIntegerOnly)
    target.hasDynamicActivations = target.expandsWeights = false;
  if (!target.hasFloats && !target.isIntegerOnly)
    return makeError("{0}: 'floats: false' needs 'integer_only: true'", file);
  if (target.hasFloatBias && target.isIntegerOnly)
    return makeError("{0}: 'float_bias' contradicts 'integer_only'", file);
  return target;
}

Expected<Target> Target::load(StringRef target) {
  if (!isFile(target))
    return getBuiltIn(target);
  QO_ASSIGN(auto file, readFile(target));
  return parse(file->getBuffer(), target);
}
