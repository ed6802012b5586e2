// Attention, and the rotary positions that go with it.

#include "ops/attention.h"

#include <algorithm>

#include "base/sizes.h"
#include "kernels/rows.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

struct Attention {
  // All heads take one stretch of a long sequence while its rows are in cache.
  static constexpr size_t kQueriesPerTask = 576;

  AttentionSettings settings;

  bool may_round;

  explicit Attention(const Node& node)
      : settings(AttentionSettings::From(node)),
        may_round(node.Text("compute", "fp32") != "fp32") {}

  static const Dim& Length(const Operand& x) { return x.shape[x.rank() - 2]; }

  void Infer(Inputs in, Outputs out) const {
    const std::array widths{CheckedMultiply(settings.heads, settings.key_size),
                            CheckedMultiply(settings.key_heads, settings.key_size),
                            CheckedMultiply(settings.key_heads, settings.value_size)};
    for (size_t i = 0; i < widths.size(); ++i) {
      RequireFloat32(in[i]);
      RequireRank(in[i], 3, i == 0 ? 3 : 4);
      Agreed(in[i].shape[0], in[0].shape[0], "the batch sizes");
      if (in[i].rank() == 4) {
        Agreed(in[i].shape[1], settings.key_heads, "the numbers of heads");
        Agreed(in[i].shape[3], widths[i] / settings.key_heads, "the sizes of a head");
      } else if (!ProvablyAtMost(CheckedAdd(settings.first_columns[i], widths[i]),
                                 in[i].shape[2])) {
        throw DataError("{} is too narrow for its heads", in[i]);
      }
    }
    const Shape scores{in[0].shape[0], settings.heads, in[0].shape[1],
                       Agreed(Length(in[1]), Length(in[2]), "the numbers of keys and values")};
    if (const Operand* bias = in.Find(3)) {
      RequireFloat32(*bias);
      RequireRank(*bias, 0, 4);
      const Shape both = Broadcast(scores, bias->shape);
      for (size_t i = 0; i < 4; ++i) Agreed(both[i], scores[i], "the sizes of the bias and scores");
    }
    if (const Operand* sinks = in.Find(4)) {
      RequireFloat32(*sinks);
      Agreed(Count(sinks->shape), settings.heads, "the numbers of sinks and heads");
    }
    out[0].Set(DType::kFloat32, {scores[0], scores[2], Dim(settings.heads) * settings.value_size});
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t heads = settings.heads;
    const size_t group = heads / settings.key_heads;
    // A bias that is the same for all of a query's keys changes nothing, unless it is not finite.
    const Operand* bias = in.Find(3);
    std::vector<float> stretched;
    Operand wide;
    if (bias != nullptr && (bias->rank() == 0 || bias->shape.back() != Length(in[1]))) {
      for (const float x : bias->elements<float>())
        stretched.insert(stretched.end(), static_cast<size_t>(Length(in[1]).value()), x);
      wide = {bias->dtype, Broadcast(bias->shape, {Length(in[1])}),
              reinterpret_cast<std::byte*>(stretched.data())};
      bias = &wide;
    }
    const Sizes bias_strides = bias != nullptr ? BroadcastStrides(*bias, 4) : Sizes(4, 0);

    const size_t parts = DivideUp(in[0].size(1), kQueriesPerTask);
    // Heads that share their keys prepare them once, unless that would leave a thread idle.
    const size_t together =
        in[0].size(0) * parts * settings.key_heads >= threads.count() ? group : 1;
    threads.ParallelFor(in[0].size(0) * parts * heads / together, [&](size_t task) {
      const size_t item = task * together / heads / parts;
      const size_t first_query = task * together / heads % parts * kQueriesPerTask;
      const size_t head = task * together % heads;
      const auto rows = [&](size_t input, size_t column) -> kernels::StridedRows {
        const Operand& x = in[input];
        if (x.rank() == 4)
          return {x.as<float>() + item * x.count(1, 4) + column * x.size(2), x.size(3)};
        return {x.as<float>() + item * x.count(1, 3) + settings.first_columns[input] + column,
                x.size(2)};
      };
      kernels::Attend({
          .count = together,
          .queries = rows(0, head * settings.key_size),
          .keys = rows(1, head / group * settings.key_size),
          .values = rows(2, head / group * settings.value_size),
          .bias = {bias != nullptr
                       ? bias->as<float>() + item * bias_strides[0] + head * bias_strides[1]
                       : nullptr,
                   static_cast<size_t>(bias_strides[2])},
          .bias_head_stride = static_cast<size_t>(bias_strides[1]),
          .sinks = in.Find(4) != nullptr ? in[4].as<float>() + head : nullptr,
          .out = out[0].as<float>() + item * out[0].count(1, 3) + head * settings.value_size,
          .out_stride = out[0].size(2),
          .first_query = first_query,
          .end_query = std::min(first_query + kQueriesPerTask, in[0].size(1)),
          .key_count = static_cast<size_t>(Length(in[1]).value()),
          .key_size = static_cast<size_t>(settings.key_size),
          .value_size = static_cast<size_t>(settings.value_size),
          .scale = settings.scale,
          .band = settings.band,
          .zero_if_blind = settings.zero_if_blind,
          .may_round = may_round,
      });
    });
  }
};

// ingot.Rotary(x, cosines, sines) turns pairs of elements in each head, where x is
// [batch, length, heads * size] and the tables are [batch or 1, length, angles]. The attribute
// "pairing" is "halves", "shared-halves" or "neighbours"; see kernels::Pairing. With the attribute
// "span", a first and an end, only those of x are taken.
struct Rotary {
  kernels::Pairing pairing;

  std::vector<int64_t> columns;

  explicit Rotary(const Node& node)
      : pairing(
            Choice<kernels::Pairing>(node, "pairing", {"halves", "shared-halves", "neighbours"})),
        columns(node.Ints("span").value_or(std::vector<int64_t>())) {}
  Dim HeadSize(Inputs in) const {
    return in[1].shape[2] * (pairing == kernels::Pairing::kHalves ? 1 : 2);
  }

  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < 3; ++i) {
      RequireFloat32(in[i]);
      RequireRank(in[i], 3, 3);
      Agreed(in[i].shape[1], in[0].shape[1], "the lengths");
    }
    for (size_t axis = 0; axis < 3; ++axis)
      Agreed(in[1].shape[axis], in[2].shape[axis], "the sizes of the cosines and sines");
    if (in[1].shape[0] != 1) Agreed(in[1].shape[0], in[0].shape[0], "the batch sizes");
    const Dim width = columns.empty() ? in[0].shape[2] : columns.back() - columns.front();
    if (!columns.empty() && (columns[0] < 0 || columns.back() < columns[0] ||
                             !ProvablyAtMost(columns.back(), in[0].shape[2]))) {
      throw DataError("the columns are outside {}", in[0]);
    }
    if (!in[1].shape[2].is_concrete() || !Dim::Quotient(HeadSize(in), 2) ||
        !Dim::Quotient(width, HeadSize(in))) {
      throw DataError("the angles {} do not fit the heads of {}", in[1], in[0]);
    }
    out[0].Set(DType::kFloat32, {in[0].shape[0], in[0].shape[1], width});
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t width = out[0].size(2);
    const float* x = in[0].as<float>() + (columns.empty() ? 0 : columns[0]);
    const size_t size = HeadSize(in).value();
    threads.ParallelRanges(in[0].count(0, 2), kElementGrain / width, [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        const size_t angles = row % in[1].count(0, 2) * in[1].size(2);
        for (size_t at = 0; at < width; at += size) {
          kernels::Rotate(pairing, x + row * in[0].size(2) + at, in[1].as<float>() + angles,
                          in[2].as<float>() + angles, size / 2,
                          out[0].as<float>() + row * width + at);
        }
      }
    });
  }
};

}  // namespace

AttentionSettings AttentionSettings::From(const Node& node) {
  constexpr int64_t kUnlimited = kernels::Band::kUnlimited;
  const int64_t heads = node.Int("heads");
  const int64_t key_size = node.Int("key_size");
  AttentionSettings settings{
      .heads = heads,
      .key_heads = node.Int("key_heads", heads),
      .key_size = key_size,
      .value_size = node.Int("value_size", key_size),
      .scale = node.Float("scale"),
      .band = {std::min(node.Int("before", kUnlimited), kUnlimited),
               std::min(node.Int("after", kUnlimited), kUnlimited)},
      .zero_if_blind = node.Int("zero_if_blind", 0) != 0,
      .first_columns = node.Ints("first_columns").value_or(std::vector<int64_t>(3))};
  if (std::min({heads, settings.key_heads, key_size, settings.value_size}) <= 0 ||
      heads % settings.key_heads != 0 || settings.first_columns.size() != 3 ||
      std::min({std::ranges::min(settings.first_columns), settings.band.before,
                settings.band.after}) < 0) {
    throw DataError("the heads, their sizes or the band are not valid");
  }
  return settings;
}

Attributes AttentionSettings::ToAttributes() const {
  Attributes attributes{{"heads", heads}, {"key_size", key_size}, {"scale", scale}};
  if (key_heads != heads) attributes["key_heads"] = key_heads;
  if (value_size != key_size) attributes["value_size"] = value_size;
  if (band.before < kernels::Band::kUnlimited) attributes["before"] = band.before;
  if (band.after < kernels::Band::kUnlimited) attributes["after"] = band.after;
  if (zero_if_blind) attributes["zero_if_blind"] = 1;
  if (std::ranges::max(first_columns) > 0) attributes["first_columns"] = first_columns;
  return attributes;
}

void AddAttention(Registry& registry) {
  registry.Add<Attention>("ingot.Attention");
  registry.Add<Rotary>("ingot.Rotary");
}

}  // namespace ingot
