//===- Rewriting.h - Helpers that clean-ups share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H
#define QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H

#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CutNames.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

namespace quantopt::net {

/// A node with its own back end is left as it is, and merges with no other.
inline bool hasOwnBackend(mlir::Operation *op) {
  return op->hasAttr(kBackendAttr);
}

/// Applies a rewrite that cannot fail to each node, in nested nets too, and
/// then erases the dead nodes.
inline void rewriteNodes(
    mlir::Block &body,
    llvm::function_ref<void(mlir::Operation *, mlir::RewriterBase &)> rewrite) {
  std::ignore = traverseNetwork(
      body, [&](mlir::Operation *node, mlir::RewriterBase &rewriter) {
        for (mlir::Block *nested : getNestedNets(node))
          rewriteNodes(*nested, rewrite);
        if (!hasOwnBackend(node))
          rewrite(node, rewriter);
        return mlir::success();
      });
  eraseDeadNodes(body);
}

/// Returns the op that defines `value`, if it is an `Op` that may merge and has
/// no fused clamp.
template <typename Op>
Op getPlain(mlir::Value value) {
  Op op = value ? value.getDefiningOp<Op>() : nullptr;
  return op && !hasOwnBackend(op) && !op->hasAttr("clamp") ? op : nullptr;
}

/// Returns the number in `constant`, if that has one element and no more axes
/// than `beside`.
inline std::optional<double> getScalar(mlir::Value constant,
                                       mlir::Value beside) {
  mlir::RankedTensorType type = getTensorType(constant);
  return getNumElements(type.getShape()) == 1 &&
                 type.getRank() <= getTensorType(beside).getRank()
             ? getSplat(constant)
             : std::nullopt;
}

/// Names `replacement` after `root`, and logs that `root` was recognized as
/// `what`, which defaults to the kind of `replacement`.
inline void noteRecognized(mlir::Operation *root, mlir::Operation *replacement,
                           StringRef what = "") {
  if (!getNodeName(root).empty())
    setNodeName(replacement, getNodeName(root));
  logDecision("recognized", root->getResult(0), "is a {0}",
              what.empty() ? replacement->getName().getStringRef() : what);
}

/// Returns the op that holds the only use of `value`, if that op may merge.
/// Otherwise returns null.
inline mlir::Operation *getSoleUser(mlir::Value value) {
  return value.hasOneUse() && !hasOwnBackend(*value.user_begin())
             ? *value.user_begin()
             : nullptr;
}

/// Makes `reader` skip the op that defines its first operand, and read that
/// op's first operand instead. The skipped op is erased if nothing else reads
/// it.
inline void bypassProducer(mlir::Operation *reader,
                           mlir::RewriterBase &rewriter) {
  mlir::Operation *producer = reader->getOperand(0).getDefiningOp();
  reader->setOperand(0, producer->getOperand(0));
  if (producer->use_empty()) {
    inheritNames(reader, producer);
    rewriter.eraseOp(producer);
  }
}

/// Makes a reshape of a reshape read the input of the inner one.
void composeReshapes(ReshapeOp outer, mlir::RewriterBase &rewriter);

/// Removes `user`, whose work `node` has taken over.
inline void absorbUser(mlir::Operation *node, mlir::Operation *user,
                       mlir::RewriterBase &rewriter) {
  logDecision("absorbed", node->getResult(0), "takes over {0}",
              describeNode(user));
  inheritNames(node, user);
  setCutName(node, getCutName(user));
  node->getResult(0).setType(user->getResult(0).getType());
  rewriter.replaceOp(user, node);
}

} // namespace quantopt::net

#endif // QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H
