//===- SolverTest.cpp - The planner's choice of a mix ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Solver.h"

#include <gtest/gtest.h>
#include <random>

using namespace quantopt;

/// Makes units with options on both sides, and links that join any of them.
static Estimates makeProblem(unsigned seed) {
  constexpr size_t kUnits = 7;
  std::mt19937 random(seed);
  auto draw = [&] { return static_cast<double>(random() % 1000) / 1000; };
  Estimates problem;
  for (size_t index = 0; index < kUnits; ++index)
    for (Unit &unit = problem.units.emplace_back();
         size_t option : llvm::seq<size_t>(1 + random() % 3))
      unit.options.push_back({.isNarrow = (option + index / 5) % 2 == 0,
                              .own = {draw() / 4, draw(), draw()}});
  for (size_t index = 0; index < 2 * kUnits; ++index) {
    Link &link =
        problem.links.emplace_back(Link{"", {}, draw() / 4, draw() / 2});
    for (size_t unit : llvm::seq(kUnits))
      if (random() % 3 == 0) {
        link.units.push_back(unit);
        problem.units[unit].links.push_back(index);
      }
  }
  return problem;
}

static std::vector<Mix> listAllMixes(const Estimates &problem) {
  std::vector<Mix> mixes{{}};
  for (const Unit &unit : problem.units)
    for (const Mix &start : std::exchange(mixes, {}))
      for (size_t option : llvm::seq(unit.options.size()))
        mixes.emplace_back(start).push_back(static_cast<uint8_t>(option));
  return mixes;
}

TEST(Solver, FindsTheCheapestOfAllMixes) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Estimates problem = makeProblem(seed);
    Totals price{0.1 * (seed % 20), 1, 0.5 * (seed % 3)};
    auto getCost = [&](const Mix &mix) {
      Totals totals = problem.predict(mix);
      return totals.noise * price.noise + totals.time * price.time +
             totals.bytes * price.bytes;
    };
    double least = HUGE_VAL;
    for (const Mix &mix : listAllMixes(problem))
      least = std::min(least, getCost(mix));
    EXPECT_NEAR(getCost(solve(problem, price)), least, 1e-9) << seed;
  }
}

TEST(Solver, MeetsAnyAimOrSizeThatSomeMixMeets) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Estimates problem = makeProblem(seed);
    std::vector<Mix> mixes = listAllMixes(problem);
    Totals some = problem.predict(mixes[seed * 7 % mixes.size()]);
    auto choose = [&](const Objective &objective) {
      return problem.predict(chooseMix(problem, objective));
    };
    EXPECT_GE(choose(Objective().withAim(some.getScore() - 1e-6)).getScore(),
              some.getScore() - 2e-6)
        << seed;
    EXPECT_LE(choose(Objective().withSize(some.bytes + 1e-6)).bytes,
              some.bytes + 2e-6)
        << seed;
  }
}
