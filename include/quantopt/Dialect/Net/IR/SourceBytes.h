//===- SourceBytes.h - The size of a network as it came -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_SOURCEBYTES_H
#define QUANTOPT_DIALECT_NET_IR_SOURCEBYTES_H

#include "llvm/ADT/StringRef.h"

namespace quantopt::net {

/// On a network, from `--configure` until the rewrite: the bytes that its
/// constants had before the clean-up widened, transposed and merged them.
inline constexpr llvm::StringLiteral kSourceBytesAttr = "net.source_bytes";

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_SOURCEBYTES_H
