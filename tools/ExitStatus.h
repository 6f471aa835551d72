//===- ExitStatus.h - How the tools end -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TOOLS_EXITSTATUS_H
#define QUANTOPT_TOOLS_EXITSTATUS_H

#include "llvm/Support/Error.h"
#include "llvm/Support/WithColor.h"

namespace quantopt {

/// Prints the message of a failure, unless a diagnostic has said it already.
inline int toExitStatus(llvm::Error error) {
  if (!error)
    return 0;
  if (std::string message = toString(std::move(error)); !message.empty())
    llvm::WithColor::error() << message << '\n';
  return 1;
}

} // namespace quantopt

#endif // QUANTOPT_TOOLS_EXITSTATUS_H
