#include <absl/strings/ascii.h>

#include "ingot/redactor.h"
#include "tasks/scanner.h"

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

  Scanner& scanner() { return scanner_; }

 private:
  void Replace(size_t index, Stretch stretch) {
    RedactedPart part{index, std::move(stretch.text), "", std::move(stretch.entities),
                      stretch.is_last};
    OffsetCounter units(part.original, unit_);
    size_t copied = 0;
    for (Entity& entity : part.entities) {
      const size_t start = entity.start - bytes_before_;
      part.redacted.append(part.original, copied, start - copied);
      part.redacted += PlaceholderFor(entity.label, placeholder_);
      copied = entity.end - bytes_before_;
      entity.start = units_before_ + units.At(start);
      entity.end = units_before_ + units.At(copied);
    }
    part.redacted.append(part.original, copied);
    bytes_before_ = part.is_last ? 0 : bytes_before_ + part.original.size();
    units_before_ = part.is_last ? 0 : units_before_ + units.At(part.original.size());
    sink_(part);
  }

  std::shared_ptr<const Engine> engine_;
  Placeholder placeholder_;
  Offsets unit_;
  Sink sink_;
  Scanner scanner_;
  size_t bytes_before_ = 0;
  size_t units_before_ = 0;
};

Redactor::Redactor(const Model& model, const RedactOptions& options, Sink sink)
    : state_(std::make_unique<State>(model.state_, options, std::move(sink))) {}
Redactor::~Redactor() = default;

void Redactor::Append(std::string_view bytes) {
  // UTF-16 can be valid UTF-8, in which the model would recognise nothing.
  if (bytes.find('\0') != bytes.npos) {
    throw InputError(ErrorKind::kData, state_->scanner().current(),
                     "it holds a NUL, so it is binary or not UTF-8");
  }
  state_->scanner().Append(bytes);
}

void Redactor::EndText() { state_->scanner().EndText(); }
void Redactor::Flush() { state_->scanner().Flush(); }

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

}  // namespace ingot
