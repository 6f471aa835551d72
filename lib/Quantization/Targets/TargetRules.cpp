//===- TargetRules.cpp - Fits a configuration to a target -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Targets/TargetRules.h"
#include "mlir/IR/Operation.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using Mode = QuantScheme::Mode;

static std::string listTypes(ArrayRef<QuantType> types) {
  return llvm::join(
      llvm::map_range(types, [](QuantType type) { return type.str(); }), ", ");
}

static bool hasZeroPoint(const Target &target, const NodeConfig &node) {
  return llvm::is_contained(target.zeroPointBits, node.activations.bits);
}

std::optional<TargetConflict> quantopt::findConflict(const Target &target,
                                                     const Target::Types &types,
                                                     const NodeConfig &node,
                                                     bool hasWeights) {
  QuantScheme weights = node.getWeightScheme();
  QuantScheme activations = node.getActivationScheme();
  auto conflict = [&](StringRef key, const Twine &lack) {
    return TargetConflict{
        key, ("target '" + target.name + "' has no " + lack).str()};
  };
  auto lackType = [&](StringRef key, QuantType type,
                      ArrayRef<QuantType> allowed) {
    return conflict(key, type.str() + " " + key.split('.').first + ", only " +
                             listTypes(allowed));
  };
  if (BlockType format = node.weights.format;
      format != BlockType::None && !llvm::is_contained(target.formats, format))
    return conflict("weights.format", "weights in " + getName(format));
  if (target.hasOnlyFormats() && !node.hasDynamicBlocks())
    return conflict(node.weightOnly  ? "weight_only"
                    : node.isDynamic ? "weights.level"
                                     : "activations.dynamic",
                    "scheme but blocks with dynamic activations");
  if (hasWeights && !Target::allows(types.weights, weights.qType))
    return lackType("weights.bits", weights.qType, types.weights);
  bool isBlocked = weights.level == QuantScheme::Level::Block;
  if (ArrayRef<QuantType> allowed =
          isBlocked ? target.blockTypes : target.unblockedTypes;
      hasWeights && !Target::allows(allowed, weights.qType))
    return conflict("weights.bits", weights.qType.str() + " weights " +
                                        (isBlocked ? "in" : "without") +
                                        " blocks, only " + listTypes(allowed));
  if (hasWeights && isBlocked && !target.blockSizes.empty() &&
      !llvm::is_contained(target.blockSizes, node.weights.blockSize))
    return conflict("weights.block_size",
                    llvm::formatv("blocks of {0}, only of {1:$[ or ]}",
                                  node.weights.blockSize,
                                  llvm::iterator_range(target.blockSizes)));
  if (node.output == NodeConfig::Output::Ch && !target.hasChannelOutputs)
    return conflict("output", "activations with a scale for each channel");
  if (hasWeights && !weights.isSymmetric() && !target.hasWeightZeroPoints)
    return conflict("weights.mode", "zero points for weights");
  if (node.weightOnly && target.isIntegerOnly)
    return conflict("weight_only", "float activations");
  if (node.isDynamic && !target.hasDynamicActivations)
    return conflict("activations.dynamic", "dynamic activations");
  if (node.hasDynamicBlocks() && !target.hasBlockKernels)
    return conflict("weights.level",
                    "kernel for blocks with dynamic activations");
  if (node.keepsFloatTensors())
    return std::nullopt;
  if (!activations.isSymmetric() && !hasZeroPoint(target, node))
    return conflict("activations.mode", "zero points for " +
                                            Twine(node.activations.bits) +
                                            "-bit activations");
  if (!Target::allows(types.activations, activations.qType))
    return lackType("activations.bits", activations.qType, types.activations);
  return std::nullopt;
}

void quantopt::dropZeroPointIfLacking(const Target &target, NodeConfig &node) {
  if (!hasZeroPoint(target, node))
    node.activations.mode = Mode::Symmetric;
}

/// Checks that each of `ops` that belongs to `dialect` exists, if that dialect
/// is loaded.
template <typename Ops>
static Error checkOpNames(const Target &target, const Ops &ops,
                          StringRef dialect, StringRef noun,
                          MLIRContext &context) {
  auto known = llvm::map_to_vector(
      context.getRegisteredOperationsByDialect(dialect),
      [](RegisteredOperationName op) { return op.stripDialect(); });
  for (StringRef name : llvm::make_first_range(ops))
    if (auto [prefix, bare] = name.split('.');
        prefix == dialect && !known.empty() && !llvm::is_contained(known, bare))
      return makeError("target '{0}' lists '{1}', which is no {2}{3}",
                       target.name, bare, noun, suggestNearest(bare, known));
  return Error::success();
}

Error quantopt::fitToTarget(QuantConfig &config, const Target &target,
                            MLIRContext &context) {
  QO_TRY(checkOpNames(target, target.tosaOps, "tosa", "TOSA op", context));
  QO_TRY(checkOpNames(target, target.ops, "net", "op", context));
  NodeConfig &node = config.node;
  node.activations.prefersSigned =
      !target.types.activations.empty() &&
      llvm::all_of(target.types.activations,
                   [](QuantType type) { return type.isSigned; });
  if (target.hasOnlyFormats() && !node.weightOnly) {
    node.isDynamic |= !config.isExplicit("activations.dynamic");
    if (!config.isExplicit("weights.level"))
      node.weights.level = QuantScheme::Level::Block;
  }
  if (BlockType format = node.weights.format; format != BlockType::None)
    node.weights.bits = BlockFormat::get(format).bits < 8 ? 4 : 8;
  if (!config.isExplicit("activations.mode"))
    dropZeroPointIfLacking(target, node);
  if (std::optional<TargetConflict> conflict =
          findConflict(target, target.types, node, /*hasWeights=*/true))
    return makeError("{0}: {1}; change '{2}', or the target",
                     config.locate(conflict->key), conflict->message,
                     conflict->key);

  if (config.goal.speed == true &&
      (target.isIntegerOnly || !target.costs.contains(config.cpu)))
    return makeError("{0}: 'goal.speed' needs a target with floats, and with "
                     "'costs' for a CPU of class '{1}', such as 'onnxruntime'",
                     config.locate("goal.speed"), config.cpu);

  Rounding rounding = config.rounding.value_or(target.roundings.front());
  if (!llvm::is_contained(target.roundings, rounding))
    return makeError("{0}: target '{1}' has no 'rounding' of '{2}'",
                     config.locate("rounding"), target.name,
                     kRoundingNames[static_cast<size_t>(rounding)]);
  node.hasPowerOfTwoScales = rounding == Rounding::Shift;

  const ClusteringOptions &tables = config.tables;
  for (auto [key, isSet] :
       {std::pair("max_tables", tables.maxTables.has_value()),
        {"table_tolerance", tables.tolerance.has_value()},
        {"clustering_methods", !tables.methods.empty()}})
    if (isSet && !target.hasTables)
      return makeError(
          "{0}: '{1}' needs a target with lookup tables, such as 'tosa'",
          config.locate(key), key);
  if (!tables.methods.empty() && !tables.maxTables && !tables.tolerance &&
      !target.maxTables)
    return makeError(
        "{0}: 'clustering_methods' needs 'max_tables' or 'table_tolerance'",
        config.locate("clustering_methods"));
  if (target.maxTables && tables.maxTables > target.maxTables)
    return makeError("{0}: target '{1}' holds at most {2} tables",
                     config.locate("max_tables"), target.name,
                     *target.maxTables);
  return Error::success();
}

bool quantopt::decodesAtLoad(const Target &target, const QuantParams &weights) {
  // Blocks have a kernel of their own, and a Cast takes no packed integers.
  return target.expandsWeights && weights.type.bits >= 8 &&
         !weights.granularity.blockSize;
}

Expected<Target> quantopt::findRecordedTarget(Operation *module,
                                              StringRef fallback) {
  auto config = module->getAttrOfType<DictionaryAttr>(net::kConfigAttr);
  auto recorded = config ? config.getAs<StringAttr>("target") : nullptr;
  std::string name = recorded ? recorded.str() : fallback.str();
  // The file may be gone, or changed, by the time that a later pass runs.
  if (auto text = module->getAttrOfType<StringAttr>(net::kTargetAttr))
    return Target::parse(text, Target::isFile(name) ? name : name + ".yaml");
  return inContext(recorded ? kRecordedOrigin : "configuration",
                   Target::load(name));
}
