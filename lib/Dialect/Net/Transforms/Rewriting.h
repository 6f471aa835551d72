//===- Rewriting.h - Helpers that clean-ups share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H
#define QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H

#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

namespace quantopt::net {

/// Applies a rewrite that cannot fail to each node, then drops dead ones.
inline void rewriteNodes(
    mlir::func::FuncOp network,
    llvm::function_ref<void(mlir::Operation *, mlir::RewriterBase &)> rewrite) {
  std::ignore =
      traverseNetwork(network.front(),
                      [&](mlir::Operation *node, mlir::RewriterBase &rewriter) {
                        rewrite(node, rewriter);
                        return mlir::success();
                      });
  eraseDeadNodes(network.front());
}

/// The one op that reads `value`, if it does so once. Otherwise null.
inline mlir::Operation *getSoleUser(mlir::Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

/// Removes `user`, whose work `node` has taken over.
inline void absorbUser(mlir::Operation *node, mlir::Operation *user,
                       mlir::RewriterBase &rewriter) {
  inheritNames(node, user);
  node->getResult(0).setType(user->getResult(0).getType());
  rewriter.replaceOp(user, node);
}

} // namespace quantopt::net

#endif // QUANTOPT_LIB_DIALECT_NET_TRANSFORMS_REWRITING_H
