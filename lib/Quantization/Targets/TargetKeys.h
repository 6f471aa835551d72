//===- TargetKeys.h - The keys of a target file ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETKEYS_H
#define QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETKEYS_H

#include "quantopt/Quantization/Config.h"

namespace quantopt {

inline constexpr int64_t kTargetVersion = 3;

/// What a target file says that is no field of its `Target`.
struct TargetFile {
  /// It is 0 if the file has none. Such a file may be of any version.
  int64_t version = 0;
  std::string base;
  /// The variants that the target lacks of every op.
  std::vector<std::string> exceptions;
};

/// Reads one setting into the field that its key names.
Error readTargetSetting(const Setting &setting, Target &target,
                        TargetFile &file);

/// A row of a table in docs/reference/TargetFile.md.
struct TargetKey {
  /// Slashes join its levels.
  StringRef name;
  StringRef help, defaultText;
};

/// Returns the rows of the table of that name, or none.
std::vector<TargetKey> listTargetKeys(StringRef table);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETKEYS_H
