#include "trials.h"

#include <array>

#include "base/bytes.h"
#include "graph/tensors.h"
#include "harness.h"

namespace ingot::fuzz {

Tensor Filled(DType dtype, const std::vector<int64_t>& shape) {
  const Tensor numbers(DType::kUint8, shape);
  const size_t count = numbers.bytes().size();
  if (count > 1 << 16) throw UsageError("the input is too large to be worth a run");
  if (dtype == DType::kString)
    return Tensor::Strings(shape, std::vector<std::string>(count, "a b"));
  for (size_t i = 0; i < count; ++i) numbers.mutable_data()[i] = std::byte(i % 3 != 2);
  return Converted(numbers, dtype);
}

void Read(std::span<const Tensor> tensors) {
  static std::string copy;
  for (const Tensor& tensor : tensors) {
    copy = AsText(tensor.bytes());
    if (IsContainer(tensor.dtype())) Read(tensor.elements<Tensor>());
    if (tensor.dtype() != DType::kString) continue;
    for (const StringElement text : tensor.elements<StringElement>()) copy = TextOf(text);
  }
}

void UseEveryWay(const Model& model) {
  // One grey pixel.
  constexpr char kPng[] =
      "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\0\0\0\0\x3a\x7e\x9b\x55"
      "\0\0\0\nIDAT\x78\x9c\x63\x68\0\0\0\x82\0\x81\x77\xcd\x72\xb6";
  const std::array<Image, 1> images{std::as_bytes(std::span(kPng))};
  const std::array<std::string_view, 2> texts{"the [MASK] of a dogs é. the dog of a dog", "[MASK]"};
  const std::array questions{Question{"a", texts[0]}};
  Try([&] { model.info().ToJson(); });
  Try([&] { model.Embed(texts); });
  Try([&] { model.Embed(images); });
  Try([&] { model.EmbedTokens(texts); });
  Try([&] { model.Rerank("a", texts); });
  Try([&] { model.Classify(texts); });
  Try([&] { model.Classify(texts, {.labels = {"a", "dog"}}); });
  Try([&] { model.Classify(images); });
  Try([&] { model.Entities(texts); });
  Try([&] { model.Redact(texts); });
  Try([&] { model.Answer(questions); });
  Try([&] { model.FillMask(texts); });
  Try([&] { model.Run({texts}); });
}

}  // namespace ingot::fuzz
