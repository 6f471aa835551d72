//===- TraversalTest.cpp - Tests of traverseNetwork -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "NetworkFixture.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using Names = std::vector<std::string>;
using Formulas = SmallVector<std::string>;

namespace {

class Traversal : public NetworkFixture {
protected:
  Traversal() {
    parse(R"(func.func @main(%x: !t, %y: !t) -> (!t, !t) {
      %a = net.exp "a" %x : !t
      %b = net.neg "b" %a : !t
      %c = net.add "c" %b, %y : !t
      %d = net.mul "d" %a, %c : !t
      return %d, %b : !t, !t
    })");
  }

  /// Carries each value's formula, and calls `rewrite` on each node.
  FailureOr<Formulas>
  describe(function_ref<void(Operation *, RewriterBase &)> rewrite) {
    return traverseNetwork<std::string>(
        network.front(), {"x", "y"}, visited,
        [&](Operation *node, ArrayRef<std::string> operands, Names &names,
            RewriterBase &rewriter) -> FailureOr<Formulas> {
          names.push_back(net::getNodeName(node).str());
          rewrite(node, rewriter);
          return Formulas{names.back() + "(" + llvm::join(operands, ",") + ")"};
        });
  }

  Names visited;
};

TEST_F(Traversal, CarriesResultsFromInputsToOutputs) {
  EXPECT_EQ(*describe([](Operation *, RewriterBase &) {}),
            (Formulas{"d(a(x),c(b(a(x)),y))", "b(a(x))"}));
  EXPECT_EQ(visited, (Names{"a", "b", "c", "d"}));
}

TEST_F(Traversal, KeepsTheEntryOrderWhenEachNodeIsReplaced) {
  auto replaceByTwo = [](Operation *node, RewriterBase &rewriter) {
    rewriter.setInsertionPointAfter(node);
    rewriter.clone(*node);
    rewriter.replaceOp(node, rewriter.clone(*node));
  };
  EXPECT_EQ(*describe(replaceByTwo),
            (Formulas{"d(a(x),c(b(a(x)),y))", "b(a(x))"}));
  EXPECT_EQ(visited, (Names{"a", "b", "c", "d"}));
  EXPECT_EQ(network.front().getOperations().size(), 9U);
}

TEST_F(Traversal, ForwardsPastANodeThatIsFusedAway) {
  auto fuseB = [&](Operation *node, RewriterBase &rewriter) {
    if (net::getNodeName(node) == "a")
      rewriter.replaceOp(findNode("b"), node);
  };
  EXPECT_EQ(*describe(fuseB), (Formulas{"d(a(x),c(a(x),y))", "a(x)"}));
  EXPECT_EQ(visited, (Names{"a", "c", "d"}));
}

TEST_F(Traversal, StopsAtAFailure) {
  EXPECT_TRUE(failed(
      traverseNetwork(network.front(), [&](Operation *node, RewriterBase &) {
        visited.push_back(net::getNodeName(node).str());
        return failure(visited.size() == 2);
      })));
  EXPECT_EQ(visited, (Names{"a", "b"}));
}

TEST_F(Traversal, DropsEachResultAfterItsLastReader) {
  using Token = std::shared_ptr<int>;
  // The last node then reads neither "a" nor "c".
  findNode("d")->setOperands(
      {findNode("b")->getResult(0), network.getArgument(0)});
  std::map<std::string, std::weak_ptr<int>> made;
  auto listAlive = [&] {
    std::string alive;
    for (const auto &[name, token] : made)
      alive += token.expired() ? "" : name;
    return alive;
  };
  Names seen;
  auto outputs = traverseNetwork<Token>(
      network.front(), SmallVector<Token>(2), made,
      [&](Operation *node, ArrayRef<Token>, auto &tokens,
          RewriterBase &) -> FailureOr<SmallVector<Token>> {
        seen.push_back(listAlive());
        auto token = std::make_shared<int>();
        tokens[net::getNodeName(node).str()] = token;
        return SmallVector<Token>{token};
      });
  EXPECT_EQ(seen, (Names{"", "a", "b", "b"}));
  EXPECT_EQ(listAlive(), "bd");
}

TEST_F(Traversal, NeedsNoRecursionForADeepNetwork) {
  constexpr int kDepth = 100000;
  Operation *last = findNode("b");
  OpBuilder builder(network.front().getTerminator());
  for (int i = 0; i < kDepth; ++i) {
    Value previous = last->getResult(0);
    last = builder.clone(*last);
    last->setOperand(0, previous);
  }
  network.front().getTerminator()->setOperand(1, last->getResult(0));
  int unused = 0;
  auto depths =
      traverseNetwork<int>(network.front(), {0, 0}, unused,
                           [](Operation *, ArrayRef<int> inputs, int &,
                              RewriterBase &) -> FailureOr<SmallVector<int>> {
                             return SmallVector<int>{inputs[0] + 1};
                           });
  EXPECT_EQ((*depths)[1], kDepth + 2);
}

} // namespace
