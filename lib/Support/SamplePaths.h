//===- SamplePaths.h - Finds the files that hold samples --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_SAMPLEPATHS_H
#define QUANTOPT_LIB_SUPPORT_SAMPLEPATHS_H

#include "quantopt/Support/Error.h"

namespace quantopt {

bool isImage(StringRef path);
bool isArrayFile(StringRef path);
bool isSound(StringRef path);
/// Whether it is that of an array, an image or a sound, readable or not.
bool hasSampleExtension(StringRef path);

/// Whether `path` is an ONNX test-data folder.
bool isTestData(StringRef path);
std::string getTestInputPath(StringRef folder, size_t index);

/// The samples in `folder` and its subfolders. Fails if there are none.
Expected<std::vector<std::string>> findSamples(StringRef folder);

/// Whether the text file seems to list paths, and not to hold sentences.
Expected<bool> isPathList(StringRef path);

/// The samples that a text file lists. Fails if there are none.
Expected<std::vector<std::string>> readPathList(StringRef list);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_SAMPLEPATHS_H
