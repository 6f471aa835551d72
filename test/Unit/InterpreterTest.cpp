//===- InterpreterTest.cpp - Tests of plans, sessions and hooks -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Interpreter.h"

#include "NetworkFixture.h"
#include "quantopt/Calibration/Calibrator.h"

using namespace quantopt;

namespace {

class Interpreting : public NetworkFixture {
protected:
  Interpreting() {
    parse(R"(!v = tensor<?x2xf32>
    func.func @main(%x: !v {net.name = "x"}) -> !v {
      %a = net.neg "a" %x : !v
      %b = net.abs "b" %a : !v
      %c = net.neg "c" %b : !v
      %d = net.mul "d" %c, %c : !v
      return %d : !v
    })");
    interpreter = unwrap(Interpreter::create(network));
  }

  std::unique_ptr<Interpreter> interpreter;
};

TEST_F(Interpreting, BuildsOnePlanForEachShapeAndReusesMemory) {
  TensorDesc large{ElementType::F32, {1024, 2}};
  auto plan = unwrap(interpreter->getProgram().getPlan(large));
  EXPECT_NE(unwrap(interpreter->getProgram().getPlan(
                TensorDesc{ElementType::F32, {1, 2}})),
            plan);
  EXPECT_EQ(unwrap(interpreter->getProgram().getPlan(large)), plan);
  EXPECT_EQ(plan->arenaSize, 2 * large.getByteSize());
}

TEST_F(Interpreting, ResultsOutliveTheNextRun) {
  Session session(*interpreter);
  std::vector<Tensor> first = unwrap(session.run(makeRow(2, -3)));
  unwrap(session.run(makeRow(5, 6)));
  unwrap(session.run(makeNormal({500, 2}, 0)));
  EXPECT_EQ(first[0].toVector<float>(), (std::vector<float>{4, 9}));
}

TEST_F(Interpreting, NamesAnInputThatDoesNotFit) {
  EXPECT_TRUE(failsWith(Session(*interpreter).run(makeNormal({1, 3}, 0)),
                        "input 'x' needs float32 of shape ?x2"));
}

TEST_F(Interpreting, HooksSeeTensorsUntilRemoved) {
  std::vector<float> seen;
  HookHandle handle = unwrap(interpreter->getHooks().add(
      "b", [&](const Tensor &tensor, const RunInfo &) {
        llvm::append_range(seen, tensor.toVector<float>());
      }));
  Session session(*interpreter);
  unwrap(session.run(makeRow(2, -3)));
  handle.remove();
  unwrap(session.run(makeRow(5, 6)));
  EXPECT_EQ(seen, (std::vector<float>{2, 3}));
  EXPECT_TRUE(failsWith(interpreter->getHooks().add("bb", nullptr),
                        "did you mean 'b'"));
}

TEST_F(Interpreting, RunsNoFurtherThanAsked) {
  std::string seen;
  for (StringRef name : {"a", "b", "c"})
    unwrap(interpreter->getHooks().add(
        name,
        [&seen, name](const Tensor &, const RunInfo &) { seen += name; }));
  check(interpreter->prepare(makeRow(2, -3), 2));
  check(Session(*interpreter).runUntil(makeRow(2, -3), "b"));
  EXPECT_EQ(seen, "ab");
}

TEST_F(Interpreting, CalibratesThroughAHookOnSeveralThreads) {
  FakeQuantizer quantizer("d", QuantScheme());
  auto calibrator =
      unwrap(CalibratorRegistry().create(quantizer, {.calibrator = "absmax"}));
  unwrap(calibrator->prepare(interpreter->getHooks()));
  std::vector<Sample> rows;
  rows.reserve(100);
  for (int i = 1; i <= 100; ++i)
    rows.push_back(makeRow(static_cast<float>(i), 0));
  std::vector<size_t> progress;
  check(runSamples(
      *interpreter, *makeMemorySamples(rows),
      {.threads = 3, .progress = [&](StringRef, size_t done, size_t) {
         progress.push_back(done);
       }}));
  check(calibrator->update());
  EXPECT_FLOAT_EQ(quantizer.getParams().scales[0], 10000.0F / 127);
  EXPECT_TRUE(llvm::equal(progress, llvm::seq<size_t>(101)));
}

} // namespace
