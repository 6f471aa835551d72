//===- Openers.h - How a decoder starts its own texts ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_OPENERS_H
#define QUANTOPT_DIALECT_NET_IR_OPENERS_H

#include "mlir/IR/BuiltinAttributes.h"

namespace quantopt::net {

/// The tokens with which a decoder starts texts of several kinds. Each list is
/// sorted, and may be empty.
struct Openers {
  /// Reads the lists from a dictionary. Any other attribute gives empty lists.
  static Openers fromAttr(mlir::Attribute attr);
  mlir::DictionaryAttr toAttr(mlir::MLIRContext *context) const;

  /// Adds `token` to `chat` or `code` if its `spelling` starts such a text.
  void offer(llvm::StringRef spelling, int64_t token);

  /// `first` holds the token that the tokenizer puts before every text.
  std::vector<int64_t> first, chat, code;
};

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_OPENERS_H
