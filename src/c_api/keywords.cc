#include "c_api/keywords.h"

#include "base/json.h"

namespace ingot::c {
namespace {

class Keywords {
 public:
  explicit Keywords(const char* text)
      : left_(Json::parse(text != nullptr ? text : "{}", nullptr, /*allow_exceptions=*/false)) {
    if (!left_.is_object()) throw UsageError("the options are not a JSON object");
  }

  // Leaves the field as it is if the keyword is absent or null.
  template <class T, class Field, class Parse = std::identity>
  void Read(const char* key, Field& field, Parse parse = {}) {
    const Json value = std::exchange(left_[key], nullptr);
    left_.erase(key);
    if (value.is_null()) return;
    try {
      if (std::is_same_v<T, size_t> && !value.is_number_unsigned())
        throw UsageError("{} must be a whole number", key);
      field = parse(value.get<T>());
    } catch (const Json::exception&) {
      throw UsageError("{} has the wrong type", key);
    }
  }

  void RequireAllRead() const {
    if (!left_.empty()) throw UsageError("there is no option {:?} here", left_.begin().key());
  }

 private:
  Json left_;
};

using Text = std::string;

void Read(Keywords& given, LoadOptions& options) {
  given.Read<Text>("task", options.task);
  given.Read<Text>("runtime", options.runtime);
  given.Read<Text>("revision", options.revision);
  given.Read<Text>("compute", options.compute, [](const Text& name) {
    return name == "auto" ? std::nullopt : std::optional(ParseCompute(name));
  });
  given.Read<size_t>("threads", options.threads);
}

void Read(Keywords& given, SessionOptions& options) {
  given.Read<Text>("compute", options.compute, ParseCompute);
  given.Read<size_t>("threads", options.threads);
}

void Read(Keywords& given, EmbedOptions& options) {
  given.Read<Text>("prompt_name", options.prompt_name);
  given.Read<size_t>("dimensions", options.dimensions);
  given.Read<bool>("normalize", options.normalize);
}

void Read(Keywords& given, RerankOptions& options) {
  given.Read<bool>("raw_scores", options.raw_scores);
  given.Read<size_t>("top_k", options.top_k);
}

void Read(Keywords& given, ClassifyOptions& options) {
  given.Read<std::vector<Text>>("labels", options.labels);
  given.Read<Text>("hypothesis_template", options.hypothesis_template);
  given.Read<bool>("multi_label", options.multi_label);
  given.Read<bool>("raw_scores", options.raw_scores);
  given.Read<size_t>("top_k", options.top_k);
}

void Read(Keywords& given, EntityOptions& options) {
  options.offsets = Offsets::kBytes;
  given.Read<Text>("aggregation", options.aggregation, ParseAggregation);
  given.Read<size_t>("stride", options.stride);
  given.Read<Text>("offsets", options.offsets, ParseOffsets);
  given.Read<std::vector<Text>>("categories", options.categories);
  given.Read<Text>("calibration", options.calibration);
}

void Read(Keywords& given, RedactOptions& options) {
  Read(given, options.entities);
  given.Read<Text>("placeholder", options.placeholder, ParsePlaceholder);
}

void Read(Keywords& given, AnswerOptions& options) {
  options.offsets = Offsets::kBytes;
  given.Read<size_t>("max_answer_length", options.max_answer_length);
  given.Read<bool>("allow_no_answer", options.allow_no_answer);
  given.Read<size_t>("stride", options.stride);
  given.Read<Text>("offsets", options.offsets, ParseOffsets);
}

}  // namespace

template <class Options>
Options Parsed(const char* json) {
  Keywords given(json);
  Options options;
  Read(given, options);
  given.RequireAllRead();
  return options;
}

template LoadOptions Parsed(const char*);
template SessionOptions Parsed(const char*);
template EmbedOptions Parsed(const char*);
template RerankOptions Parsed(const char*);
template ClassifyOptions Parsed(const char*);
template EntityOptions Parsed(const char*);
template RedactOptions Parsed(const char*);
template AnswerOptions Parsed(const char*);

}  // namespace ingot::c
