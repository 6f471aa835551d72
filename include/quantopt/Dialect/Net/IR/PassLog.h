//===- PassLog.h - Traces and counts what a pass decides ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_PASSLOG_H
#define QUANTOPT_DIALECT_NET_IR_PASSLOG_H

#include "mlir/IR/Value.h"
#include "quantopt/Support/Error.h"
#include "llvm/ADT/MapVector.h"

namespace quantopt::net {

/// Collects the decisions that this thread logs during the object's lifetime.
/// Each decision is counted, and becomes an optimization remark in the category
/// `pass`, which `--remarks-filter=PASS` shows. LLVM's own statistics and debug
/// output would need a build with assertions.
class PassLog {
public:
  /// The log does not copy `pass` or any `kind`, so they must be literals.
  PassLog(StringRef pass, mlir::Location loc);
  PassLog(const PassLog &) = delete;
  /// Hands the counts to the current `Job`, and to a last remark.
  ~PassLog();

  bool hasDecisions() const {
    return !counts.empty() || !pass.decisions.empty();
  }

  /// Adds a decision to this thread's innermost log, if there is one.
  static void add(StringRef kind, mlir::Location loc,
                  llvm::function_ref<std::string()> describe);

  /// Holds back the logs that are opened during `record`. A search records each
  /// copy of the network that it tries, and plays back the copy that it keeps.
  class Recording {
  public:
    Error record(llvm::function_ref<Error()> work);
    /// Logs again what the pass called `name` logged during `record`.
    void playBack(StringRef name) const;

  private:
    friend PassLog;
    struct Decision {
      StringRef kind;
      mlir::Location loc;
      std::string text;
    };
    struct Pass {
      StringRef name;
      mlir::Location loc;
      std::vector<Decision> decisions;
    };
    std::vector<Pass> passes;
  };

private:
  Recording::Pass pass;
  llvm::SmallMapVector<StringRef, size_t, 4> counts;
  PassLog *outer;
  Recording *recording;
};

/// Returns the name of `value` in quotes, or else the kind of its op.
std::string describeValue(mlir::Value value);

/// Logs a decision of this `kind`. Its text is the name of `value`, followed by
/// the formatted `args`.
template <typename... Args>
void logDecision(StringRef kind, mlir::Value value, const char *format,
                 const Args &...args) {
  PassLog::add(kind, value.getLoc(), [&] {
    return describeValue(value) + " " + llvm::formatv(format, args...).str();
  });
}

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_PASSLOG_H
