//===- CgroupTest.cpp - Tests of a container's limits ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Cgroup.h"
#include "TestSupport.h"
#include "quantopt/Support/Files.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace quantopt;

namespace {

/// Returns the limits on memory and cores of a system with these files.
std::pair<int64_t, int64_t>
readLimits(const std::map<std::string, std::string> &files) {
  namespace fs = llvm::sys::fs;
  llvm::SmallString<64> root;
  EXPECT_FALSE(fs::createUniqueDirectory("quantopt", root));
  for (const auto &[name, text] : files) {
    std::string path = (root + "/" + name).str();
    EXPECT_FALSE(fs::create_directories(llvm::sys::path::parent_path(path)));
    check(writeText(path, text + "\n"));
  }
  CgroupLimits limits = CgroupLimits::read(root);
  EXPECT_FALSE(fs::remove_directories(root));
  return {limits.memoryBytes, limits.cores};
}

constexpr const char *kUnified =
    "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";

TEST(Cgroup, Version2InItsOwnNamespace) {
  EXPECT_EQ(readLimits({{"proc/self/cgroup", "0::/"},
                        {"proc/self/mountinfo", kUnified},
                        {"sys/fs/cgroup/memory.max", "4096"},
                        {"sys/fs/cgroup/cpu.max", "250000 100000"}}),
            std::pair(int64_t(4096), int64_t(3)));
}

TEST(Cgroup, TheTightestAncestorCounts) {
  EXPECT_EQ(readLimits({{"proc/self/cgroup", "0::/pod/job"},
                        {"proc/self/mountinfo", kUnified},
                        {"sys/fs/cgroup/pod/memory.max", "1000"},
                        {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                        {"sys/fs/cgroup/pod/job/memory.max", "2000"},
                        {"sys/fs/cgroup/pod/job/cpu.max", "50000 100000"},
                        {"sys/fs/cgroup/other/memory.max", "1"}}),
            std::pair(int64_t(1000), int64_t(1)));
}

TEST(Cgroup, Version1WithOnlyItsOwnPartMounted) {
  EXPECT_EQ(
      readLimits(
          {{"proc/self/cgroup", "5:memory:/docker/a/job\n4:cpuset:/\n"
                                "3:cpu,cpuacct:/docker/a\n0::/"},
           {"proc/self/mountinfo",
            "31 30 0:27 /docker/a /cg/memory ro - cgroup cgroup rw,memory\n"
            "32 30 0:28 /docker/a /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct"},
           {"cg/memory/memory.limit_in_bytes", "9223372036854771712"},
           {"cg/memory/job/memory.limit_in_bytes", "8192"},
           {"cg/cpu/cpu.cfs_quota_us", "200000"},
           {"cg/cpu/cpu.cfs_period_us", "100000"}}),
      std::pair(int64_t(8192), int64_t(2)));
}

TEST(Cgroup, NoLimit) {
  std::pair<int64_t, int64_t> none(INT64_MAX, INT64_MAX);
  EXPECT_EQ(readLimits({}), none);
  EXPECT_EQ(readLimits({{"proc/self/cgroup", "1:cpu:/\n0::/"},
                        {"proc/self/mountinfo",
                         std::string(kUnified) +
                             "\n32 30 0:28 / /cpu rw - cgroup cgroup rw,cpu"},
                        {"sys/fs/cgroup/memory.max", "max"},
                        {"cpu/cpu.cfs_quota_us", "-1"},
                        {"cpu/cpu.cfs_period_us", "100000"}}),
            none);
}

} // namespace
