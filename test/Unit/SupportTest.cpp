//===- SupportTest.cpp - Tests of files, threads and names ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/Progress.h"
#include "quantopt/Support/Recycler.h"
#include "quantopt/Support/Samples.h"
#include "llvm/Support/FileSystem.h"

#include <latch>

using namespace quantopt;

namespace {

TEST(Files, AFailedWriteLeavesTheOldFileAndNoOther) {
  llvm::SmallString<64> folder;
  ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("quantopt", folder));
  std::string path = (folder + "/file").str();
  check(writeFile(path, [](llvm::raw_ostream &os) {
    os << "old";
    return Error::success();
  }));
  EXPECT_TRUE(failsWith(writeFile(path,
                                  [](llvm::raw_ostream &os) {
                                    os << "new";
                                    return makeError("gave up");
                                  }),
                        "gave up"));
  EXPECT_EQ(unwrap(readFile(path))->getBuffer(), "old");
  EXPECT_EQ(unwrap(listFolder(folder)), std::vector{path});
  EXPECT_FALSE(llvm::sys::fs::remove_directories(folder));
}

TEST(Recycler, ReusesOnlyTheMemoryOfFreedTensors) {
  TensorDesc large{ElementType::U8, {64 << 20}};
  Tensor survivor;
  {
    Recycler recycler;
    Tensor first(large);
    *first.getData() = 'a';
    survivor = Tensor(large);
    *survivor.getData() = 'b';
    first = Tensor();
    // Fresh pages would hold zeros, even at the same address.
    EXPECT_EQ(*Tensor(large).getData(), 'a');
  }
  EXPECT_EQ(*survivor.getData(), 'b');
}

TEST(Samples, ChannelsLastKeepsItsValuesWhenItGainsABatch) {
  Tensor image = makeNormal({3, 4, 5}, 0);
  Sample bound =
      unwrap(bindSample({{"x", image.convertTo(Layout::ChannelsLast)}},
                        {{"x", ElementType::F32, {1, 3, 4, 5}}}));
  EXPECT_EQ(bound[0].getValues<float>(), image.getValues<float>());
}

TEST(Parallel, ReportsTheFirstFailureForAnyThreadCount) {
  for (unsigned workers : {1, 2, 7})
    EXPECT_TRUE(failsWith(runInParallel(100, workers,
                                        [](size_t index) {
                                          return [index](unsigned) {
                                            return index >= 40
                                                       ? makeError("item {0}",
                                                                   index)
                                                       : Error::success();
                                          };
                                        }),
                          "item 40"));
}

TEST(Parallel, NestedRangesCoverEachIndexOnce) {
  std::vector<std::atomic<int>> visits(4000);
  forEachInParallel(4, 2, [&](int64_t outer, unsigned) {
    ThreadShare share(3);
    std::atomic<int> numRanges = 0;
    shareRange(1000, 1 << 20, [&](int64_t first, int64_t end) {
      ++numRanges;
      for (; first < end; ++first)
        ++visits[outer * 1000 + first];
    });
    EXPECT_EQ(numRanges, 3);
  });
  EXPECT_EQ(llvm::count(visits, 1), 4000);
}

TEST(Parallel, RangesReportTheFirstFailure) {
  ThreadShare share(4);
  Error error = tryShareRange(8, 1 << 20, [](int64_t first, int64_t) {
    return first == 0 ? Error::success() : makeError("from {0}", first);
  });
  EXPECT_EQ(toString(std::move(error)), "from 2");
}

TEST(Parallel, AJobKeepsItsThreads) {
  Job job;
  JobScope scope(job);
  static thread_local int numCalls = 0;
  for (int call = 1; call <= 5; ++call) {
    // Each worker must come before either can go on.
    std::latch both(2);
    forEachInParallel(2, 2, [&](size_t, unsigned worker) {
      both.arrive_and_wait();
      if (worker == 1) {
        EXPECT_EQ(++numCalls, call);
      }
    });
  }
}

TEST(Progress, DrawsABarAndErasesIt) {
  std::string text;
  llvm::raw_string_ostream os(text);
  ProgressCallback bar = makeProgressBar(os);
  bar("Working", 1, 3);
  bar("Working", 3, 3);
  EXPECT_EQ(text, "\rWorking [##########....................] 1/3\r\033[K");
}

TEST(Names, AvoidThoseThatLookGenerated) {
  NameUniquer names;
  names.reserve("a_1");
  EXPECT_EQ(names.claim("a"), "a");
  EXPECT_EQ(names.claim("a"), "a_2");
}

TEST(Tensor, ConvertsBetweenLayoutsAndTypes) {
  Tensor tensor = floats({1, 2, 3, 4, 300, -6.9F}).reshape({1, 2, 3});
  Tensor converted =
      tensor.convertTo(Layout::ChannelsLast).convertTo(ElementType::I8);
  EXPECT_EQ(converted.getValues<int8_t>().vec(),
            (std::vector<int8_t>{1, 4, 2, 127, 3, -6}));
}

TEST(Tensor, ThreadsShareAChangeOfLayout) {
  ThreadShare share(3);
  for (auto [channels, pixels] :
       {std::pair(3, 40001), {40001, 3}, {331, 331}}) {
    Tensor planes({ElementType::I32, {1, channels, pixels}});
    std::iota(planes.getValues<int32_t>().begin(),
              planes.getValues<int32_t>().end(), 0);
    std::vector<int32_t> expected;
    for (int pixel = 0; pixel < pixels; ++pixel)
      for (int channel = 0; channel < channels; ++channel)
        expected.push_back(channel * pixels + pixel);
    Tensor mixed = planes.convertTo(Layout::ChannelsLast);
    EXPECT_TRUE(llvm::equal(mixed.getValues<int32_t>(), expected));
    EXPECT_TRUE(mixed.convertTo(Layout::RowMajor).getBytes() ==
                planes.getBytes());
  }
}

} // namespace
