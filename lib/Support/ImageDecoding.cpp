//===- ImageDecoding.cpp - JPEG and PNG -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Image.h"
#include "quantopt/Support/Limits.h"

#include <csetjmp>
#include <cstdio>

#include "ImageOrientation.h"
#include "llvm/Support/Endian.h"
#include <jerror.h>
#include <jpeglib.h>
#include <png.h>

using namespace quantopt;

static Expected<Tensor> allocatePixels(int64_t height, int64_t width) {
  TensorDesc desc{ElementType::U8, {height, width, 4}};
  QO_TRY(checkLimit(Limit::DecompressedSize, desc.getNumElements()));
  return Tensor::allocate(desc);
}

/// libpng's simple interface shows no chunks.
static StringRef findPngExif(StringRef bytes) {
  constexpr size_t kSignatureSize = 8;
  // The length, the type and the checksum.
  constexpr size_t kFrameSize = 12;
  for (bytes = bytes.substr(kSignatureSize); bytes.size() >= kFrameSize;) {
    size_t length = llvm::support::endian::read32be(bytes.data());
    if (bytes.substr(4, 4) == "eXIf")
      return bytes.substr(8, length);
    bytes = bytes.substr(length + kFrameSize);
  }
  return "";
}

static Expected<Tensor> decodePng(StringRef bytes) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  std::unique_ptr<png_image, void (*)(png_imagep)> guard(&image,
                                                         png_image_free);
  auto failure = [&] {
    return makeError("is a damaged PNG ({0})", StringRef(image.message));
  };
  if (!png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()))
    return failure();
  image.format = PNG_FORMAT_RGBA;
  // Otherwise 16-bit samples count as linear light, and come out brighter.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  QO_ASSIGN(Tensor pixels, allocatePixels(image.height, image.width));
  if (!png_image_finish_read(&image, nullptr, pixels.getData(), 0, nullptr))
    return failure();
  return turnUpright(pixels, findPngExif(bytes));
}

namespace {

/// libjpeg reports failure by a jump, so each step that may fail is a function
/// without objects to destroy.
class JpegDecoder {
public:
  JpegDecoder() {
    info.err = jpeg_std_error(&errors);
    errors.error_exit = fail;
    // Lost data is only a warning to libjpeg, which fills in grey.
    errors.emit_message = [](j_common_ptr common, int) {
      if (llvm::is_contained<int>({JWRN_JPEG_EOF, JWRN_HIT_MARKER,
                                   JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC,
                                   JWRN_BOGUS_PROGRESSION},
                                  common->err->msg_code))
        fail(common);
    };
    info.client_data = this;
  }
  JpegDecoder(const JpegDecoder &) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info); }

  Expected<Tensor> decode(StringRef bytes) {
    if (!readHeader(bytes))
      return getFailure();
    QO_ASSIGN(Tensor pixels,
              allocatePixels(info.image_height, info.image_width));
    if (!readRows(pixels.getData<uint8_t>()))
      return getFailure();
    if (info.out_color_space == JCS_CMYK)
      convertFromCmyk(pixels.getValues<uint8_t>());
    return turnUpright(pixels, findExif());
  }

private:
  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
  [[noreturn]] static void fail(j_common_ptr common) {
    auto *self = static_cast<JpegDecoder *>(common->client_data);
    common->err->format_message(common, self->message);
    std::longjmp(self->escape, 1);
  }

  bool readHeader(StringRef bytes) {
    if (setjmp(escape))
      return false;
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, bytes.bytes_begin(), bytes.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&info, TRUE);
    if (info.out_color_space != JCS_CMYK)
      info.out_color_space = JCS_EXT_RGBA;
    return true;
  }

  bool readRows(uint8_t *pixels) {
    if (setjmp(escape))
      return false;
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      JSAMPROW row =
          pixels + size_t(4) * info.output_width * info.output_scanline;
      jpeg_read_scanlines(&info, &row, 1);
    }
    return true;
  }
  // NOLINTEND(modernize-avoid-setjmp-longjmp)

  StringRef findExif() const {
    for (jpeg_saved_marker_ptr marker = info.marker_list; marker;
         marker = marker->next)
      if (StringRef data(reinterpret_cast<const char *>(marker->data),
                         marker->data_length);
          data.consume_front(StringRef("Exif\0\0", 6)))
        return data;
    return "";
  }

  /// JPEG files store the inks inverted.
  static void convertFromCmyk(llvm::MutableArrayRef<uint8_t> values) {
    for (size_t at = 0; at < values.size(); at += 4) {
      int black = std::exchange(values[at + 3], 255);
      for (uint8_t &ink : values.slice(at, 3))
        ink = (ink * black + 127) / 255;
    }
  }

  Error getFailure() {
    return makeError("is a damaged JPEG ({0})", StringRef(message));
  }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  std::jmp_buf escape{};
  char message[JMSG_LENGTH_MAX] = {};
};

} // namespace

Expected<Tensor> quantopt::decodeImage(StringRef bytes) {
  if (bytes.starts_with("\x89PNG"))
    return decodePng(bytes);
  if (bytes.starts_with("\xFF\xD8"))
    return JpegDecoder().decode(bytes);
  return makeError("is neither a JPEG nor a PNG image");
}
