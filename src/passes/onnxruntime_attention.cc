// ONNX Runtime's attention operators, in terms of ours.

#include <cmath>

#include "ops/attention.h"
#include "passes/onnxruntime_rule.h"
#include "passes/rules.h"

namespace ingot {
namespace {

ValueId Columns(Rewriter& graph, ValueId x, int64_t first, int64_t count) {
  return Sliced(graph, x, -1, first, first + count);
}

ValueId BiasWhereNot(Rewriter& graph, ValueId visible, float penalty) {
  return graph.Emit("Where", {visible, graph.Float(0), graph.Float(penalty)});
}

std::optional<int64_t> Width(const Value& x, int64_t heads = 1) {
  const auto size = x.rank() > 0 && heads > 0 ? Dim::Quotient(x.shape.back(), heads) : std::nullopt;
  return size && size->is_concrete() ? std::optional(size->value()) : std::nullopt;
}

AttentionSettings SettingsOf(const Node& node, int64_t key_size, int64_t value_size) {
  const int64_t heads = node.Int("num_heads");
  const float scale = node.Float("scale", 0);
  return {heads, node.Int("kv_num_heads", heads), key_size, value_size,
          scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(key_size))};
}

// A mask is a length for each item, or a flag for each key, or for each query and key.
ValueId MaskBias(Rewriter& graph, const Node& node, ValueId mask, ValueId keys) {
  if (mask == kNoValue) return mask;
  const float penalty = node.Float("mask_filter_value", -10000);
  mask = CastTo(graph, mask, DType::kInt64);
  if (graph[mask].rank() == 1) {
    // Reshaping to the batch size refuses the forms that also hold where each item starts.
    const ValueId lengths =
        graph.Emit("Reshape", {mask, graph.Emit("Shape", {keys}, {{"end", 1}})});
    return BiasWhereNot(graph,
                        graph.Emit("Less", {UpTo(graph, SizeOf(graph, keys, 1)),
                                            Unsqueezed(graph, lengths, {1, 2, 3})}),
                        penalty);
  }
  const ValueId flags =
      graph[mask].rank() == 2 ? Unsqueezed(graph, mask, {1, 2}) : Unsqueezed(graph, mask, {1});
  return BiasWhereNot(graph, graph.Emit("Greater", {flags, graph.Int(0)}), penalty);
}

struct Attending {
  std::array<ValueId, 3> inputs;  // Queries, keys and values, with their heads side by side.
  std::array<ValueId, 2> past;    // Keys and values, head by head.
  ValueId mask;
  ValueId bias;
};

// Returns the result, and the keys and the values so far.
Replacement Attend(Rewriter& graph, const Node& node, AttentionSettings settings, Attending given) {
  auto& [q, k, v] = given.inputs;
  Replacement results{kNoValue};
  for (size_t i = 0; i < 2; ++i) {
    ValueId& joined = given.inputs[1 + i];
    ValueId all = SplitHeads(graph, joined, settings.key_heads,
                             i == 0 ? settings.key_size : settings.value_size);
    if (given.past[i] != kNoValue) {
      all = graph.Emit("Concat", {given.past[i], all}, {{"axis", 2}});
      joined = JoinedHeads(graph, all);
    }
    results.push_back(all);
  }
  ValueId bias = Plus(graph, given.bias, MaskBias(graph, node, given.mask, k));
  const bool is_square =
      graph[q].rank() == 3 && graph[k].rank() == 3 && graph[q].shape[1] == graph[k].shape[1];
  if (node.Int("unidirectional", 0) != 0 && given.past[0] == kNoValue && is_square) {
    settings.band.after = 0;
  } else if (node.Int("unidirectional", 0) != 0) {
    const ValueId queries = SizeOf(graph, q, 1);
    const ValueId rows = Unsqueezed(graph, UpTo(graph, queries), {1});
    const ValueId places =
        Plus(graph, rows, given.past[0] == kNoValue ? kNoValue : SizeOf(graph, given.past[0], 2));
    // The last query sees all keys, even where there are more keys than queries.
    const ValueId visible =
        graph.Emit("Or", {graph.Emit("LessOrEqual", {UpTo(graph, SizeOf(graph, k, 1)), places}),
                          graph.Emit("Equal", {graph.Emit("Add", {rows, graph.Int(1)}), queries})});
    bias = Plus(graph, bias, BiasWhereNot(graph, visible, -INFINITY));
  }
  results[0] = graph.Emit("ingot.Attention", {q, k, v, bias}, settings.ToAttributes());
  return results;
}

bool IsUsualMask(const Rewriter& graph, ValueId mask) {
  return mask == kNoValue || (graph[mask].rank() >= 1 && graph[mask].rank() <= 3);
}

// Attention and QAttention, which hold their own projection, and keys and values in one cache.
Replacement ProjectAndAttend(Rewriter& graph, const Node& node) {
  const bool is_quantised = node.type.ends_with("QAttention");
  const ValueId mask = node.input(is_quantised ? 5 : 3);
  const ValueId past = node.input(is_quantised ? 8 : 4);
  const int64_t heads = node.Int("num_heads");
  const std::optional<int64_t> third = Width(graph[node.Needed(1)], 3);
  const auto widths = node.Ints("qkv_hidden_sizes").value_or(std::vector(3, third.value_or(0)));
  if (widths.size() != 3 || heads <= 0 || std::ranges::min(widths) <= 0 ||
      !IsUsualMask(graph, mask) || node.Int("do_rotary", 0) != 0 ||
      node.Int("past_present_share_buffer", 0) != 0) {
    return {};
  }
  const ValueId all =
      is_quantised
          ? graph.Emit("com.microsoft.MatMulIntegerToFloat",
                       {node.Needed(0), node.Needed(1), node.Needed(3), node.Needed(4),
                        node.input(6), node.input(7), node.input(2)})
          : Plus(graph, graph.Emit("MatMul", {node.Needed(0), node.Needed(1)}), node.input(2));
  const auto half = [&](int64_t index) {
    return past == kNoValue ? past : graph.Emit("Gather", {past, graph.Int(index)});
  };
  const Replacement results =
      Attend(graph, node, SettingsOf(node, widths[0] / heads, widths[2] / heads),
             {{Columns(graph, all, 0, widths[0]), Columns(graph, all, widths[0], widths[1]),
               Columns(graph, all, widths[0] + widths[1], widths[2])},
              {half(0), half(1)},
              mask,
              is_quantised ? kNoValue : node.input(5)});
  if (node.outputs.size() == 1 || node.outputs[1] == kNoValue) return {results[0]};
  return {
      results[0],
      graph.Emit("Concat", {Unsqueezed(graph, results[1], {0}), Unsqueezed(graph, results[2], {0})},
                 {{"axis", 0}})};
}

// Keys and values of rank 4 come head by head, with their bias already added.
Replacement MultiHeadAttention(Rewriter& graph, const Node& node) {
  const int64_t heads = node.Int("num_heads");
  if (node.input(1) == kNoValue || node.input(2) == kNoValue || node.inputs.size() > 8 ||
      !IsUsualMask(graph, node.input(4)))
    return {};
  std::array<int64_t, 3> sizes{};
  for (size_t i = 0; i < 3; ++i) {
    const Value& x = graph[node.Needed(i)];
    sizes[i] = Width(x, x.rank() == 4 ? 1 : heads).value_or(0);
    if (sizes[i] == 0 || (x.rank() != 3 && (i == 0 || x.rank() != 4))) return {};
  }
  Attending given{{}, {node.input(6), node.input(7)}, node.input(4), node.input(5)};
  for (int64_t i = 0; i < 3; ++i) {
    const ValueId x = node.inputs[i];
    const ValueId bias =
        node.input(3) == kNoValue
            ? kNoValue
            : Columns(graph, node.input(3), i * heads * sizes[0], heads * sizes[i]);
    given.inputs[i] = graph[x].rank() == 4 ? JoinedHeads(graph, x) : Plus(graph, x, bias);
  }
  return Attend(graph, node, SettingsOf(node, sizes[0], sizes[2]), given);
}

// Inputs: queries, keys, values, two caches, the last place of each item, the longest length, and
// optionally two rotary tables, positions, a bias and sinks. A cache may have room to spare.
Replacement GroupQueryAttention(Rewriter& graph, const Node& node) {
  const int64_t heads = node.Int("num_heads");
  const int64_t key_heads = node.Int("kv_num_heads");
  const bool is_packed = node.input(1) == kNoValue;
  const std::optional<int64_t> size =
      Width(graph[node.Needed(0)], is_packed ? heads + 2 * key_heads : heads);
  if (!size || node.inputs.size() > 12 || node.Float("softcap", 0) != 0 ||
      node.Int("smooth_softmax", 0) > 0)
    return {};
  std::array x{node.input(0), node.input(1), node.input(2)};
  if (is_packed) {
    x = {Columns(graph, x[0], 0, heads * *size),
         Columns(graph, x[0], heads * *size, key_heads * *size),
         Columns(graph, x[0], (heads + key_heads) * *size, key_heads * *size)};
  }
  const ValueId fresh = SizeOf(graph, x[0], 1);
  const ValueId total =
      graph.Emit("Reshape", {CastTo(graph, node.Needed(6), DType::kInt64), graph.Ints({})});
  const ValueId lengths = graph.Emit(
      "Add",
      {graph.Emit("Reshape", {CastTo(graph, node.Needed(5), DType::kInt64), graph.Ints({-1})}),
       graph.Int(1)});
  const ValueId starts = graph.Emit("Max", {graph.Emit("Sub", {lengths, fresh}), graph.Int(0)});
  const ValueId places = graph.Emit("Add", {Unsqueezed(graph, starts, {1}), UpTo(graph, fresh)});
  for (size_t i = 0; i < 2 && node.Int("do_rotary", 0) != 0; ++i) {
    x[i] = graph.Emit(
        "RotaryEmbedding",
        {x[i], node.Needed(7), node.Needed(8), node.input(9) != kNoValue ? node.input(9) : places},
        {{"interleaved", node.Int("rotary_interleaved", 0)},
         {"num_heads", i == 0 ? heads : key_heads},
         {"rotary_embedding_dim", 2 * Width(graph[node.Needed(7)]).value_or(0)}});
  }
  Replacement results{kNoValue};
  for (size_t i = 1; i < 3; ++i) {
    ValueId all = SplitHeads(graph, x[i], key_heads, *size);
    if (const ValueId past = node.input(2 + i); past != kNoValue) {
      const ValueId missing =
          graph.Emit("Max", {graph.Emit("Sub", {total, SizeOf(graph, past, 2)}), graph.Int(0)});
      const ValueId room = graph.Emit(
          "Pad",
          {past, graph.Emit("Mul", {missing, graph.Ints({0, 1})}), kNoValue, graph.Ints({2})});
      all = graph.Emit("TensorScatter", {room, all, starts});
      x[i] =
          JoinedHeads(graph, graph.Emit("Slice", {all, graph.Ints({0}),
                                                  Unsqueezed(graph, total, {0}), graph.Ints({2})}));
    }
    results.push_back(all);
  }
  const ValueId keys = UpTo(graph, SizeOf(graph, x[1], 1));
  const ValueId distances = graph.Emit("Sub", {Unsqueezed(graph, places, {1, 3}), keys});
  ValueId visible = node.Int("causal", 1) != 0
                        ? graph.Emit("GreaterOrEqual", {distances, graph.Int(0)})
                        : graph.Emit("Less", {keys, Unsqueezed(graph, lengths, {1, 2, 3})});
  if (const int64_t window = node.Int("local_window_size", -1); window > 0)
    visible = graph.Emit("And", {visible, graph.Emit("Less", {distances, graph.Int(window)})});
  const ValueId bias = Plus(graph, node.input(10), BiasWhereNot(graph, visible, -INFINITY));
  results[0] = graph.Emit("ingot.Attention", {x[0], x[1], x[2], bias, node.input(11)},
                          SettingsOf(node, *size, *size).ToAttributes());
  return results;
}

}  // namespace

Rules OnnxRuntimeAttention() {
  return {OnnxRuntimeRule("projected-attention", {"Attention", "QAttention"},
                          "do_rotary mask_filter_value num_heads past_present_share_buffer "
                          "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
                          ProjectAndAttend),
          OnnxRuntimeRule("multi-head-attention", {"MultiHeadAttention"},
                          "mask_filter_value num_heads scale unidirectional", MultiHeadAttention),
          OnnxRuntimeRule("group-query-attention", {"GroupQueryAttention"},
                          "causal do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width "
                          "kv_num_heads local_window_size num_heads q_norm_epsilon qk_norm_epsilon "
                          "qk_output=0 rotary_interleaved scale sliding_window_cache=0 "
                          "smooth_softmax softcap v_quant_type=NONE",
                          GroupQueryAttention)};
}

}  // namespace ingot
