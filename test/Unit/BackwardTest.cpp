//===- BackwardTest.cpp - Gradients against finite differences ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Backward.h"
#include "NetworkFixture.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace quantopt;

static double dot(const Tensor &lhs, const Tensor &rhs) {
  double sum = 0;
  for (auto [left, right] :
       llvm::zip_equal(lhs.toVector<double>(), rhs.toVector<double>()))
    sum += left * right;
  return sum;
}

namespace {

/// The body of a network of the inputs %x and %y, which returns %r. In it,
/// `<2x3>` is short for a tensor of f32, and `normal<2x3>` for such a constant.
struct Case {
  std::string name, x, y, result, body;
};

class Backward : public NetworkFixture,
                 public testing::WithParamInterface<Case> {
protected:
  static constexpr size_t kDirections = 2;

  void load(const Case &test) {
    std::string text = "func.func @main(%x: <" + test.x + ">, %y: <" + test.y +
                       ">) -> <" + test.result + "> {\n" + test.body +
                       "\nreturn %r : <" + test.result + ">\n}";
    llvm::Regex constant("normal<([0-9x]+)>");
    for (SmallVector<StringRef> found; constant.match(text, &found);) {
      std::string bytes = llvm::toHex(llvm::toStringRef(
          makeNormal(*parseShape(found[1]), text.size(), 0.5).getBytes()));
      text =
          constant.sub("net.constant dense<\"0x" + bytes + "\"> : <\\1>", text);
    }
    for (llvm::Regex type("([ (])<([0-9x]+)>"); type.match(text);)
      text = type.sub("\\1tensor<\\2xf32>", text);
    parse(text);
    for (Value argument : network.getArguments())
      inputs.push_back(makeNormal(net::getTensorType(argument).getShape(),
                                  inputs.size() + 1));
    for (unsigned seed : llvm::seq(kDirections))
      directions.push_back(makeNormal(*parseShape(test.result), 10 + seed));
  }

  Gradients differentiate(size_t budget) {
    NodeCache cache;
    auto visit = [](const NodeRun &) { return Error::success(); };
    return unwrap(BackwardPass(cache, budget, visit)
                      .run(network.front(), inputs, [&](ArrayRef<Tensor>) {
                        return Gradients{directions};
                      }));
  }

  /// Returns the gradient by one input, from two runs for each element.
  Gradient measure(size_t input) {
    constexpr float kStep = 1e-3;
    std::unique_ptr<Interpreter> interpreter =
        unwrap(Interpreter::create(network));
    Session session(*interpreter);
    Gradient slopes;
    for ([[maybe_unused]] size_t each : llvm::seq(kDirections))
      slopes.push_back(inputs[input].clone());
    for (auto [at, value] : llvm::enumerate(inputs[input].getValues<float>())) {
      float exact = value;
      value = exact + kStep;
      Tensor above = unwrap(session.run(inputs)).front();
      value = exact - kStep;
      Tensor below = unwrap(session.run(inputs)).front();
      value = exact;
      for (auto [slope, direction] : llvm::zip_equal(slopes, directions))
        slope.getData<float>()[at] = static_cast<float>(
            (dot(above, direction) - dot(below, direction)) / (2 * kStep));
    }
    return slopes;
  }

  std::vector<Tensor> inputs;
  Gradient directions;
};

} // namespace

TEST_P(Backward, MatchesFiniteDifferences) {
  load(GetParam());
  // Without a budget, each tensor is dropped and computed again.
  for (size_t budget : {SIZE_MAX, size_t(0)}) {
    Gradients gradients = differentiate(budget);
    ASSERT_FALSE(gradients.front().empty());
    for (auto [input, gradient] : llvm::enumerate(gradients))
      for (auto [index, expected] : llvm::enumerate(measure(input))) {
        double power = dot(expected, expected);
        if (gradient.empty()) {
          EXPECT_EQ(power, 0) << "input " << input;
          continue;
        }
        const Tensor &actual = gradient[index];
        ASSERT_EQ(actual.getShape(), expected.getShape());
        EXPECT_LT(power - 2 * dot(actual, expected) + dot(actual, actual),
                  1e-4 * power)
            << "input " << input;
      }
  }
}

TEST_F(Backward, ProbesThePowerOfAnOpWithoutARule) {
  load({"", "1x8x6x6", "1", "1x8x6x6", R"(
    %g = normal<1x6x6x2>
    %r = net.grid_sample %x, %g linear edge : (<1x8x6x6>, <1x6x6x2>) -> <1x8x6x6>)"});
  Tensor actual = differentiate(SIZE_MAX).front().front();
  Tensor expected = measure(0).front();
  EXPECT_NEAR(dot(actual, actual) / dot(expected, expected), 1, 0.4);
}

static Case makeUnary(const std::string &op) {
  return {op, "4x5", "1", "4x5", "%r = net." + op + " %x : <4x5>"};
}

static Case makeBinary(const std::string &op) {
  return {op, "2x3x4", "3x1", "2x3x4",
          "%p = net.exp %x : <2x3x4>\n%r = net." + op +
              (op == "pow" ? " %p" : " %x") +
              ", %y : (<2x3x4>, <3x1>) -> <2x3x4>"};
}

static Case makeReduction(const std::string &kind) {
  return {"reduce_" + kind, "2x3x4", "1", "2x4",
          "%r = net.reduce %x " + kind + " axes [1] : <2x3x4> -> <2x4>"};
}

/// A layer of 3 units in both directions, on 4 steps of 2 rows.
static Case makeRecurrent(const std::string &name, const std::string &kind,
                          int gates, const std::string &functions,
                          const std::string &attributes = "") {
  bool isLstm = kind == "lstm";
  return {name, "4x2x5", "2x2x3", "4x2x2x3",
          llvm::formatv(R"(
    %w = normal<2x{1}x5>
    %u = normal<2x{1}x3>
    %b = normal<2x{2}>
    %p = normal<2x9>
    %c = net.sin %y : <2x2x3>
    %n = net.constant dense<[4, 2]> : tensor<2xi32>
    %o:{3} = net.recurrent {0} bidirectional %x, %w, %u bias %b lengths %n hidden %y {4}
        {{activations = [{5}, {5}]{6}}
        : (<4x2x5>, <2x{1}x5>, <2x{1}x3>, <2x{2}>, tensor<2xi32>, <2x2x3>{7}) -> (<4x2x2x3>, <2x2x3>{8})
    %r = net.add %o#0, %o#{9} : (<4x2x2x3>, <2x2x3>) -> <4x2x2x3>)",
                        kind, 3 * gates, 6 * gates, isLstm ? 3 : 2,
                        isLstm ? "cell %c peepholes %p" : "", functions,
                        attributes, isLstm ? ", <2x2x3>, <2x9>" : "",
                        isLstm ? ", <2x2x3>" : "", isLstm ? 2 : 1)};
}

static std::vector<Case> listCases() {
  std::vector<Case> cases{
      {"roots", "4x5", "1", "4x5", R"(
        %a = net.exp %x : <4x5>
        %b = net.sqrt %a : <4x5>
        %c = net.log %b : <4x5>
        %r = net.clamp %c to [-0.2, 0.4] : <4x5>)"},
      {"square", "4x5", "1", "4x5", "%r = net.mul %x, %x : <4x5>"},
      {"convolutions", "2x4x8x7", "1", "2x6x3x4", R"(
        %w = normal<6x2x3x2>
        %v = normal<6x1x3x3>
        %a = net.conv %x, %w strides [2, 2] dilations [1, 2] pads [0, 1, 0, 1] groups 2 clamp [0.0, inf] : (<2x4x8x7>, <6x2x3x2>) -> <2x6x3x4>
        %b = net.conv %a, %v pads [1, 1, 1, 1] groups 6 : (<2x6x3x4>, <6x1x3x3>) -> <2x6x3x4>
        %r = net.add %a, %b : <2x6x3x4>)"},
      {"skipping_convolution", "1x2x6x6", "1", "1x3x3x3", R"(
        %w = normal<3x2x1x1>
        %r = net.conv %x, %w strides [2, 2] : (<1x2x6x6>, <3x2x1x1>) -> <1x3x3x3>)"},
      {"transposed_convolution", "1x4x5", "1", "1x6x10", R"(
        %w = normal<4x3x3>
        %r = net.conv_transpose %x, %w strides [2] pads [1, 1] groups 2 output_padding [1] : (<1x4x5>, <4x3x3>) -> <1x6x10>)"},
      {"attention", "2x3x4", "1x5x4", "2x3x6", R"(
        %w = normal<4x6>
        %s = net.matmul %x, %y transposed : (<2x3x4>, <1x5x4>) -> <2x3x5>
        %p = net.softmax %s axis 2 : <2x3x5>
        %v = net.matmul %p, %y : (<2x3x5>, <1x5x4>) -> <2x3x4>
        %r = net.matmul %v, %w : (<2x3x4>, <4x6>) -> <2x3x6>)"},
      {"norms", "2x3x4", "1", "2x3x4", R"(
        %s = normal<4>
        %t = normal<3>
        %v = net.constant dense<[1.0, 2.0, 0.5]> : <3>
        %a = net.layer_norm %x, %s : (<2x3x4>, <4>) -> <2x3x4>
        %b = net.batch_norm %a, %t, %t, %t, %v : (<2x3x4>, <3>, <3>, <3>, <3>) -> <2x3x4>
        %c = net.layer_norm %b rms : (<2x3x4>) -> <2x3x4>
        %r = net.softmax %c axis 1 log : <2x3x4>)"},
      {"pools", "2x2x6x6", "1", "2x2x3x3", R"(
        %a = net.max_pool %x kernel [3, 3] strides [2, 2] pads [1, 1, 1, 1] : <2x2x6x6> -> <2x2x3x3>
        %b = net.avg_pool %a kernel [3, 3] pads [1, 1, 1, 1] : <2x2x3x3>
        %g = net.global_avg_pool %a : <2x2x3x3> -> <2x2x1x1>
        %r = net.mul %b, %g : (<2x2x3x3>, <2x2x1x1>) -> <2x2x3x3>)"},
      {"resizing", "1x2x3x4", "1", "1x2x7x6", R"(
        %t = net.constant dense<[1, 2, 7, 6]> : tensor<4xi64>
        %a = net.resize %x, %t linear half_pixel : (<1x2x3x4>, tensor<4xi64>) -> <1x2x7x6>
        %b = net.resize %x, %t nearest asymmetric : (<1x2x3x4>, tensor<4xi64>) -> <1x2x7x6>
        %r = net.mul %a, %b : <1x2x7x6>)"},
      {"moves", "2x3x4", "4x2x2", "4x9", R"(
        %i = net.constant dense<[4, 0, 4]> : tensor<3xi64>
        %p = net.constant dense<[0, 1, 0, 0, 0, 0]> : tensor<6xi64>
        %a = net.transpose %x [2, 0, 1] : <2x3x4> -> <4x2x3>
        %b = net.concat %a, %y axis 2 : (<4x2x3>, <4x2x2>) -> <4x2x5>
        %c = net.gather %b, %i axis 2 : (<4x2x5>, tensor<3xi64>) -> <4x2x3>
        %d = net.pad %c, %p constant {value = 1.0} : (<4x2x3>, tensor<6xi64>) -> <4x3x3>
        %r = net.flatten %d axis 1 : <4x3x3> -> <4x9>)"},
      {"choices", "3x4", "4", "3x4", R"(
        %s = net.constant dense<[3, 4]> : tensor<2xi64>
        %c = net.compare %x lt %y : (<3x4>, <4>) -> tensor<3x4xi1>
        %e = net.expand %y, %s : (<4>, tensor<2xi64>) -> <3x4>
        %a = net.select %c, %x, %e : (tensor<3x4xi1>, <3x4>, <3x4>) -> <3x4>
        %r = net.select %c, %a, %a : (tensor<3x4xi1>, <3x4>, <3x4>) -> <3x4>)"},
      {"signals", "3x5x2", "1", "3x5x2", R"(
        %a = net.fourier %x : <3x5x2>
        %b = net.cum_sum %a axis 1 exclusive : <3x5x2>
        %c = net.fourier %b inverse : <3x5x2>
        %r = net.cum_sum %c axis 0 reverse : <3x5x2>)"},
      {"branch_and_composite", "4", "4", "4", R"(
        %no = net.constant dense<false> : tensor<i1>
        %r = net.if %no (%x, %y) : (tensor<i1>, <4>, <4>) -> <4> {
        ^bb0(%a: <4>, %b: <4>):
          net.yield %b : <4>
        } else {
        ^bb0(%a: <4>, %b: <4>):
          %c = net.composite (%a) is "com.acme" "Act" version 1 : (<4>) -> <4> {
          ^bb0(%d: <4>):
            %e = net.silu %d : <4>
            net.yield %e : <4>
          }
          %f = net.mul %c, %b : <4>
          net.yield %f : <4>
        })"},
      {"loop", "4", "4", "3x4", R"(
        %n = net.constant dense<3> : tensor<i64>
        %go = net.constant dense<true> : tensor<i1>
        %o:2 = net.loop %n, %go (%x, %y) carried 1 : (tensor<i64>, tensor<i1>, <4>, <4>) -> (<4>, <3x4>) {
        ^bb0(%i: tensor<i64>, %on: tensor<i1>, %a: <4>, %b: <4>):
          %c = net.mul %a, %b : <4>
          %d = net.tanh %c : <4>
          net.yield %on, %d, %c : tensor<i1>, <4>, <4>
        }
        %r = net.add %o#1, %o#0 : (<3x4>, <4>) -> <3x4>)"},
      makeRecurrent("rnn", "rnn", 1, R"("Tanh")"),
      makeRecurrent("gru", "gru", 3, R"("Sigmoid", "Tanh")"),
      makeRecurrent("gru_resetting_last", "gru", 3, R"("Sigmoid", "Tanh")",
                    ", linear_before_reset"),
      makeRecurrent("lstm", "lstm", 4, R"("Sigmoid", "Tanh", "Tanh")"),
      makeRecurrent("coupled_lstm", "lstm", 4, R"("Sigmoid", "Tanh", "Tanh")",
                    ", input_forget, clip = 2.0 : f32")};
  for (const char *op : {"abs", "cos", "elu", "gelu", "hard_swish",
                         "leaky_relu", "reciprocal", "sigmoid", "tanh"})
    cases.push_back(makeUnary(op));
  for (const char *op : {"add", "sub", "mul", "div", "max", "pow", "prelu"})
    cases.push_back(makeBinary(op));
  for (const char *kind : {"sum", "mean", "max", "prod"})
    cases.push_back(makeReduction(kind));
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Ops, Backward, testing::ValuesIn(listCases()),
                         [](const auto &info) { return info.param.name; });
