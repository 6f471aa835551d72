//===- Traversal.h - The walk that passes share ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_TRAVERSAL_H
#define QUANTOPT_DIALECT_NET_IR_TRAVERSAL_H

#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/Error.h"

namespace quantopt {

/// Records the order and the edges of a network for `traverseNetwork`. It
/// listens to the rewriter, so that the record stays valid through rewrites.
class NetworkSchedule final : public mlir::RewriterBase::Listener {
public:
  /// An edge carries the result for one value. Edge 0 carries nothing, and the
  /// body's arguments come next.
  using Edge = unsigned;
  static constexpr Edge kNoEdge = 0;

  struct Node {
    /// This becomes null when the op is erased.
    mlir::Operation *op;
    llvm::SmallVector<Edge, 3> inputs;
    llvm::SmallVector<Edge, 1> outputs;
  };

  explicit NetworkSchedule(mlir::Block &body);

  size_t getNumEdges() const { return edges.size(); }
  llvm::ArrayRef<Node> getNodes() const { return nodes; }
  /// Returns the edges that the terminator reads.
  llvm::ArrayRef<Edge> getOutputs() const { return outputs; }

  /// Returns the edge that has taken the place of `edge`, or else `edge`.
  Edge resolve(Edge edge) const;
  bool hasReaders(Edge edge) const { return edges[edge].readers != 0; }
  /// Notes that a reader of the resolved `edge` is done.
  void release(Edge edge) { --edges[edge].readers; }
  /// Notes that the visit of `node` begins.
  void enter(const Node &node);

  using Listener::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange replacements) override;
  void notifyOperationErased(mlir::Operation *op) override;

private:
  struct EdgeInfo {
    Edge source;
    unsigned readers = 0;
  };

  Edge addEdge(mlir::Value value);

  std::vector<Node> nodes;
  std::vector<EdgeInfo> edges;
  llvm::SmallVector<Edge> outputs;
  llvm::DenseMap<mlir::Value, Edge> edgeOf;
  /// Maps each op that is still to be visited to its index in `nodes`.
  llvm::DenseMap<mlir::Operation *, size_t> pending;
};

/// Visits each op of `body` but the terminator, in the topological order that
/// held on entry, and carries a `Result` along each edge:
///
///   FailureOr<SmallVector<Result>> visit(Operation *node,
///       ArrayRef<Result> operands, State &state, RewriterBase &rewriter);
///
/// `inputs` are the results for the body's arguments. The visitor gets one
/// result for each operand that the node had on entry, and returns one for each
/// of its values; missing ones are `Result()`. The traversal returns those for
/// the terminator's operands, and drops each other after its last reader.
///
/// The visitor may change the graph through `rewriter`, which is placed before
/// the node. New ops are not visited, and nor are erased ones. Readers of a
/// node that is replaced before its turn get the result of the replacement, or
/// `Result()` if that is new.
template <typename Result, typename State, typename Visitor>
mlir::FailureOr<llvm::SmallVector<Result>>
traverseNetwork(mlir::Block &body, llvm::ArrayRef<Result> inputs, State &state,
                Visitor &&visit) {
  using Edge = NetworkSchedule::Edge;
  assert(inputs.size() == body.getNumArguments() && "one result per argument");
  NetworkSchedule schedule(body);
  mlir::IRRewriter rewriter(body.getParentOp()->getContext(), &schedule);
  llvm::SmallVector<Result, 0> carried(schedule.getNumEdges());
  llvm::copy(inputs, carried.begin() + 1);

  auto read = [&](llvm::ArrayRef<Edge> edges) {
    llvm::SmallVector<Result> results;
    for (Edge edge : edges)
      results.push_back(carried[schedule.resolve(edge)]);
    return results;
  };
  auto dropIfUnread = [&](Edge edge) {
    if (!schedule.hasReaders(edge))
      carried[edge] = Result();
  };

  for (const NetworkSchedule::Node &node : schedule.getNodes()) {
    if (node.op) {
      schedule.enter(node);
      rewriter.setInsertionPoint(node.op);
      mlir::FailureOr<llvm::SmallVector<Result>> results =
          visit(node.op, llvm::ArrayRef<Result>(read(node.inputs)), state,
                static_cast<mlir::RewriterBase &>(rewriter));
      if (mlir::failed(results))
        return mlir::failure();
      for (auto [edge, result] : llvm::zip(node.outputs, *results)) {
        carried[edge] = std::move(result);
        dropIfUnread(edge);
      }
    }
    for (Edge edge : node.inputs) {
      schedule.release(schedule.resolve(edge));
      dropIfUnread(schedule.resolve(edge));
    }
  }
  return read(schedule.getOutputs());
}

/// Traverses `body` with a visitor that carries nothing along the edges.
mlir::LogicalResult traverseNetwork(
    mlir::Block &body,
    llvm::function_ref<mlir::LogicalResult(mlir::Operation *node,
                                           mlir::RewriterBase &rewriter)>
        visit);

/// Traverses `body` until a visit fails, and returns that error. It visits the
/// ops of nested nets too, before the node that holds them.
llvm::Error
tryEachNode(mlir::Block &body,
            llvm::function_ref<llvm::Error(mlir::Operation *node,
                                           mlir::RewriterBase &rewriter)>
                visit);

/// Erases the ops of `body` and its nested nets whose results nothing needs.
void eraseDeadNodes(mlir::Block &body);

} // namespace quantopt

#endif // QUANTOPT_DIALECT_NET_IR_TRAVERSAL_H
