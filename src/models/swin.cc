// Swin attends within square windows, which every second block shifts by half their side. Padding,
// shifting and cutting into windows are together one Gather of the tokens, and another undoes them.

#include <algorithm>

#include "base/sizes.h"
#include "graph/tensors.h"
#include "models/family_list.h"

namespace ingot {
namespace {

constexpr float kDefaultEpsilon = 1e-5f;

struct Place {
  int64_t y;
  int64_t x;
};

// A place outside the grid gives a token of zeros.
ValueId TokensAt(ImageBlocks& b, ValueId x, Grid grid, const std::vector<Place>& places) {
  std::vector<int64_t> indices(places.size());
  std::ranges::transform(places, indices.begin(), [&](Place p) {
    return p.y < grid.height && p.x < grid.width ? p.y * grid.width + p.x : grid.count();
  });
  if (std::ranges::max(indices) == grid.count())
    x = b.graph().Emit("Pad", {x, b.graph().Ints({0, 0, 0, 0, 1, 0})});
  return b.graph().Emit("Gather", {x, b.graph().Ints(indices)}, {{"axis", 1}});
}

struct Windows {
  Windows(Grid grid, int64_t most_side, bool is_shifted)
      : side(std::min({most_side, grid.height, grid.width})),
        shift(is_shifted && std::min(grid.height, grid.width) > most_side ? side / 2 : 0),
        area(side * side) {
    const Grid padded{RoundUp(grid.height, side), RoundUp(grid.width, side)};
    for (int64_t i = 0; i < padded.count(); ++i) {
      const int64_t window = i / area;
      const int64_t y = window / (padded.width / side) * side + i % area / side + shift;
      const int64_t x = window % (padded.width / side) * side + i % side + shift;
      places.push_back({y % padded.height, x % padded.width});
      wraps.push_back(2 * (y / padded.height) + x / padded.width);
    }
  }

  int64_t side;
  int64_t shift;
  int64_t area;
  std::vector<Place> places;   // Window by window.
  std::vector<int64_t> wraps;  // Which edges the shift took each across.
};

// [windows of the batch, or 1, heads, area, area]
ValueId Bias(ImageBlocks& b, const std::string& table_name, const Windows& windows) {
  Graph& graph = b.graph();
  const int64_t side = windows.side;
  const int64_t area = windows.area;
  const ValueId table = b.Floats(table_name);
  if (graph.values[table].rank() != 2 ||
      graph.values[table].shape[0] != (2 * side - 1) * (2 * side - 1)) {
    throw DataError("{:?} does not fit windows of {} patches a side", table_name, side);
  }
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < area; ++i) {
    for (int64_t j = 0; j < area; ++j)
      offsets.push_back((i / side - j / side + side - 1) * (2 * side - 1) + i % side - j % side +
                        side - 1);
  }
  const ValueId indices = graph.Constant(MakeTensor<int64_t>({1, area, area}, offsets));
  const ValueId bias = b.Transpose(graph.Emit("Gather", {table, indices}), {0, 3, 1, 2});
  if (windows.shift == 0) return bias;

  // Tokens from opposite edges share a window, but are not neighbours.
  std::vector<float> mask;
  for (int64_t i = 0; i < std::ssize(windows.wraps); ++i) {
    for (int64_t j = 0; j < area; ++j)
      mask.push_back(windows.wraps[i] == windows.wraps[i / area * area + j] ? 0.0f : -100.0f);
  }
  const ValueId masks =
      graph.Constant(MakeTensor<float>({std::ssize(windows.wraps) / area, 1, area, area}, mask));
  const ValueId copies =
      graph.Emit("Concat", {b.BatchSize(), graph.Ints({1, 1, 1})}, {{"axis", 0}});
  return graph.Emit("Tile", {b.Add(bias, masks), copies});
}

struct Stage {
  Grid grid;
  int64_t width;
  int64_t heads;
};

ValueId WindowAttention(ImageBlocks& b, const std::string& module, const Stage& stage,
                        const Windows& windows, ValueId x) {
  const auto [grid, width, heads] = stage;
  x = b.Reshape(TokensAt(b, x, grid, windows.places), {-1, windows.area, width});
  const ValueId queries = b.Linear(module + "self.query", x);
  const ValueId keys = b.Linear(module + "self.key", x);
  const ValueId values = b.Linear(module + "self.value", x);
  x = b.Attend(Heads(heads, width / heads), queries, keys, values,
               Bias(b, module + "self.relative_position_bias_table", windows));
  std::vector<int64_t> back(grid.count());
  for (int64_t i = 0; i < std::ssize(windows.places); ++i) {
    const Place p = windows.places[i];
    if (p.y < grid.height && p.x < grid.width) back[p.y * grid.width + p.x] = i;
  }
  x = b.Reshape(x, {-1, std::ssize(windows.places), width});
  return b.Linear(module + "output.dense",
                  b.graph().Emit("Gather", {x, b.graph().Ints(back)}, {{"axis", 1}}));
}

// Each square of four tokens becomes one that is twice as wide.
ValueId Merge(ImageBlocks& b, const std::string& module, Stage& stage, ValueId x) {
  std::vector<Place> places;
  for (int64_t row = 0; row < stage.grid.height; row += 2) {
    for (int64_t column = 0; column < stage.grid.width; column += 2) {
      for (int64_t i = 0; i < 4; ++i) places.push_back({row + i % 2, column + i / 2});
    }
  }
  x = b.Reshape(TokensAt(b, x, stage.grid, places), {0, -1, 4 * stage.width});
  stage = {{DivideUp(stage.grid.height, 2), DivideUp(stage.grid.width, 2)},
           CheckedMultiply(stage.width, 2)};
  return b.Linear(module + "reduction", b.LayerNorm(module + "norm", x, kDefaultEpsilon));
}

ValueId Embeddings(ImageBlocks& b, const Config& config, const std::string& module, Grid& grid) {
  const Grid patch = b.KernelOf(module + "patch_embeddings.projection");
  grid = {DivideUp(b.size().height, patch.height), DivideUp(b.size().width, patch.width)};
  const ValueId pads =
      b.graph().Ints({0, 0, 0, 0, 0, 0, grid.height * patch.height - b.size().height,
                      grid.width * patch.width - b.size().width});
  ValueId x = b.graph().Emit("Pad", {b.pixels(), pads});
  x = b.Tokens(b.Patches(module + "patch_embeddings.projection", x));
  x = b.LayerNorm(module + "norm", x, kDefaultEpsilon);
  if (!config.Flag("use_absolute_embeddings", false)) return x;
  return b.Add(x, b.Floats(module + "position_embeddings"));
}

}  // namespace

ValueId Swin(ImageBlocks& b, const Config& config, Head head) {
  const std::string root = b.Root("swin");
  const float epsilon = config.Float("layer_norm_eps", kDefaultEpsilon);
  const std::vector<int64_t> depths = config.Sizes("depths", {2, 2, 6, 2});
  const std::vector<int64_t> heads = config.Sizes("num_heads", {3, 6, 12, 24});
  if (heads.size() < depths.size()) throw DataError("config.json lacks the heads of a stage");

  Stage stage{.width = config.Size("embed_dim", 96)};
  ValueId x = Embeddings(b, config, root + "embeddings.", stage.grid);
  for (size_t index = 0; index < depths.size(); ++index) {
    const std::string module = fmt::format("{}encoder.layers.{}.", root, index);
    stage.heads = heads[index];
    for (int64_t i = 0; i < depths[index]; ++i) {
      const std::string block = fmt::format("{}blocks.{}.", module, i);
      const Windows windows(stage.grid, config.Size("window_size", 7), i % 2 == 1);
      ValueId y = b.LayerNorm(block + "layernorm_before", x, epsilon);
      x = b.Add(WindowAttention(b, block + "attention.", stage, windows, y), x);
      y = b.LayerNorm(block + "layernorm_after", x, epsilon);
      y = b.Dense(block + "intermediate.dense", config.Text("hidden_act", "gelu"), y);
      x = b.Add(b.Linear(block + "output.dense", y), x);
    }
    if (index + 1 < depths.size()) x = Merge(b, module + "downsample.", stage, x);
  }
  x = b.MeanToken(b.LayerNorm(root + "layernorm", x, epsilon));
  return head == Head::kNone ? x : b.Linear("classifier", x);
}

}  // namespace ingot
