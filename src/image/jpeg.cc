#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/error.h"
#include "image/formats.h"

namespace ingot {
namespace {

// Files store the inverse of each ink, as Adobe's programs do.
void InksToLight(std::span<uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += kernels::kPixelBytes) {
    const unsigned light = bytes[i + 3];
    for (uint8_t& value : bytes.subspan(i, 3)) value = (value * light + 127) / 255;
  }
}

// The library reports an error by jumping back to Read(), so all that needs a destructor is here.
class JpegReader {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = Fail;
    // Other faults, such as stray bytes, are common in files that every viewer shows.
    errors_.emit_message = [](j_common_ptr state, int) {
      if (state->err->msg_code == JWRN_JPEG_EOF) Fail(state);
    };
    // Each scan of a progressive file goes over the whole image, however few bytes it has.
    progress_.progress_monitor = [](j_common_ptr state) {
      constexpr int kMostScans = 500;
      if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans)
        ERREXIT1(state, JERR_BAD_PROG_SCRIPT, kMostScans);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&state_); }

  Decoded Read(Bytes file) {
    // NOLINTNEXTLINE(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
    if (setjmp(failure_) != 0) throw DataError("the JPEG cannot be read: {}", message_.data());
    jpeg_create_decompress(&state_);
    state_.progress = &progress_;
    jpeg_mem_src(&state_, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_save_markers(&state_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&state_, TRUE);
    ReadMetadata();
    const Picture& picture = decoded_.picture.emplace(state_.image_width, state_.image_height);
    const bool has_inks = state_.num_components == 4;
    if (has_inks && state_.saw_Adobe_marker == FALSE)
      throw DataError("the JPEG is CMYK with no Adobe marker, so it may or may not be a negative");
    state_.out_color_space = has_inks ? JCS_CMYK : JCS_EXT_RGBX;
    jpeg_start_decompress(&state_);
    while (state_.output_scanline < state_.output_height) {
      uint8_t* row = picture.pixel(0, state_.output_scanline);
      jpeg_read_scanlines(&state_, &row, 1);
    }
    if (has_inks) InksToLight(picture.bytes());
    return std::move(decoded_);
  }

 private:
  [[noreturn]] static void Fail(j_common_ptr state) {
    auto& self = *static_cast<JpegReader*>(state->client_data);
    state->err->format_message(state, self.message_.data());
    std::longjmp(self.failure_, 1);  // NOLINT(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
  }

  void ReadMetadata() {
    for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
      (text.starts_with("Exif") ? decoded_.exif : decoded_.xmp) += text;
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf failure_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  Decoded decoded_;
};

}  // namespace

Decoded DecodeJpeg(Bytes file) { return JpegReader().Read(file); }

}  // namespace ingot
