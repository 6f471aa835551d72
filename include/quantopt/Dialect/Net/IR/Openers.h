//===- Openers.h - How a decoder starts its own texts ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_OPENERS_H
#define QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_OPENERS_H

#include "mlir/IR/BuiltinAttributes.h"

namespace quantopt::net {

/// The tokens with which a decoder starts texts of several kinds. Each list is
/// sorted, and may be empty.
struct Openers {
  /// Any attribute is taken, and gives the lists that it has.
  static Openers fromAttr(mlir::Attribute attr);
  mlir::DictionaryAttr toAttr(mlir::MLIRContext *context) const;

  /// Keeps a token of the vocabulary if its spelling opens a kind of text.
  void offer(llvm::StringRef spelling, int64_t token);

  /// `first` holds the token that the tokenizer puts before every text.
  std::vector<int64_t> first, chat, code;
};

} // namespace quantopt::net

#endif // QUANTOPT_INCLUDE_QUANTOPT_DIALECT_NET_IR_OPENERS_H
