#include "redact_output.h"

#include <map>

#include "base/json.h"
#include "base/json_text.h"
#include "destination.h"
#include "text/code_points.h"

namespace ingot::cli {
namespace {

class Files : public RedactOutput {
 public:
  Files(const Options& options, Console& console) : options_(options), console_(console) {}

  void Begin(const Source& source) override {
    is_mirror_ = !source.mirror.empty();
    if (!out_)
      out_.emplace(is_mirror_ ? source.mirror.string() : options_.output, console_,
                   source.permissions);
  }
  void Copy(std::string_view bytes) override { out_->Write(bytes); }
  void WriteDocument(const RedactedPart& part) override {
    out_->Write(part.redacted);
    out_->Flush();
  }
  void WriteCell(const PlacedCell& placed, const RedactedPart& whole) override {
    std::vector<Replacement> replacements;
    for (const Entity& entity : whole.entities) {
      replacements.push_back(
          {{static_cast<uint32_t>(entity.start), static_cast<uint32_t>(entity.end)},
           PlaceholderFor(entity.label, options_.redaction.placeholder)});
    }
    out_->Write(Respelled(placed.spelled, placed.cell, replacements));
  }
  void End(bool is_whole) override {
    if (!is_mirror_) return;
    if (is_whole) out_->Commit();
    out_.reset();
  }
  void Flush() override {
    if (out_) out_->Flush();
  }
  void Finish() override {
    if (out_) out_->Commit();
  }

 private:
  const Options& options_;
  Console& console_;
  std::optional<Destination> out_;
  bool is_mirror_ = false;
};

// Each result is the object that OpenAI's `opf` prints, after where its text came from.
class Report : public RedactOutput {
 public:
  Report(const Options& options, const ModelInfo& model, const Source& first, Console& console)
      : options_(options), console_(console), out_(options.output, console, first.permissions) {
    out_.Write(fmt::format(R"({{"schema_version":1,"model":{},"results":[)", model.ToJson()));
    Flush();
    console_.SetInsideResults(options.output.empty());
  }

  void Begin(const Source& source) override {
    path_ = source.path;
    names_.clear();
  }
  void Copy(std::string_view) override {}
  void WriteDocument(const RedactedPart& part) override {
    Extend(document_, part);
    if (part.is_last) Write({{"path", path_}}, std::exchange(document_, {}));
  }
  void WriteCell(const PlacedCell& placed, const RedactedPart& whole) override {
    if (placed.is_name) names_[placed.field] = whole.redacted;
    if (placed.is_name && whole.entities.empty()) return;
    const std::string& column = placed.column ? *placed.column : names_[placed.field];
    Write({{"path", path_}, {"line", placed.line}, {"column", column}}, whole);
  }
  void End(bool) override {}
  void Flush() override { out_.Flush(); }
  void Finish() override {
    out_.Write("]}\n");
    out_.Commit();
    console_.SetInsideResults(false);
  }

 private:
  void Write(Json result, const RedactedPart& whole) {
    const Placeholder style = options_.redaction.placeholder;
    const bool hides_labels = style != Placeholder::kTyped;
    CodePointCounter code_points(whole.original);
    std::map<std::string, size_t> counts;
    Json spans = Json::array();
    for (const Entity& entity : whole.entities) {
      const std::string label = hides_labels ? "redacted" : entity.label;
      ++counts[label];
      Json& span = spans.emplace_back(Json{{"label", label},
                                           {"start", code_points.Before(entity.start)},
                                           {"end", code_points.Before(entity.end)}});
      if (options_.includes_text) span["text"] = entity.text;
      span["placeholder"] = PlaceholderFor(entity.label, style);
    }
    result["schema_version"] = 1;
    // Spans come from offsets into the input, never from decoded tokens, so nothing can mismatch.
    result["summary"] = {{"output_mode", hides_labels ? "redacted" : "typed"},
                         {"span_count", spans.size()},
                         {"by_label", counts},
                         {"decoded_mismatch", false}};
    if (options_.includes_text) result["text"] = whole.original;
    result["detected_spans"] = std::move(spans);
    result["redacted_text"] = whole.redacted;
    out_.Write((std::exchange(is_first_, false) ? "\n" : ",\n") + Dump(result));
  }

  const Options& options_;
  Console& console_;
  Destination out_;
  bool is_first_ = true;
  std::string path_;
  std::map<size_t, std::string> names_;
  RedactedPart document_{};
};

}  // namespace

std::unique_ptr<RedactOutput> RedactOutput::Open(const Options& options, const ModelInfo& model,
                                                 const Source& first, Console& console) {
  if (options.format == Format::kJson)
    return std::make_unique<Report>(options, model, first, console);
  return std::make_unique<Files>(options, console);
}

void Extend(RedactedPart& whole, const RedactedPart& part) {
  whole.original += part.original;
  whole.redacted += part.redacted;
  whole.entities.insert(whole.entities.end(), part.entities.begin(), part.entities.end());
}

}  // namespace ingot::cli
