//===- MediaSamples.h - Opens text and sound ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_MEDIASAMPLES_H
#define QUANTOPT_LIB_SUPPORT_MEDIASAMPLES_H

#include "quantopt/Support/SampleFiles.h"

namespace quantopt {

/// Whether the model reads tokens, so that a text file may hold its sentences.
bool takesTokens(ArrayRef<InputSpec> inputs);

Expected<SampleSourcePtr> openText(StringRef path, ArrayRef<InputSpec> inputs,
                                   const SampleFileOptions &options);

/// `paths` are the clips that `path` holds or lists.
Expected<SampleSourcePtr> openSounds(StringRef path,
                                     ArrayRef<std::string> paths,
                                     ArrayRef<InputSpec> inputs,
                                     const SampleFileOptions &options);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_MEDIASAMPLES_H
