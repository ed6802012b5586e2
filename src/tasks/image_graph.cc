#include "tasks/image_graph.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "graph/tensors.h"

namespace ingot {
namespace {

constexpr int kSide = 256;

// Overlapping discs whose sizes follow a power law, the "dead leaves" model of natural scenes.
// Later scenes are brighter, more colourful and sharper.
Picture Scene(int index, int count) {
  constexpr int kDiscs = 1500;
  std::mt19937 engine(index);
  const auto uniform = [&] { return static_cast<double>(engine()) / 0x1p32; };
  const double vividness = (index + 1.0) / count;
  Picture picture(kSide, kSide);
  for (int disc = 0; disc < kDiscs; ++disc) {
    const double radius = disc == 0 ? 2 * kSide : (9 - 6 * vividness) / std::sqrt(uniform() + 1e-3);
    const double centre_x = kSide * uniform();
    const double centre_y = kSide * uniform();
    const double grey = uniform() * (0.5 + vividness / 2);
    const double shading = (uniform() - 0.5) / radius / 2;
    std::array<double, 3> colour{};
    for (double& value : colour) value = grey + (uniform() - 0.5) * vividness * 0.6;
    const auto clamped = [](double at) {
      return static_cast<int>(std::clamp<double>(at, 0, kSide));
    };
    for (int y = clamped(centre_y - radius); y < clamped(centre_y + radius); ++y) {
      const double reach = std::sqrt(std::max(radius * radius - std::pow(y - centre_y, 2), 0.0));
      for (int x = clamped(centre_x - reach); x < clamped(centre_x + reach); ++x) {
        const double light = shading * (x + y - centre_x - centre_y);
        for (size_t c = 0; c < 3; ++c)
          picture.pixel(x, y)[c] =
              static_cast<uint8_t>(255 * std::clamp(colour[c] + light, 0.0, 1.0));
      }
    }
  }
  return picture;
}

// A blank page with one mark. Even areas give activations that no photograph has, and all their
// pixels are rounded alike, so their errors do not average out.
Picture Page() {
  Picture picture(kSide, kSide);
  std::ranges::fill(picture.bytes(), UINT8_MAX);
  std::fill_n(picture.pixel(kSide / 4, kSide / 4), picture.row_bytes() / 8, 0);
  return picture;
}

Shape InputShape(const Preprocessor& preprocessor) {
  return {1, static_cast<int64_t>(preprocessor.height()),
          static_cast<int64_t>(preprocessor.width()), 3};
}

}  // namespace

void SpecialiseToOneImage(Graph& graph, const Preprocessor& preprocessor) {
  if (graph.inputs.size() != 1) {
    throw DataError("the graph has {} inputs, but an image gives one", graph.inputs.size());
  }
  const auto [name, id] = std::exchange(graph.inputs, {})[0];
  const Value& declared = graph.values[id];
  const Shape shape = InputShape(preprocessor);
  const auto takes = [&](const Shape& given) {
    return std::ranges::equal(declared.shape, given, std::not_fn(Differ));
  };
  const Shape channels_first{1, 3, shape[1], shape[2]};
  const bool is_channels_first = !declared.known() || takes(channels_first);
  if (declared.known() && (!IsFloating(declared.dtype) || !(is_channels_first || takes(shape)))) {
    throw DataError("the input {:?} is {}, but preprocessor_config.json gives {}", name, declared,
                    Operand{DType::kFloat32, channels_first});
  }
  std::vector<Node> body = std::exchange(graph.nodes, {});
  ValueId pixels = graph.AddInput("pixels", DType::kFloat32, shape);
  if (is_channels_first)
    pixels = graph.Emit("Transpose", {pixels}, {{"perm", std::vector<int64_t>{0, 3, 1, 2}}});
  const DType dtype = declared.known() ? declared.dtype : DType::kFloat32;
  graph.nodes.push_back({"Cast", {pixels}, {id}, {{"to", static_cast<int64_t>(dtype)}}});
  std::ranges::move(body, std::back_inserter(graph.nodes));
}

Operand PixelOperand(Threads& threads, const Preprocessor& preprocessor, const Picture& picture,
                     Buffer& buffer) {
  Operand pixels{DType::kFloat32, InputShape(preprocessor)};
  pixels.data = buffer.Reserve(pixels.bytes());
  preprocessor.Apply(threads, picture, pixels.as<float>());
  return pixels;
}

std::vector<std::vector<Tensor>> ImageSamples(Threads& threads, const Preprocessor& preprocessor) {
  constexpr int kScenes = 4;
  std::vector<std::vector<Tensor>> samples;
  Buffer buffer;
  for (int i = 0; i <= kScenes; ++i) {
    const Picture picture = i < kScenes ? Scene(i, kScenes) : Page();
    samples.push_back({PixelOperand(threads, preprocessor, picture, buffer).Copy()});
  }
  return samples;
}

}  // namespace ingot
