#include "text_results.h"

#include <fmt/color.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "console.h"
#include "text/characters.h"

namespace ingot::cli {
namespace {

// The start of a text, or its end.
std::string Excerpt(std::string_view text, size_t characters = 100, bool keeps_end = false) {
  if (CountCharacters(text) <= characters) return Inert(text);
  size_t cut = keeps_end ? text.size() : 0;
  for (size_t i = 0; i < characters; ++i) {
    cut = keeps_end ? PreviousStart(text, cut) : cut + CharacterSize(text[cut]);
  }
  return keeps_end ? "…" + Inert(text.substr(cut)) : Inert(text.substr(0, cut)) + "…";
}

class Writer {
 public:
  Writer(const Row& row, const TextStyle& style) : row_(row), style_(style) {}

  std::string Failure() const {
    const std::string message = Inert(Located(row_.place, *row_.error).what());
    return Kept() + Paint(fg(fmt::terminal_color::red), "error: ") + message + '\n';
  }

  std::string Result() const {
    if (style_.method == "embed") return Vector(row_.result.As<std::vector<float>>());
    if (style_.method == "rerank") return Relevance(row_.result.Member<float>("score"));
    if (style_.method == "classify") return Labels(row_.result.As<PlainList>());
    if (style_.method == "entities") return Entities(row_.result.As<PlainList>());
    if (style_.method == "answer") return Answer(row_.result);
    if (style_.method == "fill_mask") return Masks(row_.result.As<PlainList>());
    return Title(row_.text) + "  " + Inert(row_.result.ToJson()) + '\n';
  }

 private:
  using Choice = std::pair<std::string, float>;

  std::string Vector(const std::vector<float>& vector) const {
    if (!style_.is_on_screen) return fmt::format("{}{}\n", Kept(), fmt::join(vector, " "));
    const auto shown = std::span(vector).first(std::min<size_t>(vector.size(), 6));
    return fmt::format("{}  {: .4f}{}  {}\n", Title(row_.text), fmt::join(shown, " "),
                       shown.size() < vector.size() ? " …" : "",
                       Faint(fmt::format("({} dimensions)", vector.size())));
  }

  std::string Relevance(float relevance) const {
    const std::string score = Paint(fmt::emphasis::bold, fmt::format("{:8.4f}", relevance));
    const std::string query = style_.is_ranking ? "" : Excerpt(row_.partner, 40) + " → ";
    return fmt::format("{}  {}  {}{}{}{}\n", score, Faint(fmt::format("#{:<3}", row_.index)),
                       Kept(), query, Excerpt(row_.text), CutMark());
  }

  std::string Labels(const PlainList& labels) const {
    std::vector<Choice> choices;
    choices.reserve(labels.size());
    for (const Plain& label : labels) {
      const Plain* head = label.Find("head");
      const std::string prefix = head != nullptr ? head->As<std::string>() + ": " : "";
      choices.emplace_back(Inert(prefix + label.Member<std::string>("label")),
                           label.Member<float>("score"));
    }
    return Title(row_.text) + Table(choices);
  }

  std::string Entities(const PlainList& entities) const {
    const std::string_view text = row_.text;
    std::string marked = Kept();
    size_t done = 0;
    for (const Plain& entity : entities) {
      const size_t start = std::max(done, entity.Member<size_t>("start"));
      marked += Inert(text.substr(done, start - done));
      done = std::max(done, entity.Member<size_t>("end"));
      marked += Mark(text.substr(start, done - start), entity.Member<std::string>("label"));
    }
    return marked + Inert(text.substr(done)) + '\n';
  }

  std::string Answer(const Plain& span) const {
    constexpr size_t kAround = 35;
    const auto& answer = span.Member<std::string>("answer");
    const std::string title = Title(style_.text_is_question ? row_.text : row_.partner);
    const std::string score = Faint(fmt::format("({:.4f})", span.Member<float>("score")));
    if (answer.empty()) return fmt::format("{}  no answer  {}\n", title, score);
    const std::string_view context = style_.text_is_question ? row_.partner : row_.text;
    return fmt::format(
        "{}  {}  {}\n  {}{}{}\n", title, Paint(fmt::emphasis::bold, Inert(answer)), score,
        Faint(Excerpt(context.substr(0, span.Member<size_t>("start")), kAround, true)),
        Mark(answer, ""), Faint(Excerpt(context.substr(span.Member<size_t>("end")), kAround)));
  }

  std::string Masks(const PlainList& masks) const {
    std::string text = Title(row_.text);
    for (size_t i = 0; i < masks.size(); ++i) {
      if (masks.size() > 1) text += Faint(fmt::format(" mask {}", i + 1)) + '\n';
      std::vector<Choice> choices;
      for (const Plain& token : masks[i].As<PlainList>())
        choices.emplace_back(Inert(token.Member<std::string>("token")),
                             token.Member<float>("score"));
      text += Table(choices);
    }
    return text;
  }

  std::string Paint(fmt::text_style paint, std::string_view text) const {
    return fmt::format(style_.has_color ? paint : fmt::text_style(), "{}", text);
  }

  std::string Faint(std::string_view text) const { return Paint(fmt::emphasis::faint, text); }

  std::string Kept() const {
    std::string text;
    for (const Field& field : row_.kept) text += Faint(Inert(field.value)) + '\t';
    return text;
  }

  std::string CutMark() const { return row_.truncated ? Faint(" (truncated)") : ""; }

  std::string Title(std::string_view text) const {
    return Kept() + Excerpt(text) + CutMark() + '\n';
  }

  // A label keeps its colour from text to text.
  std::string Mark(std::string_view text, std::string_view label) const {
    using enum fmt::terminal_color;
    constexpr std::array kColors{green, cyan, yellow, magenta, blue, red};
    size_t sum = 0;
    for (const unsigned char c : label) sum += c;
    const fmt::text_style color = fg(kColors[sum % kColors.size()]);
    return Paint(color | fmt::emphasis::bold, '[' + Inert(text) + ']') +
           (label.empty() ? "" : Paint(color, '(' + Inert(label) + ')'));
  }

  std::string Table(const std::vector<Choice>& choices) const {
    constexpr float kFullBar = 20;
    size_t width = 0;
    bool are_shares = true;
    for (const auto& [name, score] : choices) {
      width = std::max(width, CountCharacters(name));
      are_shares = are_shares && score >= 0 && score <= 1;
    }
    std::string text;
    for (const auto& [name, score] : choices) {
      const std::string line = fmt::format("  {:{}}  {:7.4f}", name, width, score);
      text += text.empty() ? Paint(fmt::emphasis::bold, line) : line;
      if (const long bar = are_shares ? std::lround(score * kFullBar) : 0; bar > 0) {
        text += "  " + Paint(fg(fmt::terminal_color::cyan), fmt::format("{:█<{}}", "", bar));
      }
      text += '\n';
    }
    return text;
  }

  const Row& row_;
  const TextStyle& style_;
};

}  // namespace

std::string TextOf(const Row& row, const TextStyle& style) {
  const Writer writer(row, style);
  return row.error ? writer.Failure() : writer.Result();
}

}  // namespace ingot::cli
