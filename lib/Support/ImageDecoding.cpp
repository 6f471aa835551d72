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
#include <bit>
#include <jerror.h>
#include <jpeglib.h>
#include <png.h>

using namespace quantopt;

static Expected<Tensor> allocatePixels(int64_t height, int64_t width,
                                       ElementType type = ElementType::U8) {
  TensorDesc desc{type, {height, width, 4}};
  QO_TRY(checkLimit(Limit::DecompressedSize,
                    static_cast<int64_t>(desc.getByteSize())));
  return Tensor::allocate(desc);
}

/// Finds the Exif chunk, which libpng misses if it follows the pixels.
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

namespace {

/// Gives the stored values, as Pillow does: without gamma, and with 16 bits
/// only for plain grey. libpng reports failure by a jump, so each step that may
/// fail is a function without objects to destroy.
class PngDecoder {
public:
  explicit PngDecoder(StringRef bytes) : bytes(bytes), unread(bytes) {}
  PngDecoder(const PngDecoder &) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  Expected<Tensor> decode() {
    if (!info || !readHeader())
      return getFailure();
    QO_ASSIGN(Tensor pixels, allocatePixels(png_get_image_height(png, info),
                                            png_get_image_width(png, info),
                                            png_get_bit_depth(png, info) == 16
                                                ? ElementType::U16
                                                : ElementType::U8));
    if (!readRows(pixels.getData<png_byte>()))
      return getFailure();
    return turnUpright(pixels, findPngExif(bytes));
  }

private:
  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
  [[noreturn]] static void fail(png_structp png, png_const_charp text) {
    static_cast<PngDecoder *>(png_get_error_ptr(png))->message = text;
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep into, size_t size) {
    StringRef &unread = static_cast<PngDecoder *>(png_get_io_ptr(png))->unread;
    if (size > unread.size())
      png_error(png, "it is truncated");
    std::copy_n(unread.bytes_begin(), size, into);
    unread = unread.drop_front(size);
  }

  bool readHeader() {
    if (setjmp(png_jmpbuf(png)))
      return false;
    png_set_read_fn(png, this, read);
    png_read_info(png, info);
    if (png_get_color_type(png, info) != PNG_COLOR_TYPE_GRAY)
      png_set_strip_16(png);
    if (std::endian::native == std::endian::little)
      png_set_swap(png);
    png_set_expand(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    numPasses = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    return true;
  }

  bool readRows(png_bytep pixels) {
    if (setjmp(png_jmpbuf(png)))
      return false;
    for (int pass = 0; pass < numPasses; ++pass)
      for (size_t row = 0; row < png_get_image_height(png, info); ++row)
        png_read_row(png, pixels + row * png_get_rowbytes(png, info), nullptr);
    return true;
  }
  // NOLINTEND(modernize-avoid-setjmp-longjmp)

  Error getFailure() { return makeError("is a damaged PNG ({0})", message); }

  StringRef bytes, unread;
  std::string message;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                           [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  int numPasses = 1;
};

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
    return PngDecoder(bytes).decode();
  if (bytes.starts_with("\xFF\xD8"))
    return JpegDecoder().decode(bytes);
  return makeError("is neither a JPEG nor a PNG image");
}
