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

  std::string operator()(std::monostate) const {
    const std::string message = Inert(Located(row_.place, *row_.error).what());
    return Kept() + Paint(fg(fmt::terminal_color::red), "error: ") + message + '\n';
  }

  std::string operator()(const std::vector<float>& vector) const {
    if (!style_.is_on_screen) return fmt::format("{}{}\n", Kept(), fmt::join(vector, " "));
    const auto shown = std::span(vector).first(std::min<size_t>(vector.size(), 6));
    return fmt::format("{}  {: .4f}{}  {}\n", Title(row_.text), fmt::join(shown, " "),
                       shown.size() < vector.size() ? " …" : "",
                       Faint(fmt::format("({} dimensions)", vector.size())));
  }

  std::string operator()(Relevance relevance) const {
    const std::string score = Paint(fmt::emphasis::bold, fmt::format("{:8.4f}", relevance.score));
    const std::string query = style_.is_ranking ? "" : Excerpt(row_.partner, 40) + " → ";
    return fmt::format("{}  {}  {}{}{}{}\n", score, Faint(fmt::format("#{:<3}", row_.index)),
                       Kept(), query, Excerpt(row_.text), CutMark());
  }

  std::string operator()(const std::vector<ScoredLabel>& labels) const {
    std::vector<Choice> choices;
    choices.reserve(labels.size());
    for (const auto& [label, score, head] : labels) {
      choices.emplace_back(Inert(head.empty() ? label : head + ": " + label), score);
    }
    return Title(row_.text) + Table(choices);
  }

  std::string operator()(const std::vector<Entity>& entities) const {
    const std::string_view text = row_.text;
    std::string marked = Kept();
    size_t done = 0;
    for (const Entity& entity : entities) {
      const size_t start = std::max(done, entity.start);
      marked += Inert(text.substr(done, start - done));
      done = std::max(done, entity.end);
      marked += Mark(text.substr(start, done - start), entity.label);
    }
    return marked + Inert(text.substr(done)) + '\n';
  }

  std::string operator()(const AnswerSpan& span) const {
    constexpr size_t kAround = 35;
    const std::string title = Title(style_.text_is_question ? row_.text : row_.partner);
    const std::string score = Faint(fmt::format("({:.4f})", span.score));
    if (span.answer.empty()) return fmt::format("{}  no answer  {}\n", title, score);
    const std::string_view context = style_.text_is_question ? row_.partner : row_.text;
    return fmt::format("{}  {}  {}\n  {}{}{}\n", title,
                       Paint(fmt::emphasis::bold, Inert(span.answer)), score,
                       Faint(Excerpt(context.substr(0, span.start), kAround, true)),
                       Mark(span.answer, ""), Faint(Excerpt(context.substr(span.end), kAround)));
  }

  std::string operator()(const std::vector<std::vector<ScoredToken>>& masks) const {
    std::string text = Title(row_.text);
    for (size_t i = 0; i < masks.size(); ++i) {
      if (masks.size() > 1) text += Faint(fmt::format(" mask {}", i + 1)) + '\n';
      std::vector<Choice> choices;
      for (const ScoredToken& token : masks[i])
        choices.emplace_back(Inert(token.token), token.score);
      text += Table(choices);
    }
    return text;
  }

 private:
  using Choice = std::pair<std::string, float>;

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
  return row.error ? writer(std::monostate()) : std::visit(writer, row.result);
}

}  // namespace ingot::cli
