//===- Error.h - Recoverable errors ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_ERROR_H
#define QUANTOPT_SUPPORT_ERROR_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace quantopt {

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::SmallVector;
using llvm::StringRef;

/// Returns an error whose message is `llvm::formatv(format, args...)`.
template <typename... Args>
Error makeError(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// Puts "`place`: " before the message of `error`. Success passes through.
inline Error inContext(const llvm::Twine &place, Error error) {
  if (!error)
    return error;
  return llvm::createStringError(place + ": " +
                                 llvm::toString(std::move(error)));
}

template <typename T>
Expected<T> inContext(const llvm::Twine &place, Expected<T> value) {
  if (value)
    return value;
  return inContext(place, value.takeError());
}

} // namespace quantopt

/// Returns from the enclosing function if the `llvm::Error` is a failure.
#define QO_TRY(...)                                                            \
  do {                                                                         \
    if (llvm::Error qoError = (__VA_ARGS__))                                   \
      return qoError;                                                          \
  } while (false)

/// Unwraps an `llvm::Expected` into `target`, or returns its error.
#define QO_ASSIGN(target, ...)                                                 \
  QO_ASSIGN_IMPL(QO_JOIN(qoExpected, __LINE__), target, __VA_ARGS__)

#define QO_JOIN_IMPL(a, b) a##b
#define QO_JOIN(a, b) QO_JOIN_IMPL(a, b)
#define QO_ASSIGN_IMPL(holder, target, ...)                                    \
  auto holder = (__VA_ARGS__);                                                 \
  if (!holder)                                                                 \
    return holder.takeError();                                                 \
  target = std::move(*holder)

#endif // QUANTOPT_SUPPORT_ERROR_H
