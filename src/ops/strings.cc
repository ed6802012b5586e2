// Operators on strings, which are UTF-8.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <utf8proc.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <set>

#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

using Strings = std::vector<std::string>;

void RequireStrings(const Operand& operand) {
  if (operand.dtype != DType::kString) throw DataError("expected strings, found {}", operand);
}

struct StringConcat {
  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < 2; ++i) RequireStrings(in[i]);
    out[0].Set(DType::kString, Broadcast(in[0].shape, in[1].shape));
  }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    const Sizes sizes = Concrete(Broadcast(in[0].shape, in[1].shape)).value();
    const std::array strides{BroadcastStrides(in[0], sizes.size()),
                             BroadcastStrides(in[1], sizes.size())};
    Strings joined;
    ForEachStretch(CallingThread(), sizes, strides, [&](const Stretch& stretch) {
      for (int64_t i = 0; i < stretch.length; ++i) {
        joined.emplace_back();
        for (size_t side = 0; side < 2; ++side)
          joined.back() +=
              TextOf(in[side].as<StringElement>()[stretch.offsets[side] + i * stretch.steps[side]]);
      }
    });
    return {Tensor::Strings({sizes.begin(), sizes.end()}, std::move(joined))};
  }
};

// Outputs: the parts, padded with empty strings, and how many each string has.
struct StringSplit {
  std::string delimiter;
  size_t most_cuts;

  explicit StringSplit(const Node& node)
      : delimiter(node.Text("delimiter", "")), most_cuts(node.Int("maxsplit", -1)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireStrings(in[0]);
    out[0].Set(DType::kString, in[0].shape);
    out[0].shape.push_back(Dim::Unknown());
    if (out.Find(1) != nullptr) out[1].Set(DType::kInt64, in[0].shape);
  }
  Strings Split(std::string_view text) const {
    const int limit = static_cast<int>(std::min<size_t>(most_cuts, INT_MAX));
    if (!delimiter.empty()) return absl::StrSplit(text, absl::MaxSplits(delimiter, limit));
    Strings parts;
    while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
      const size_t length = parts.size() == most_cuts
                                ? text.size()
                                : std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
      parts.emplace_back(text.substr(0, length));
      text.remove_prefix(length);
    }
    return parts;
  }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    std::vector<Strings> rows;
    std::vector<int64_t> counts;
    for (const StringElement element : in[0].elements<StringElement>())
      counts.push_back(std::ssize(rows.emplace_back(Split(TextOf(element)))));
    const std::vector<int64_t> shape = in[0].View().shape();
    std::vector<int64_t> padded = shape;
    padded.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Strings parts;
    for (Strings& row : rows) {
      row.resize(padded.back());
      std::ranges::move(row, std::back_inserter(parts));
    }
    return {Tensor::Strings(padded, std::move(parts)), MakeTensor<int64_t>(shape, counts)};
  }
};

std::string Recased(std::string_view text, bool upper) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map_custom(
      reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &mapped, {},
      [](int32_t point, void* to_upper) {
        return *static_cast<bool*>(to_upper) ? utf8proc_toupper(point) : utf8proc_tolower(point);
      },
      &upper);
  const std::unique_ptr<uint8_t, decltype(&std::free)> owned(mapped, std::free);
  if (size < 0) throw DataError("a string is not UTF-8");
  return {mapped, mapped + size};
}

// Case is Unicode's, whatever the locale.
struct StringNormalizer {
  enum class Case { kKept, kLower, kUpper };

  Case action;
  bool minds_case;
  std::set<std::string, std::less<>> stopwords;

  explicit StringNormalizer(const Node& node)
      : action(Choice<Case>(node, "case_change_action", {"NONE", "LOWER", "UPPER"})),
        minds_case(node.Int("is_case_sensitive", 0) != 0) {
    for (const std::string& word : node.Get<Strings>("stopwords", Strings()))
      stopwords.insert(Key(word));
  }
  std::string Key(std::string_view word) const {
    return minds_case ? std::string(word) : Recased(word, false);
  }
  void Infer(Inputs in, Outputs out) const {
    RequireStrings(in[0]);
    RequireRank(in[0], 1, 2);
    if (in[0].rank() == 2) Agreed(in[0].shape[0], 1, "the number of rows and 1");
    out[0].Set(DType::kString, in[0].shape);
    out[0].shape.back() = Dim::Unknown();
  }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    Strings kept;
    for (const StringElement element : in[0].elements<StringElement>()) {
      const std::string_view word = TextOf(element);
      if (!stopwords.contains(Key(word)))
        kept.push_back(action == Case::kKept ? std::string(word)
                                             : Recased(word, action == Case::kUpper));
    }
    if (kept.empty()) kept.emplace_back();
    std::vector<int64_t> shape(in[0].rank(), 1);
    shape.back() = std::ssize(kept);
    return {Tensor::Strings(shape, std::move(kept))};
  }
};

// ONNX names RE2's syntax, of which PCRE2's is a superset.
struct RegexFullMatch {
  std::shared_ptr<pcre2_code> code;

  explicit RegexFullMatch(const Node& node) {
    const std::string pattern = node.Text("pattern");
    int error = 0;
    size_t place = 0;
    code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                             PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_DOLLAR_ENDONLY |
                                 PCRE2_NEVER_BACKSLASH_C,
                             &error, &place, nullptr),
               pcre2_code_free);
    if (!code) throw DataError("the pattern {:?} is not valid at byte {}", pattern, place);
  }
  void Infer(Inputs in, Outputs out) const {
    RequireStrings(in[0]);
    out[0].Set(DType::kBool, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    std::ranges::transform(
        in[0].elements<StringElement>(), out[0].as<bool>(), [&](StringElement element) {
          const std::string_view text = TextOf(element);
          const int found = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                        text.size(), 0, 0, match.get(), nullptr);
          if (found < PCRE2_ERROR_NOMATCH)
            throw RunError("a string is not UTF-8, or takes the pattern too many steps");
          return found >= 0;
        });
  }
};

// Counts the n-grams of a pool in each row. Whole numbers are matched by their digits.
struct TfIdfVectorizer {
  enum class Mode { kCount, kWeight, kBoth };
  using List = std::vector<int64_t>;

  std::map<Strings, size_t> columns;
  std::vector<float> weights;  // For each column.
  Mode mode;
  size_t shortest, longest, most_skipped;

  explicit TfIdfVectorizer(const Node& node)
      : mode(Choice<Mode>(node, "mode", {"TF", "IDF", "TFIDF"})),
        shortest(node.Int("min_gram_length")),
        longest(node.Int("max_gram_length")),
        most_skipped(node.Int("max_skip_count")) {
    constexpr int64_t kMostColumns = 1 << 26;
    auto pool = node.Get<Strings>("pool_strings", Strings());
    for (const int64_t number : node.Get<List>("pool_int64s", List()))
      pool.push_back(fmt::to_string(number));
    auto starts = node.Get<List>("ngram_counts", {});
    const auto indexes = node.Get<List>("ngram_indexes", {});
    const auto given =
        node.Get<std::vector<float>>("weights", std::vector<float>(indexes.size(), 1));
    starts.push_back(std::ssize(pool));
    if (shortest == 0 || indexes.empty() || given.size() != indexes.size() || starts[0] < 0 ||
        !std::ranges::is_sorted(starts) || std::ranges::min(indexes) < 0 ||
        std::ranges::max(indexes) >= kMostColumns) {
      throw DataError("the pool, its counts, indexes and weights do not fit together");
    }
    weights.assign(std::ranges::max(indexes) + 1, 1);
    for (int64_t length = 1, next = 0; length < std::ssize(starts); ++length) {
      for (int64_t at = starts[length - 1];
           at + length <= starts[length] && next < std::ssize(indexes); at += length) {
        columns.emplace(Strings(pool.begin() + at, pool.begin() + at + length), indexes[next]);
        weights[indexes[next]] = given[next];
        ++next;
      }
    }
    longest = std::min(longest, starts.size());
  }
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 1, 2);
    if (in[0].dtype != DType::kString) RequireIndices(in[0]);
    out[0].Set(DType::kFloat32, in[0].shape);
    out[0].shape.back() = std::ssize(weights);
  }
  void CountGrams(std::span<const std::string> words, float* counts) const {
    for (size_t step = 1; step - 1 <= most_skipped && step <= words.size(); ++step) {
      for (size_t first = 0; first < words.size(); ++first) {
        Strings gram;
        for (size_t at = first; at < words.size() && gram.size() < longest; at += step) {
          gram.push_back(words[at]);
          const auto found = columns.find(gram);
          if (found != columns.end() && gram.size() >= shortest && (gram.size() > 1 || step == 1))
            ++counts[found->second];
        }
      }
    }
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Tensor texts =
        Evaluate(threads, {"ingot.ToStrings", {}, {0}}, std::array{in[0].View()})[0];
    Strings words;
    for (size_t i = 0; i < in[0].count(); ++i) words.emplace_back(texts.string(i));
    const size_t length = in[0].shape.back().value();
    const std::span<float> counts = out[0].elements<float>();
    std::ranges::fill(counts, 0);
    for (size_t row = 0; row * weights.size() < counts.size(); ++row)
      CountGrams(std::span(words).subspan(row * length, length), &counts[row * weights.size()]);
    for (size_t i = 0; i < counts.size() && mode != Mode::kCount; ++i)
      counts[i] = (mode == Mode::kWeight ? std::min(counts[i], 1.0f) : counts[i]) *
                  weights[i % weights.size()];
  }
};

}  // namespace

void AddStrings(Registry& registry) {
  registry.Add<StringConcat>("StringConcat");
  registry.Add<StringSplit>("StringSplit");
  registry.Add<StringNormalizer>("StringNormalizer");
  registry.Add<RegexFullMatch>("RegexFullMatch");
  registry.Add<TfIdfVectorizer>("TfIdfVectorizer");
}

}  // namespace ingot
