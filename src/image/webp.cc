#include <webp/demux.h>

#include <algorithm>

#include "base/error.h"
#include "image/formats.h"

namespace ingot {
namespace {

std::string Chunk(const WebPDemuxer* container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(container, name, 1, &found) == 0) return "";
  std::string bytes(found.chunk.bytes, found.chunk.bytes + found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return bytes;
}

}  // namespace

// The decoder of animations also reads still images, and places a first frame on its canvas.
Decoded DecodeWebp(Bytes file) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  const auto require = [](bool holds) {
    if (!holds) throw DataError("the WebP cannot be read: it is damaged or cut off");
  };
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> container(WebPDemux(&data),
                                                                           WebPDemuxDelete);
  require(container != nullptr);
  Picture picture(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH),
                  WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT));
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* canvas = nullptr;
  int time = 0;
  require(decoder != nullptr && WebPAnimDecoderGetNext(decoder.get(), &canvas, &time) != 0);
  std::copy_n(canvas, picture.bytes().size(), picture.bytes().begin());
  return {std::move(picture), Chunk(container.get(), "EXIF"), Chunk(container.get(), "XMP "),
          (WebPDemuxGetI(container.get(), WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG) != 0};
}

}  // namespace ingot
