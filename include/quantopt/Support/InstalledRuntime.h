//===- InstalledRuntime.h - A real runtime on this machine ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_INSTALLEDRUNTIME_H
#define QUANTOPT_SUPPORT_INSTALLEDRUNTIME_H

#include "quantopt/Support/Samples.h"
#include <functional>
#include <string>
#include <vector>

namespace quantopt {

/// A model, in the format of the runtime that is to load it.
struct RuntimeFile {
  /// The model is given either as a path or as bytes, and the other is empty.
  StringRef path, bytes;
  /// If this is false, the runtime runs each op as written, and fuses none.
  bool isOptimized = true;
};

/// A model that a runtime has loaded. Each run computes on one thread, and
/// several may be under way at once.
struct RuntimeSession {
  /// Takes all inputs and returns all outputs, in the order of the file.
  std::function<Expected<std::vector<Tensor>>(const Sample &)> run;
  /// Runs once and returns the seconds taken, without any copying of tensors.
  std::function<Expected<double>(const Sample &)> time;
};

struct InstalledRuntime {
  /// The name in target files, such as "onnxruntime".
  std::string name;
  /// The name in messages, such as "ONNX Runtime".
  std::string title;
  std::string version;
  /// Loads a model. The session does not need the file afterwards.
  std::function<Expected<RuntimeSession>(const RuntimeFile &)> open;
  /// The extension of the files that the runtime opens.
  std::string extension = ".onnx";
};

/// Returns the runtime called `name`, or says why it is not available.
/// `library` is the path that the user has given for it, or is empty.
using RuntimeFinder = std::function<Expected<InstalledRuntime>(
    StringRef name, StringRef library)>;

/// Whether a value of the key `check.runtime` is a path, and not a keyword.
bool isLibraryPath(StringRef value);

/// Runs the sessions in turn on `sample`, for about `seconds` in all, and
/// returns the least time of each. Each runs at least twice, since its first
/// run allocates.
Expected<std::vector<double>> timeInTurn(ArrayRef<RuntimeSession> sessions,
                                         const Sample &sample, double seconds);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_INSTALLEDRUNTIME_H
