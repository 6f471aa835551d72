//===- RuntimeLibraries.h - Finds and loads a runtime's library -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_RUNTIMELIBRARIES_H
#define QUANTOPT_LIB_PIPELINES_RUNTIMELIBRARIES_H

#include "quantopt/Support/InstalledRuntime.h"

namespace quantopt {

/// The `RuntimeFinder` of the tools. Without a `library`, it looks in the
/// user's Python environment and in the folders of the system's loader.
Expected<InstalledRuntime> findRuntimeLibrary(StringRef name,
                                              StringRef library);

/// Loads the library at the absolute `path`. It stays loaded until the process
/// ends.
Expected<InstalledRuntime> loadOnnxRuntime(const std::string &path);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_RUNTIMELIBRARIES_H
