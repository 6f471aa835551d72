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

/// Holds the keys of a target file that are no fields of `Target`.
struct TargetFile {
  /// The version is 0 if the file has none. Such a file may be of any version.
  int64_t version = 0;
  std::string base;
  /// The target cannot run these variants of any op.
  std::vector<std::string> exceptions;
};

/// Reads one setting into the field that its key names.
Error readTargetSetting(const Setting &setting, Target &target,
                        TargetFile &file);

/// Describes a row of a table in docs/reference/TargetFile.md.
struct TargetKey {
  /// Slashes join the levels of the name.
  StringRef name;
  StringRef help, defaultText;
};

/// Returns the rows of the table of that name, or none.
std::vector<TargetKey> listTargetKeys(StringRef table);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETKEYS_H
