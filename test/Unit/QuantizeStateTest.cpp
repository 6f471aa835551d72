//===- QuantizeStateTest.cpp - Tests of the state that passes share -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetworkFixture.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Interpreter/EvaluatorRegistry.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Steps.h"

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

namespace {

class State : public NetworkFixture {
protected:
  State() : quiet(&context, [](Diagnostic &) {}) {
    parse(R"(func.func @main(%x: !t {net.name = "x"}) -> (!t, !t) {
      %w = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
      %a = net.matmul "a" %x, %w : (!t, tensor<2x2xf32>) -> !t
      %b = net.matmul "b" %x, %w : (!t, tensor<2x2xf32>) -> !t
      %c = net.exp "c" %b : !t
      return %a, %c : !t, !t
    })");
  }

  QuantizeState calibrated(const std::vector<Setting> &options) {
    QuantizeState state(*module);
    check(state.load());
    EXPECT_TRUE(succeeded(configure(state, options)));
    EXPECT_TRUE(succeeded(calibrate(
        state, makeMemorySamples({makeRow(1, -2), makeRow(0.5, 3)}))));
    return state;
  }

  ScopedDiagnosticHandler quiet;
};

static StringRef getFloatReason(Operation *node) {
  auto reason = node->getAttrOfType<StringAttr>(net::kFloatReasonAttr);
  return reason ? reason.getValue() : "";
}

TEST_F(State, HoldsStatisticsAndTheFloatNodeList) {
  QuantizeState state =
      calibrated({{"float_node_list", {"a"}}, {"goal.speed", {"false"}}});
  EXPECT_EQ(state.getStage(), Stage::Calibrated);
  EXPECT_EQ(state.getStatistics().getRange("x"), (Range{-2, 3}));
  EXPECT_EQ(state.getStatistics().getRange("b"), (Range{-6, 13}));
  EXPECT_EQ(getFloatReason(findNode("a")), "the configuration says so");
  ASSERT_TRUE(succeeded(quantizeUpTo(state, "place-nodes")));
  EXPECT_EQ(state.getPlacement(findNode("a")).kind, Placement::Kind::Float);
  EXPECT_EQ(state.getPlacement(findNode("b")).kind, Placement::Kind::Quantized);
}

TEST_F(State, StopsAfterThePlannerByAnyOfItsNames) {
  QuantizeState state = calibrated({{"goal.speed", {"true"}}});
  ASSERT_TRUE(succeeded(quantizeUpTo(state, "choose-regions")));
  EXPECT_TRUE(findNode("b")->hasAttr("net.precision"));
  EXPECT_FALSE(findNode("b")->hasAttr("net.placement"));
}

TEST_F(State, IsRebuiltFromTheModuleAlone) {
  QuantizeState original =
      calibrated({{"float_node_list", {"a"}}, {"weight_bits", {"4"}}});
  std::string stored = print();
  std::string statistics = original.getStatistics().find("b")->serialize();
  ASSERT_TRUE(succeeded(quantize(original)));
  std::string expected = print();

  parse(stored);
  QuantizeState rebuilt(*module);
  check(rebuilt.load());
  EXPECT_EQ(rebuilt.getStage(), Stage::Calibrated);
  EXPECT_EQ(rebuilt.getConfig().node.weights.bits, 4);
  EXPECT_TRUE(rebuilt.getNodeConfig(findNode("a")->getResult(0)).staysFloat);
  EXPECT_EQ(rebuilt.getStatistics().find("b")->serialize(), statistics);
  ASSERT_TRUE(succeeded(quantize(rebuilt)));
  EXPECT_EQ(print(), expected);
}

TEST_F(State, CreatesEachCastOnce) {
  QuantizeState state(*module);
  check(state.load());
  Value input = network.getArgument(0);
  auto getType = [&](float max) {
    return unwrap(net::getQuantizedType(
        &context, QuantScheme().computeQParams(Range{0, max}), {}));
  };
  OpBuilder builder = OpBuilder::atBlockBegin(&network.front());
  Value quantized = state.castTo(input, getType(1), builder);
  EXPECT_EQ(state.castTo(input, getType(1), builder), quantized);
  EXPECT_EQ(state.castTo(quantized, getType(1), builder), quantized);
  EXPECT_EQ(state.castTo(quantized, getType(2), builder)
                .getDefiningOp()
                ->getName()
                .getStringRef(),
            "net.requantize");
}

TEST_F(State, ChildOfANestedNetSharesTheData) {
  parse(R"(func.func @main(%x: !t) -> !t {
      %y = net.subgraph "MLA_1" (%x) : (!t) -> !t {
      ^bb0(%in: !t):
        %out = net.exp "e" %in : !t
        net.yield %out : !t
      }
      return %y : !t
    })");
  QuantizeState state = calibrated({});
  Block &nested = findNode("MLA_1")->getRegion(0).front();
  QuantizeState child = state.enterNetScope(nested);
  EXPECT_EQ(state.getScope(), "");
  EXPECT_EQ(child.getScope(), "MLA_1/");
  EXPECT_TRUE(child.getStatistics().getRange("MLA_1/e"));
  child.keepInFloat(&nested.front(), "the child says so");
  EXPECT_EQ(getFloatReason(&nested.front()), "the child says so");
}

TEST_F(State, CalibratesThroughAnExternalNode) {
  context.allowUnregisteredDialects();
  parse(R"(func.func @main(%x: !t) -> !t {
      %w = net.constant dense<[[1.0, 0.0], [0.0, 1.0]]> : tensor<2x2xf32>
      %a = net.matmul "a" %x, %w : (!t, tensor<2x2xf32>) -> !t
      %t = "mine.triple"(%a) : (!t) -> !t
      %b = net.matmul "b" %t, %w : (!t, tensor<2x2xf32>) -> !t
      return %b : !t
    })");
  EvaluatorRegistry::get(context).add(
      "mine.triple", [](Operation *, ArrayRef<Tensor> operands) {
        Tensor result = operands[0].clone();
        for (float &value : result.getValues<float>())
          value *= 3;
        return Results{result};
      });
  QuantizeState state = calibrated({{"output", {"Layer"}},
                                    {"cross_layer", {"false"}},
                                    {"measure_error", {"true"}}});
  EXPECT_EQ(state.getStatistics().getRange("triple"), (Range{-6, 9}));
  Operation *external = findNode("triple");
  EXPECT_EQ(getFloatReason(external), "the op is from another dialect");
  ASSERT_TRUE(succeeded(quantize(state)));
  EXPECT_EQ(external->getOperand(0).getDefiningOp()->getName().getStringRef(),
            "net.dequantize");
  EXPECT_EQ(external->getNextNode()->getName().getStringRef(), "net.quantize");
}

class FixedRange final : public Calibrator {
public:
  using Calibrator::Calibrator;
  Range computeRange(const TensorStatistics &) const override {
    return {0, 510};
  }
};

TEST_F(State, QuantizesThroughARegisteredCalibrator) {
  check(Host::get(context).calibrators.add<FixedRange>("fixed"));
  QuantizeState state = calibrated({{"calibrator", {"fixed"}}});
  ASSERT_TRUE(succeeded(quantize(state)));
  EXPECT_EQ(
      net::getQuantParams(findNode("a")->getOperand(0).getType()).scales[0], 2);
}

} // namespace
