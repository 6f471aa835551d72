//===- Cgroup.cpp - What a container allows -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Cgroup.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace quantopt;
using llvm::SmallVector;
using llvm::StringRef;

/// Returns "" if there is no such file. The kernel's files report a size of 0,
/// so they are read as streams.
static std::string readKernelFile(const llvm::Twine &path) {
  auto buffer = llvm::MemoryBuffer::getFileAsStream(path);
  return buffer ? (*buffer)->getBuffer().trim().str() : "";
}

/// Returns 0 for "max" and -1, which mean that there is no limit.
static int64_t parseAmount(StringRef text) {
  int64_t amount = 0;
  return text.getAsInteger(10, amount) ? 0 : std::max<int64_t>(amount, 0);
}

/// Lowers `limits` to those of the group in `folder`. Any of its files may be
/// missing, depending on its version and its controllers.
static void tighten(CgroupLimits &limits, const std::string &folder) {
  auto read = [&](StringRef name) {
    return readKernelFile(folder + "/" + name);
  };
  for (StringRef name : {"memory.max", "memory.limit_in_bytes"})
    if (int64_t bytes = parseAmount(read(name)))
      limits.memoryBytes = std::min(limits.memoryBytes, bytes);
  for (const std::string &share :
       {read("cpu.max"),
        read("cpu.cfs_quota_us") + " " + read("cpu.cfs_period_us")}) {
    int64_t quota = parseAmount(StringRef(share).split(' ').first);
    int64_t period = parseAmount(StringRef(share).split(' ').second);
    if (quota != 0 && period != 0)
      limits.cores =
          std::min(limits.cores, llvm::divideCeilSigned(quota, period));
  }
}

/// Returns the group of the process in the hierarchy that is mounted with this
/// type and these options. Each line of `groups` is "ID:CONTROLLERS:PATH".
static std::optional<StringRef> findGroup(StringRef groups, StringRef type,
                                          StringRef options) {
  for (StringRef line : llvm::split(groups, '\n')) {
    auto [controllers, group] = line.split(':').second.split(':');
    if (type == "cgroup2"
            ? controllers.empty()
            : type == "cgroup" &&
                  llvm::is_contained(llvm::split(options, ','),
                                     controllers.split(',').first))
      return group;
  }
  return std::nullopt;
}

CgroupLimits CgroupLimits::read(StringRef root) {
  CgroupLimits limits;
  std::string groups = readKernelFile(root + "/proc/self/cgroup");
  std::string mounts = readKernelFile(root + "/proc/self/mountinfo");
  // Each line is "ID PARENT DEVICE TOP FOLDER ... - TYPE SOURCE OPTIONS".
  for (StringRef line : llvm::split(mounts, '\n')) {
    SmallVector<StringRef> place(llvm::split(line.split(" - ").first, ' '));
    SmallVector<StringRef> kind(llvm::split(line.split(" - ").second, ' '));
    if (place.size() < 5 || kind.size() < 3)
      continue;
    std::optional<StringRef> group = findGroup(groups, kind[0], kind[2]);
    if (!group)
      continue;
    // A container may see only its own part of the hierarchy.
    StringRef below = *group;
    if (!below.consume_front(place[3].rtrim('/')) || !below.starts_with("/") ||
        below.starts_with("/.."))
      below = "";
    for (;; below = below.rsplit('/').first) {
      tighten(limits, (root + place[4] + below).str());
      if (below.empty())
        break;
    }
  }
  return limits;
}

const CgroupLimits &CgroupLimits::get() {
  static const CgroupLimits limits = read("");
  return limits;
}
