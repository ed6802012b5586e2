// Einsum and Det.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

// Contracts its inputs from the left, each pair by one batched matrix product.
struct Einsum {
  // A character for each axis. Those of an ellipsis are below any letter, and count from its end.
  using Labels = std::string;
  using Extents = std::map<char, Dim>;

  struct Term {
    Tensor tensor;
    Labels labels;
  };

  std::vector<std::string> written;
  std::optional<std::string> result;

  explicit Einsum(const Node& node) {
    const std::vector<std::string> sides =
        absl::StrSplit(absl::StrReplaceAll(node.Text("equation"), {{" ", ""}, {"...", "."}}), "->");
    written = absl::StrSplit(sides[0], ',');
    if (sides.size() > 1) result = sides[1];
    const auto is_valid = [](const std::string& term) {
      return std::ranges::count(term, '.') <= 1 &&
             std::ranges::all_of(term, [](char c) { return c == '.' || absl::ascii_isalpha(c); });
    };
    if (sides.size() > 2 || !std::ranges::all_of(written, is_valid) ||
        !is_valid(result.value_or("")))
      Node::RefuseAttribute("equation", "is not valid");
  }

  static Labels Spelled(Labels labels, size_t elided) {
    Labels axes;
    for (size_t i = elided; i > 0; --i) axes += static_cast<char>(i);
    const size_t dot = labels.find('.');
    return dot == Labels::npos ? labels : labels.replace(dot, 1, axes);
  }

  // The labels of each input and then of the output, and the size of each label.
  std::pair<std::vector<Labels>, Extents> Analyse(Inputs in) const {
    constexpr size_t kMostRank = 32;
    Agreed(std::ssize(written), std::ssize(in), "the numbers of terms and inputs");
    std::vector<Labels> labels;
    Extents extents;
    size_t most_elided = 0;
    Labels all;
    for (size_t i = 0; i < in.size(); ++i) {
      const size_t named = written[i].size() - std::ranges::count(written[i], '.');
      RequireRank(in[i], named, named == written[i].size() ? named : kMostRank);
      most_elided = std::max(most_elided, in[i].rank() - named);
      all += labels.emplace_back(Spelled(written[i], in[i].rank() - named));
      for (size_t axis = 0; axis < in[i].rank(); ++axis) {
        Dim& extent = extents.try_emplace(labels[i][axis], 1).first->second;
        extent = Broadcast({extent}, {in[i].shape[axis]})[0];
      }
    }
    Labels once = ".";
    for (const auto& [label, extent] : extents) {
      if (absl::ascii_isalpha(label) && std::ranges::count(all, label) == 1) once += label;
    }
    for (const char label : labels.emplace_back(Spelled(result.value_or(once), most_elided))) {
      if (!extents.contains(label) || std::ranges::count(labels.back(), label) > 1)
        Node::RefuseAttribute("equation",
                              "has an output label that is repeated, or that no input has");
    }
    return {labels, extents};
  }

  void Infer(Inputs in, Outputs out) const {
    const auto [labels, extents] = Analyse(in);
    RequireNumbers(in[0].dtype);
    for (size_t i = 0; i < in.size(); ++i) RequireSameType(in[0], in[i]);
    out[0].Set(in[0].dtype, {});
    for (const char label : labels.back()) out[0].shape.push_back(extents.at(label));
  }

  // A dense copy with an axis for each group of labels. A repeated label walks a diagonal, and one
  // that the term lacks stands still.
  static Tensor Arranged(Threads& threads, const Term& term, const Extents& extents,
                         std::initializer_list<Labels> groups) {
    const Operand from = Operand::Of(term.tensor);
    const Sizes own = BroadcastStrides(from, from.rank());
    Sizes sizes;
    Sizes strides;
    std::vector<int64_t> shape;
    for (const Labels& group : groups) {
      Dim count = 1;
      for (const char label : group) {
        count = count * sizes.emplace_back(extents.at(label).value());
        strides.push_back(0);
        for (size_t axis = 0; axis < own.size(); ++axis)
          strides.back() += term.labels[axis] == label ? own[axis] : 0;
      }
      shape.push_back(count.value());
    }
    Tensor copy(from.dtype, shape);
    CopyStrided(threads, ByteSize(from.dtype), sizes, from.data, strides, copy.mutable_data());
    return copy;
  }

  static Term Contracted(Threads& threads, const Term& a, const Term& b, const Extents& extents,
                         const Labels& needed) {
    Labels batch, rows, summed, columns;
    for (const auto& [label, extent] : extents) {
      const bool in_a = a.labels.find(label) != Labels::npos;
      const bool in_b = b.labels.find(label) != Labels::npos;
      if (in_a || in_b)
        (needed.find(label) == Labels::npos ? summed
         : !in_b                            ? rows
         : !in_a                            ? columns
                                            : batch) += label;
    }
    const std::array sides{Arranged(threads, a, extents, {batch, rows, summed}),
                           Arranged(threads, b, extents, {batch, summed, columns})};
    const auto product = std::make_shared<Tensor>(Evaluate(threads, {"MatMul", {}, {0}}, sides)[0]);
    const Labels labels = batch + rows + columns;
    std::vector<int64_t> shape;
    for (const char label : labels) shape.push_back(extents.at(label).value());
    return {{product->dtype(), shape, product->bytes(), product}, labels};
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const auto [labels, extents] = Analyse(in);
    Term total{in[0].View(), labels[0]};
    if (in.size() == 1)
      total = Contracted(threads, total, {Scalar(in[0].dtype, 1), ""}, extents, labels.back());
    for (size_t i = 1; i < in.size(); ++i) {
      Labels needed;
      for (size_t later = i + 1; later < labels.size(); ++later) needed += labels[later];
      total = Contracted(threads, total, {in[i].View(), labels[i]}, extents, needed);
    }
    const Tensor ordered = Arranged(threads, total, extents, {labels.back()});
    std::ranges::copy(ordered.bytes(), out[0].data);
  }
};

struct Det {
  void Infer(Inputs in, Outputs out) const {
    RequireReals(in[0].dtype);
    RequireRank(in[0], 2);
    Agreed(in[0].shape.back(), in[0].shape[in[0].rank() - 2], "the sides of a matrix");
    out[0].Set(in[0].dtype, {in[0].shape.begin(), in[0].shape.end() - 2});
  }
  // By elimination with the largest pivot.
  static double Determinant(double* matrix, size_t size) {
    double product = 1;
    for (size_t k = 0; k < size && product != 0; ++k) {
      double* const top = matrix + k * size;
      double* pivot = top;
      for (double* row = top; row < matrix + size * size; row += size)
        pivot = std::abs(row[k]) > std::abs(pivot[k]) ? row : pivot;
      if (pivot != top) std::swap_ranges(top, top + size, pivot);
      product *= pivot != top ? -top[k] : top[k];
      for (double* row = top + size; row < matrix + size * size && top[k] != 0; row += size) {
        const double factor = row[k] / top[k];
        for (size_t j = k; j < size; ++j) row[j] -= factor * top[j];
      }
    }
    return product;
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t size = in[0].shape.back().value();
    const Tensor matrices = Converted(in[0].Copy(), DType::kFloat64);
    for (size_t i = 0; i < out[0].count(); ++i) {
      const double determinant =
          Determinant(Operand::Of(matrices).as<double>() + i * size * size, size);
      Convert(DType::kFloat64, &determinant, 1, out[0].dtype,
              out[0].data + i * ByteSize(out[0].dtype));
    }
  }
};

}  // namespace

void AddAlgebra(Registry& registry) {
  registry.Add<Einsum>("Einsum");
  registry.Add<Det>("Det");
}

}  // namespace ingot
