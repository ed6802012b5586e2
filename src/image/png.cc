#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <png.h>

#include <csetjmp>
#include <cstring>
#include <new>

#include "base/error.h"
#include "image/formats.h"

namespace ingot {
namespace {

// How ImageMagick and others keep metadata in text: a blank line, its kind, its length, then hex.
std::string RawProfile(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, absl::MaxSplits('\n', 3));
  std::string bytes;
  const bool is_hex =
      absl::HexStringToBytes(absl::StrReplaceAll(parts.back(), {{"\n", ""}}), &bytes);
  return is_hex ? bytes : "";
}

// The library reports an error by jumping back to Read(), so all that needs a destructor is here.
class PngReader {
 public:
  explicit PngReader(Bytes file)
      : rest_(file),
        state_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail,
                                      [](png_structp, const char*) {})),
        info_(png_create_info_struct(state_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&state_, &info_, nullptr); }

  Decoded Read() {
    if (info_ == nullptr) throw std::bad_alloc();
    // NOLINTNEXTLINE(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(state_)) != 0) {
      if (!has_pixels_) throw DataError("the PNG cannot be read: {}", message_);
    } else {
      ReadPixels();
      has_pixels_ = true;
      png_read_end(state_, info_);  // Metadata may follow the pixels.
    }
    ReadMetadata();
    return std::move(decoded_);
  }

 private:
  [[noreturn]] static void Fail(png_structp state, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(state))->message_ = message;
    png_longjmp(state, 1);
  }

  static void Take(png_structp state, uint8_t* out, size_t size) {
    Bytes& rest = static_cast<PngReader*>(png_get_io_ptr(state))->rest_;
    if (size > rest.size()) png_error(state, "the file is cut off");
    std::memcpy(out, rest.data(), size);
    rest = rest.subspan(size);
  }

  void ReadPixels() {
    png_set_read_fn(state_, this, Take);
    png_set_user_limits(state_, INT32_MAX, INT32_MAX);  // A Picture has its own.
    // Text may be compressed a thousandfold. Chunks past these limits are skipped.
    png_set_chunk_malloc_max(state_, 2 << 20);
    png_set_chunk_cache_max(state_, 128);
    png_read_info(state_, info_);
    const Picture& picture = decoded_.picture.emplace(png_get_image_width(state_, info_),
                                                      png_get_image_height(state_, info_));
    decoded_.has_opacity = (png_get_color_type(state_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                           png_get_valid(state_, info_, PNG_INFO_tRNS) != 0;
    png_set_expand(state_);
    png_set_strip_16(state_);
    png_set_gray_to_rgb(state_);
    png_set_filler(state_, UINT16_MAX, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(state_);
    png_read_update_info(state_, info_);
    for (size_t row = 0; row < passes * picture.height(); ++row)
      png_read_row(state_, picture.pixel(0, row % picture.height()), nullptr);
  }

  void ReadMetadata() {
    uint32_t size = 0;
    if (uint8_t* exif = nullptr; png_get_eXIf_1(state_, info_, &size, &exif) != 0)
      decoded_.exif.assign(exif, exif + size);
    png_text* texts = nullptr;
    const int count = png_get_text(state_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      const std::string_view key = text.key;
      if (key == "XML:com.adobe.xmp") decoded_.xmp = text.text;
      if (key == "Raw profile type exif" && size == 0) decoded_.exif = RawProfile(text.text);
    }
  }

  Bytes rest_;
  std::string message_;
  png_structp state_;
  png_infop info_;
  bool has_pixels_ = false;
  Decoded decoded_;
};

}  // namespace

Decoded DecodePng(Bytes file) { return PngReader(file).Read(); }

}  // namespace ingot
