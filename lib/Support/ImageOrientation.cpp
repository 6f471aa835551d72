//===- ImageOrientation.cpp - Turns photos upright ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ImageOrientation.h"

#include "quantopt/Support/StridedLoop.h"
#include "llvm/Support/DataExtractor.h"

using namespace quantopt;

/// From 1, for upright, to 8.
static unsigned readOrientation(StringRef exif) {
  constexpr uint16_t kOrientationTag = 0x112;
  constexpr uint64_t kEntrySize = 12;
  // Past the end, it reads zeros.
  llvm::DataExtractor data(exif, /*IsLittleEndian=*/exif.starts_with("II"), 4);
  auto read16 = [&](uint64_t at) { return data.getU16(&at); };
  uint64_t header = 4;
  uint64_t directory = data.getU32(&header);
  for (uint64_t index = 0; index < read16(directory); ++index)
    if (uint64_t entry = directory + 2 + index * kEntrySize;
        read16(entry) == kOrientationTag)
      return read16(entry + 8);
  return 1;
}

Tensor quantopt::turnUpright(const Tensor &pixels, StringRef exif) {
  unsigned orientation = readOrientation(exif);
  if (orientation < 2 || orientation > 8)
    return pixels;

  TensorDesc desc = pixels.getDesc();
  StridedView view{desc.getStrides()};
  if (orientation >= 5) {
    std::swap(desc.shape[0], desc.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
  }
  auto flip = [&](size_t axis) {
    view.offset += (desc.shape[axis] - 1) * view.strides[axis];
    view.strides[axis] = -view.strides[axis];
  };
  if (orientation % 4 == 3 || orientation % 4 == 0)
    flip(0);
  if (orientation % 4 == 2 || orientation % 4 == 3)
    flip(1);

  Tensor upright(desc);
  StridedCopy(desc.shape, desc.elementType, view, {desc.getStrides()})
      .run(pixels, upright);
  return upright;
}
