#include "image/decode.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "image/formats.h"

namespace ingot {
namespace {

Decoded DecodeByFormat(Bytes file) {
  const std::string_view text = AsText(file);
  if (text.starts_with("\xFF\xD8\xFF")) return DecodeJpeg(file);
  if (text.starts_with("\x89PNG")) return DecodePng(file);
  if (text.starts_with("RIFF") && text.size() >= 12 && text.substr(8, 4) == "WEBP")
    return DecodeWebp(file);
  throw DataError("{}",
                  text.empty() ? "the image is empty" : "it is not a JPEG, PNG or WebP image");
}

// EXIF is a TIFF header and a directory of 12-byte entries. Damaged metadata says nothing.
std::optional<uint32_t> ExifOrientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kLongType = 4;
  while (exif.starts_with("Exif") && exif.size() >= 6) exif.remove_prefix(6);
  const bool is_big_endian = exif.starts_with("MM");
  if (!is_big_endian && !exif.starts_with("II")) return std::nullopt;
  const auto number = [&](size_t at, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size && at + size <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (is_big_endian ? i : size - 1 - i)]);
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0, entry = directory + 2; i < number(directory, 2); ++i, entry += 12) {
    if (number(entry, 2) == kOrientationTag)
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return std::nullopt;
}

uint32_t XmpOrientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(key);
    if (at != xmp.npos && at + key.size() < xmp.size()) return xmp[at + key.size()] - '0';
  }
  return 1;
}

// What a transparent pixel stores is unseen, and differs from one program to the next.
void LayOverWhite(std::span<uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += kernels::kPixelBytes) {
    const unsigned opacity = bytes[i + 3];
    if (opacity == UINT8_MAX) continue;
    for (uint8_t& value : bytes.subspan(i, 3)) value = 255 - ((255 - value) * opacity + 127) / 255;
  }
}

// Orientations 5 to 8 swap the axes.
Picture Upright(const Picture& stored, uint32_t orientation) {
  // Columns are read in bands this wide, whose rows stay in cache from one to the next.
  constexpr size_t kBand = 64;
  const bool swaps = orientation >= 5;
  const bool flips_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture upright(swaps ? stored.height() : stored.width(),
                  swaps ? stored.width() : stored.height());
  for (size_t band = 0; band < upright.width(); band += kBand) {
    for (size_t y = 0; y < upright.height(); ++y) {
      for (size_t x = band; x < std::min(band + kBand, upright.width()); ++x) {
        const auto [across, down] = swaps ? std::pair(y, x) : std::pair(x, y);
        std::memcpy(upright.pixel(x, y),
                    stored.pixel(flips_x ? stored.width() - 1 - across : across,
                                 flips_y ? stored.height() - 1 - down : down),
                    kernels::kPixelBytes);
      }
    }
  }
  return upright;
}

}  // namespace

Picture DecodeImage(Bytes file) {
  auto [picture, exif, xmp, has_opacity] = DecodeByFormat(file);
  if (has_opacity) LayOverWhite(picture->bytes());
  const uint32_t orientation = ExifOrientation(exif).value_or(XmpOrientation(xmp));
  return orientation >= 2 && orientation <= 8 ? Upright(*picture, orientation)
                                              : *std::move(picture);
}

}  // namespace ingot
