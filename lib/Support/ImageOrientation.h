//===- ImageOrientation.h - Turns photos upright ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H
#define QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Rotates and flips `[height, width, channels]` pixels as the TIFF structure
/// in `exif` says. Like image viewers, it ignores a damaged structure.
Tensor turnUpright(const Tensor &pixels, StringRef exif);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_IMAGEORIENTATION_H
