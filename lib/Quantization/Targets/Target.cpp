//===- Target.cpp - Reads target descriptions -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Target.h"

#include "Config/ConfigKeys.h"
#include "Config/ConfigValues.h"
#include "Targets/TargetKeys.h"
#include "Targets/TargetUpgrade.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
using namespace quantopt::codec;

/// Pairs the name of each built-in target with the text of its file.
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
  TargetFile header;
  for (const Setting &setting : settings)
    if (!isRetiredKey(setting.key))
      QO_TRY(inContext(setting.origin,
                       readTargetSetting(setting, target, header)));
  QO_TRY(upgradeTarget(settings, header.version, target));
  llvm::append_range(target.exceptVariants, header.exceptions);
  for (OpSupport &op : llvm::make_second_range(target.ops))
    llvm::append_range(op.exceptVariants, target.exceptVariants);
  if (target.maxTables && !target.hasTables)
    return makeError("{0}: 'max_tables' needs 'tables: true'", file);
  for (BlockType format : target.formats)
    if (!target.formatTimes.empty() && !target.formatTimes.contains(format))
      return makeError("{0}: 'blocks.times' lacks {1}; give it a time", file,
                       getName(format));
  // Both features need floats, and an integer-only target may have inherited
  // them from its base.
  if (target.isIntegerOnly)
    target.hasDynamicActivations = target.expandsWeights = false;
  if (target.expandsWeights &&
      !llvm::is_contained(target.runtimes, Runtime::OnnxRuntime) &&
      !llvm::is_contained(target.runtimes, Runtime::LiteRt))
    return makeError("{0}: 'weights.expand_at_load' needs 'onnxruntime' among "
                     "the 'runtimes'; add that, or set the key to false",
                     file);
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
