//===- PackedFiles.h - The zip that follows a model -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_LITERT_PACKEDFILES_H
#define QUANTOPT_LIB_TARGET_LITERT_PACKEDFILES_H

#include "quantopt/Support/Shape.h"

#include <string>

// A model may be followed by a zip of files, such as its labels. The zip's
// offsets count from the start of the model.

namespace quantopt::litert_file {

/// Returns the zip at the end of `bytes` as a file of its own, or nothing.
std::string takePackedFiles(StringRef bytes);

/// Returns `zip` with its offsets moved, so that it can follow `position` other
/// bytes.
std::string placePackedFiles(StringRef zip, uint32_t position);

} // namespace quantopt::litert_file

#endif // QUANTOPT_LIB_TARGET_LITERT_PACKEDFILES_H
