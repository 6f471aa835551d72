//===- Limits.cpp - Bounds on what input may ask for ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Limits.h"

#include "quantopt/Support/Cgroup.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Tensor.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

using namespace quantopt;

static constexpr int64_t kMegabyte = 1 << 20;

namespace {
struct LimitInfo {
  StringRef name;
  const char *complaint;
  int64_t unit;
  /// The default, in units. Zero means all memory of the machine or container.
  int64_t initial;
  int64_t max = int64_t(1) << 40;
};
} // namespace

/// The rows are in the order of `Limit`.
static constexpr LimitInfo kLimits[] = {
    {"tensor_mb", "a tensor needs {0} MB", kMegabyte, 16384},
    {"rank", "a tensor has rank {0}", 1, 32, 1024},
    {"nesting_depth", "graphs or calls nest {0} deep", 1, 32, kMaxNestingDepth},
    {"nodes", "the calls expand to {0} nodes", 1, 500'000},
    {"loop_trips", "a loop makes {0} trips", 1, 1'000'000, INT64_MAX},
    {"decompressed_mb", "it decompresses to {0} MB", kMegabyte, 1024},
    {"memory_mb", "running needs {0} MB", kMegabyte, 0},
};

Limits::Limits() {
  int64_t memory = CgroupLimits::get().memoryBytes;
  // LLVM has no call that tells the size of the memory.
#ifdef _SC_PHYS_PAGES
  memory =
      std::min<int64_t>(memory, sysconf(_SC_PHYS_PAGES) *
                                    llvm::sys::Process::getPageSizeEstimate());
#endif
  for (auto [value, info] : llvm::zip_equal(values, kLimits))
    value = info.initial != 0 ? info.initial * info.unit : memory;
}

Expected<Limits> Limits::parse(StringRef text) {
  auto names = llvm::map_to_vector(kLimits, std::mem_fn(&LimitInfo::name));
  SmallVector<StringRef> entries;
  llvm::SplitString(text, entries, ", ");
  Limits limits;
  for (StringRef entry : entries) {
    auto [name, digits] = entry.split('=');
    size_t index = llvm::find(names, name) - names.begin();
    if (index == names.size())
      return makeError("unknown limit '{0}'; the limits are {1}", name,
                       formatNames(names));
    int64_t value = 0;
    if (digits.getAsInteger(10, value) || value < 1 ||
        value > kLimits[index].max)
      return makeError(
          "limit '{0}' must be an integer from 1 to {1}, not '{2}'", name,
          kLimits[index].max, digits);
    limits.values[index] = value * kLimits[index].unit;
  }
  return limits;
}

Error quantopt::checkLimit(Limit limit, int64_t amount) {
  int64_t allowed = getCurrentJob().limits.get(limit);
  if (amount <= allowed)
    return Error::success();
  const LimitInfo &info = kLimits[static_cast<size_t>(limit)];
  return makeError(
      "{0}, which is past the limit of {1}; if that is meant, set "
      "--limits={2}=N",
      llvm::formatv(info.complaint, llvm::divideCeilSigned(amount, info.unit)),
      allowed / info.unit, info.name);
}

Error quantopt::checkLimits(const TensorDesc &desc) {
  QO_TRY(checkLimit(Limit::Rank, std::ssize(desc.shape)));
  QO_TRY(checkShape(desc.shape));
  auto bytes = static_cast<int64_t>(getByteWidth(desc.elementType));
  for (int64_t extent : desc.shape)
    bytes *= std::max<int64_t>(extent, 1);
  if (Error error = checkLimit(Limit::TensorSize, bytes))
    return inContext("shape " + formatShape(desc.shape), std::move(error));
  return Error::success();
}

/// Returns what follows the closing quote, given a `text` inside a string.
static StringRef skipString(StringRef text) {
  while (true) {
    auto [inside, rest] = text.split('"');
    if ((inside.size() - inside.rtrim('\\').size()) % 2 == 0)
      return rest;
    text = rest;
  }
}

Error quantopt::checkBracketDepth(StringRef text, StringRef comment) {
  constexpr int64_t kBracketsPerLevel = 8;
  int64_t depth = 0;
  int64_t deepest = 0;
  while (!text.empty()) {
    if (text.starts_with(comment)) {
      text = text.split('\n').second;
    } else if (text.consume_front("\"")) {
      text = skipString(text);
    } else if (!text.consume_front("->")) {
      if (llvm::is_contained({'(', '[', '{', '<'}, text.front()))
        deepest = std::max(deepest, ++depth);
      else if (llvm::is_contained({')', ']', '}', '>'}, text.front()))
        depth = std::max<int64_t>(depth - 1, 0);
      text = text.drop_front();
    }
  }
  return checkLimit(Limit::NestingDepth, deepest / kBracketsPerLevel);
}
