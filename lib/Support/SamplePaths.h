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
/// Whether `path` has the extension of an array, an image or a sound, even in a
/// format that we cannot read.
bool hasSampleExtension(StringRef path);

/// Whether `path` is an ONNX test-data folder.
bool isTestData(StringRef path);
std::string getTestInputPath(StringRef folder, size_t index);

/// Returns the samples in `folder` and below, and fails if there are none.
Expected<std::vector<std::string>> findSamples(StringRef folder);

/// Whether the text file seems to list paths, and not to hold sentences.
Expected<bool> isPathList(StringRef path);

/// Returns the samples that a text file lists, and fails if there are none.
Expected<std::vector<std::string>> readPathList(StringRef list);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_SAMPLEPATHS_H
