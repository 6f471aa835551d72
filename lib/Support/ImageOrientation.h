//===- ImageOrientation.h - Turns photos upright ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H
#define QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Turns `[height, width, channels]` pixels as the TIFF structure in `exif`
/// says. Like viewers, it ignores one that is damaged.
Tensor turnUpright(const Tensor &pixels, StringRef exif);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H
