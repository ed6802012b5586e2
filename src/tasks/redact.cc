#include <absl/strings/ascii.h>

#include "ingot/redactor.h"
#include "tasks/plain_spacing.h"
#include "tasks/scanner.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

Tagging ForRedaction(const Engine& engine, const EntityOptions& options) {
  if (options.aggregation == Aggregation::kNone) {
    throw UsageError("the aggregation none gives no spans to redact");
  }
  Tagging tagging(engine, options);
  tagging.covers_words = true;
  return tagging;
}

TaskCall PrepareRedact(const Model& model, Keywords& given) {
  return [model, options = Taken<RedactOptions>(given)](const TaskInputs& inputs) {
    return ResultsOf(model.Redact(inputs.texts, options), std::identity());
  };
}

}  // namespace

Placeholder ParsePlaceholder(std::string_view name) {
  if (name == "typed") return Placeholder::kTyped;
  if (name == "plain") return Placeholder::kPlain;
  if (name == "mask") return Placeholder::kMask;
  throw UsageError("placeholder must be typed, plain or mask, not {:?}", name);
}

std::string PlaceholderFor(std::string_view category, Placeholder style) {
  if (style == Placeholder::kMask) return "****";
  std::string name;
  for (const char c : style == Placeholder::kTyped ? category : "") {
    if (absl::ascii_isalnum(c)) {
      name += absl::ascii_toupper(c);
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return fmt::format("<{}>", name.empty() ? "REDACTED" : name);
}

class Redactor::State {
 public:
  State(std::shared_ptr<const Engine> engine, const RedactOptions& options, Sink sink)
      : engine_(std::move(engine)),
        placeholder_(options.placeholder),
        unit_(options.entities.offsets),
        sink_(std::move(sink)),
        scanner_(*engine_, ForRedaction(*engine_, options.entities),
                 std::bind_front(&State::Replace, this)) {}

  void Append(std::string_view bytes) {
    // UTF-16 can be valid UTF-8, in which the model would recognise nothing.
    if (bytes.find('\0') != bytes.npos) {
      throw InputError(ErrorKind::kData, scanner_.current(),
                       "it holds a NUL, so it is binary or not UTF-8");
    }
    constexpr size_t kPiece = size_t{64} << 10;
    for (size_t at = 0; at < bytes.size(); at += kPiece) {
      scanner_.Append(texts_.back().Add(bytes.substr(at, kPiece), false));
    }
  }

  void EndText() {
    scanner_.Append(texts_.back().Add("", true));
    texts_.emplace_back();
    scanner_.EndText();
  }

  void Flush() { scanner_.Flush(); }

 private:
  void Replace(size_t index, Stretch stretch) {
    RedactedPart part{index, "", "", std::move(stretch.entities), stretch.is_last};
    const auto take_until = [&](size_t byte) {
      std::string original = texts_.front().Take(byte - std::exchange(bytes_taken_, byte));
      units_taken_ += OffsetCounter(original, unit_).At(original.size());
      part.original += original;
      return original;
    };
    const size_t end = bytes_taken_ + stretch.text.size();
    for (Entity& entity : part.entities) {
      part.redacted += take_until(entity.start) + PlaceholderFor(entity.label, placeholder_);
      entity.start = units_taken_;
      entity.text = take_until(entity.end);
      entity.end = units_taken_;
    }
    part.redacted += take_until(end);
    if (part.is_last) {
      texts_.pop_front();
      bytes_taken_ = units_taken_ = 0;
    }
    sink_(part);
  }

  std::shared_ptr<const Engine> engine_;
  Placeholder placeholder_;
  Offsets unit_;
  Sink sink_;
  Scanner scanner_;
  // From the text being reported to the current one.
  std::deque<PlainSpacing> texts_{1};
  // Of the first: bytes as the model read them, and the caller's units of the original.
  size_t bytes_taken_ = 0;
  size_t units_taken_ = 0;
};

Redactor::Redactor(const Model& model, const RedactOptions& options, Sink sink)
    : state_(std::make_unique<State>(model.state_, options, std::move(sink))) {}
Redactor::~Redactor() = default;

void Redactor::Append(std::string_view bytes) { state_->Append(bytes); }
void Redactor::EndText() { state_->EndText(); }
void Redactor::Flush() { state_->Flush(); }

std::vector<std::string> Model::Redact(Texts texts, const RedactOptions& options) const {
  std::vector<std::string> results(texts.size());
  Redactor redactor(*this, options,
                    [&](const RedactedPart& part) { results[part.index] += part.redacted; });
  for (const std::string_view text : texts) {
    redactor.Append(text);
    redactor.EndText();
  }
  redactor.Flush();
  return results;
}

void TakeKeywords(Keywords& given, RedactOptions& options) {
  TakeKeywords(given, options.entities);
  given.Take("placeholder", options.placeholder, ParsePlaceholder);
}

const TaskMethod kRedactMethod{"redact", "text", "", "redacted", PrepareRedact};

}  // namespace ingot
