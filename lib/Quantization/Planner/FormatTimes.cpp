//===- FormatTimes.cpp - The time that GGUF's formats may take ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A file of llama.cpp starts as a plain one, whose layers all have one format.
// It spends its remaining bytes on a wider format for some of them.

#include "Planner/FormatTimes.h"

#include "Analysis/Matrices.h"
#include "Planner/Objective.h"

using namespace quantopt;

namespace {
/// Rows that the first format does not fit get the second.
struct Choice {
  BlockType usual, otherwise;
};
} // namespace

static constexpr Choice kTokenChoice{BlockType::Q6K, BlockType::Q80};
static constexpr Choice kPlainChoices[] = {
    {BlockType::Q2K, BlockType::IQ4NL},   {BlockType::Q3K, BlockType::IQ4NL},
    {BlockType::IQ4XS, BlockType::IQ4NL}, {BlockType::Q4K, BlockType::Q50},
    {BlockType::Q5K, BlockType::Q51},     kTokenChoice,
    {BlockType::Q80, BlockType::Q80}};

static Totals sumPlainFile(Choice forLayers, ArrayRef<FormatLoad> loads,
                           const Target &target) {
  Totals totals;
  for (const FormatLoad &load : loads) {
    Choice choice = load.facesTokens && forLayers.usual < kTokenChoice.usual
                        ? kTokenChoice
                        : forLayers;
    SchemeSpec scheme;
    scheme.format = load.depth % BlockFormat::get(choice.usual).size == 0
                        ? choice.usual
                        : choice.otherwise;
    // A target may lack that format.
    BlockType type = chooseBlocks(scheme, load.depth, target).layout;
    const BlockFormat &format = BlockFormat::get(type);
    totals.time += load.multiplyAdds * target.formatTimes.at(type);
    totals.bytes += load.weights * static_cast<double>(format.bytes) /
                    static_cast<double>(format.size);
  }
  return totals;
}

double quantopt::findAllowedTime(ArrayRef<FormatLoad> loads, double bytes,
                                 const Target &target) {
  auto files = llvm::map_to_vector(kPlainChoices, [&](Choice choice) {
    return sumPlainFile(choice, loads, target);
  });
  const Totals *start = files.begin();
  for (const Totals &file : files)
    start = file.bytes <= bytes ? &file : start;
  bytes = std::max(bytes, start->bytes);

  std::optional<double> least;
  for (const Totals &wider : files)
    if (wider.bytes > bytes)
      least = std::min(
          least.value_or(HUGE_VAL),
          std::lerp(start->time, wider.time,
                    (bytes - start->bytes) / (wider.bytes - start->bytes)));
  return Objective::kFormatSlack * least.value_or(start->time);
}
