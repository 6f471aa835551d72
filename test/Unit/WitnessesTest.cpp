//===- WitnessesTest.cpp - The samples that statistics keep ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Witnesses.h"

#include "gtest/gtest.h"
#include <random>

using namespace quantopt;

TEST(Witnesses, MergeToTheSameBytesInAnyOrderAndSplit) {
  std::mt19937 random(1);
  std::vector<Witnesses> singles;
  // Sizes of up to 8 MB, so that the bytes run out before the count does.
  for (int index = 0; index < 12; ++index)
    singles.push_back(Witnesses::of({Tensor::vectorOf<float>(
        std::vector(random() % (2 << 20), static_cast<float>(index)))}));

  std::string expected;
  for (int round = 0; round < 4; ++round) {
    std::ranges::shuffle(singles, random);
    std::vector<Witnesses> shards(round + 1);
    for (const Witnesses &single : singles)
      shards[random() % shards.size()].merge(single);
    Witnesses all;
    for (Witnesses &shard : shards) {
      shard.storeSamples(round % 2 == 0);
      all.merge(cantFail(Witnesses::deserialize(shard.serialize())));
    }
    EXPECT_EQ(all.hasSamples(), round % 2 == 0);
    for (const Witnesses &single : singles)
      all.fillFrom(single);
    all.storeSamples(true);
    EXPECT_EQ(all.numSamples, 12U);
    EXPECT_EQ(all.inputRanges.front(), (Range{0, 11}));
    EXPECT_LT(all.getSamples().size(), Witnesses::kMaxCount);
    if (round == 0)
      expected = all.serialize();
    EXPECT_TRUE(all.serialize() == expected);
  }
}

TEST(Witnesses, RefuseTruncatedBytes) {
  Witnesses witnesses = Witnesses::of({Tensor::vectorOf<float>({1, 2})});
  witnesses.storeSamples(true);
  std::string bytes = witnesses.serialize();
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(
        errorToBool(Witnesses::deserialize(bytes.substr(0, size)).takeError()));
}
