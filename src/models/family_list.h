#pragma once

// Every family: its builder, which has a file of its own, and its row.

#include <array>

#include "models/image_blocks.h"

namespace ingot {

enum class Positions { kFromZero, kPastPadding, kRotary };

struct TextFamily {
  std::string_view model_type;
  ValueId (*build)(Blocks&, const Config&, Head);
  Positions positions = Positions::kFromZero;
  int64_t default_positions = 512;
  bool labels_every_token = false;
};

// The builders return the head's output, which for kSpan is [batch, length, 2].
ValueId Bert(Blocks& b, const Config& config, Head head);
ValueId Deberta(Blocks& b, const Config& config, Head head);
ValueId DistilBert(Blocks& b, const Config& config, Head head);
ValueId Electra(Blocks& b, const Config& config, Head head);
ValueId ModernBert(Blocks& b, const Config& config, Head head);
ValueId MpNet(Blocks& b, const Config& config, Head head);
ValueId NomicBert(Blocks& b, const Config& config, Head head);
ValueId PrivacyFilter(Blocks& b, const Config& config, Head head);
ValueId Qwen3(Blocks& b, const Config& config, Head head);
ValueId Roberta(Blocks& b, const Config& config, Head head);

inline constexpr auto kTextFamilies = std::to_array<TextFamily>({
    {"bert", Bert},
    {"camembert", Roberta, Positions::kPastPadding},
    {"deberta-v2", Deberta},
    {"distilbert", DistilBert},
    {"electra", Electra},
    {"modernbert", ModernBert, Positions::kRotary, 8192},
    {"mpnet", MpNet, Positions::kPastPadding},
    {"nomic_bert", NomicBert, Positions::kRotary, 2048},
    {"openai_privacy_filter", PrivacyFilter, Positions::kRotary, 131072, true},
    {"qwen3", Qwen3, Positions::kRotary, 32768},
    {"roberta", Roberta, Positions::kPastPadding},
    {"xlm-roberta", Roberta, Positions::kPastPadding},
});

struct ImageFamily {
  std::string_view model_type;
  ValueId (*build)(ImageBlocks&, const Config&, Head);
};

ValueId ConvNext(ImageBlocks& b, const Config& config, Head head);
ValueId Dinov2(ImageBlocks& b, const Config& config, Head head);
ValueId ResNet(ImageBlocks& b, const Config& config, Head head);
ValueId Swin(ImageBlocks& b, const Config& config, Head head);
ValueId Vit(ImageBlocks& b, const Config& config, Head head);

inline constexpr auto kImageFamilies = std::to_array<ImageFamily>({
    {"convnext", ConvNext},
    {"dinov2", Dinov2},
    {"resnet", ResNet},
    {"swin", Swin},
    {"vit", Vit},
});

}  // namespace ingot
