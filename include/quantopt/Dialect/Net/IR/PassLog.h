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

/// Takes the decisions that this thread logs while it lives. Each is counted,
/// and is an optimization remark in the category `pass`, which
/// `--remarks-filter=PASS` shows. LLVM's own statistics and debug output would
/// need a build with assertions.
class PassLog {
public:
  /// `pass` and each `kind` are literals.
  PassLog(StringRef pass, mlir::Location loc);
  PassLog(const PassLog &) = delete;
  /// Hands the counts to the current `Job`, and to a last remark.
  ~PassLog();

  bool hasDecisions() const {
    return !counts.empty() || !pass.decisions.empty();
  }

  /// Without a log on this thread, it does nothing.
  static void add(StringRef kind, mlir::Location loc,
                  llvm::function_ref<std::string()> describe);

  /// Holds back the logs that are opened during `record`. A search plays back
  /// those of the copy that it keeps.
  class Recording {
  public:
    Error record(llvm::function_ref<Error()> work);
    /// Logs what the pass of that name has logged.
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

/// Its tensor's name in quotes, or else the kind of its op.
std::string describeValue(mlir::Value value);

/// Logs a decision of this `kind` about `value`, which the text follows.
template <typename... Args>
void logDecision(StringRef kind, mlir::Value value, const char *format,
                 const Args &...args) {
  PassLog::add(kind, value.getLoc(), [&] {
    return describeValue(value) + " " + llvm::formatv(format, args...).str();
  });
}

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_PASSLOG_H
