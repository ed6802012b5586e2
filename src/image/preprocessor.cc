#include "image/preprocessor.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace ingot {
namespace {

struct Kind {
  std::string_view name;
  std::string_view model_types;
  // Where they differ from kCommonDefaults. "is_square" is what a size of one number means.
  std::string_view defaults;
};

constexpr std::string_view kCommonDefaults = R"({
    "do_resize": true, "size": 224, "is_square": true, "resample": 3, "do_center_crop": false,
    "crop_size": 224, "do_rescale": true, "rescale_factor": 0.00392156862745098,
    "do_normalize": true, "image_mean": 0.5, "image_std": 0.5})";
constexpr std::string_view kClipDefaults = R"({
    "is_square": false, "do_center_crop": true, "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711]})";
constexpr std::string_view kMobileNetDefaults =
    R"({"size": 256, "is_square": false, "resample": 2, "do_center_crop": true})";

// Other classes have steps of their own, so they are refused rather than guessed at.
constexpr auto kKinds = std::to_array<Kind>({
    {"Beit", "beit data2vec-vision", "{}"},
    {"Bit", "bit dinov2 dinov2_with_registers focalnet hiera", kClipDefaults},
    {"CLIP", "clip clip_vision_model", kClipDefaults},
    {"ConvNext", "convnext convnextv2 cvt regnet resnet",
     R"({"size": 384, "is_square": false, "crop_pct": 0.875})"},
    {"DeiT", "deit", R"({"size": 256, "do_center_crop": true})"},
    {"MobileNetV1", "mobilenet_v1", kMobileNetDefaults},
    {"MobileNetV2", "mobilenet_v2", kMobileNetDefaults},
    {"MobileViT", "mobilevit mobilevitv2",
     R"({"is_square": false, "do_center_crop": true, "crop_size": 256, "do_normalize": false,
         "do_flip_channel_order": true})"},
    {"Siglip", "siglip siglip_vision_model", "{}"},
    {"ViT", "vit swin swinv2 ijepa swiftformer vit_mae vit_msn", R"({"resample": 2})"},
});

const Kind& KindOf(const Json& config, std::string_view model_type) {
  std::optional<std::string> type = Find<std::string>(config, "image_processor_type");
  if (!type) type = Find<std::string>(config, "feature_extractor_type");
  const std::string name = absl::StrReplaceAll(
      type.value_or(""), {{"ImageProcessor", ""}, {"FeatureExtractor", ""}, {"Fast", ""}});
  for (const Kind& kind : kKinds) {
    const std::vector<std::string_view> types = absl::StrSplit(kind.model_types, ' ');
    if (type ? name == kind.name : std::ranges::count(types, model_type) > 0) return kind;
  }
  throw DataError("{}. These are supported: {}",
                  type ? fmt::format("the image processor {:?} is not supported", *type)
                       : "there is no \"image_processor_type\"",
                  fmt::join(kKinds | std::views::transform([](const Kind& kind) {
                              return fmt::format("{}ImageProcessor", kind.name);
                            }),
                            ", "));
}

size_t Side(const Json& value) {
  constexpr int kLongest = 8192;
  if (!value.is_number_integer() || value < 1 || value > kLongest)
    throw DataError("a size must be from 1 to {}, not {}", kLongest, value.dump());
  return value;
}

// The width and the height.
std::pair<size_t, size_t> BothSides(const Json& size) {
  if (size.is_array() && size.size() == 2) return {Side(size[1]), Side(size[0])};
  if (!size.is_object()) return {Side(size), Side(size)};
  if (!size.contains("width") || !size.contains("height"))
    throw DataError("the size {} is not supported", size.dump());
  return {Side(size["width"]), Side(size["height"])};
}

std::array<float, 3> PerChannel(const Json& config, std::string_view key) {
  if (Require<Json>(config, key).is_array()) return Require<std::array<float, 3>>(config, key);
  const auto value = Require<float>(config, key);
  return {value, value, value};
}

}  // namespace

Json Preprocessor::Completed(const Json& config, std::string_view model_type) {
  const Kind& kind = KindOf(config, model_type);
  Json completed = ParseJson(kCommonDefaults);
  completed.update(ParseJson(kind.defaults));
  // A class ignores the keys of other classes.
  for (const auto& [key, value] : completed.items())
    value = Find<Json>(config, key).value_or(value);
  if (Find<bool>(config, "do_pad") == true) throw DataError("\"do_pad\" is not supported");
  return completed;
}

Preprocessor::Preprocessor(const Json& config)
    : reverses_channels_(Find<bool>(config, "do_flip_channel_order").value_or(false)) {
  const auto filter = Require<size_t>(config, "resample");
  if (filter > static_cast<size_t>(Filter::kHamming))
    throw DataError("the resampling filter {} is not supported", filter);
  filter_ = static_cast<Filter>(filter);
  ReadSizes(config);
  ReadLevels(config);
}

void Preprocessor::ReadSizes(const Json& config) {
  // From this size on, ConvNeXt's processor squashes the image rather than crop it.
  constexpr size_t kSquashedSize = 384;
  if (Require<bool>(config, "do_resize")) {
    Json size = Require<Json>(config, "size");
    if (size.is_number() && !Require<bool>(config, "is_square")) size = {{"shortest_edge", size}};
    if (Find<Json>(size, "shortest_edge") && !Find<Json>(size, "longest_edge")) {
      shortest_edge_ = Side(size["shortest_edge"]);
    } else {
      std::tie(width_, height_) = resized_.emplace(BothSides(size));
    }
  }
  if (const auto share = Find<double>(config, "crop_pct"); share && shortest_edge_) {
    if (*share < 0.1 || *share > 10) throw DataError("\"crop_pct\" cannot be {}", *share);
    width_ = height_ = *std::exchange(shortest_edge_, std::nullopt);
    if (width_ >= kSquashedSize) {
      resized_ = {width_, height_};
    } else {
      shortest_edge_ = Side(static_cast<int64_t>(static_cast<double>(width_) / *share));
    }
  }
  if (Require<bool>(config, "do_center_crop"))
    std::tie(width_, height_) = BothSides(Require<Json>(config, "crop_size"));
  if (width_ == 0) throw DataError("it must resize or crop all images to one size");
}

void Preprocessor::ReadLevels(const Json& config) {
  const double factor =
      Require<bool>(config, "do_rescale") ? Require<double>(config, "rescale_factor") : 1;
  const bool normalizes = Require<bool>(config, "do_normalize");
  const std::array<float, 3> mean = PerChannel(config, "image_mean");
  const std::array<float, 3> deviation = PerChannel(config, "image_std");
  for (size_t c = 0; c < 3; ++c) {
    if (normalizes && deviation[c] == 0) throw DataError("\"image_std\" cannot be 0");
    for (int level = 0; level <= UINT8_MAX; ++level) {
      const auto scaled = static_cast<float>(level * factor);
      levels_[c][level] = normalizes ? (scaled - mean[c]) / deviation[c] : scaled;
    }
  }
}

void Preprocessor::Apply(Threads& threads, const Picture& picture, float* out) const {
  auto [across, down] = resized_.value_or(std::pair(picture.width(), picture.height()));
  if (shortest_edge_) {
    const size_t shortest = std::min(across, down);
    across = *shortest_edge_ * across / shortest;
    down = *shortest_edge_ * down / shortest;
  }
  const Picture fitted = Resample(threads, picture, filter_, {across, width_}, {down, height_});
  const size_t red = reverses_channels_ ? 2 : 0;
  const uint8_t* pixel = fitted.pixel(0, 0);
  for (size_t i = 0; i < width_ * height_; ++i, pixel += kernels::kPixelBytes, out += 3) {
    out[red] = levels_[0][pixel[0]];
    out[1] = levels_[1][pixel[1]];
    out[2 - red] = levels_[2][pixel[2]];
  }
}

}  // namespace ingot
