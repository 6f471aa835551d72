//===- ImageOrientation.cpp - Turns photos upright ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ImageOrientation.h"

#include "quantopt/Support/StridedLoop.h"

#include <libexif/exif-data.h>

using namespace quantopt;

/// Returns the Exif orientation, from 1, for upright, to 8.
static unsigned readOrientation(StringRef exif) {
  if (exif.empty())
    return 1;
  std::unique_ptr<ExifData, void (*)(ExifData *)> data(exif_data_new(),
                                                       exif_data_unref);
  if (!data)
    throw std::bad_alloc();
  // libexif expects the header that the data has in a JPEG file.
  std::string block = (StringRef("Exif\0\0", 6) + exif).str();
  exif_data_load_data(data.get(), StringRef(block).bytes_begin(), block.size());
  // Only the first directory counts, since the second describes the thumbnail.
  const ExifEntry *entry =
      exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry || entry->components == 0 ||
      entry->size < exif_format_get_size(entry->format))
    return 1;
  ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_LONG)
    return exif_get_long(entry->data, order);
  return entry->format == EXIF_FORMAT_SHORT ? exif_get_short(entry->data, order)
                                            : 1;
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
