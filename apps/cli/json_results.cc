#include "json_results.h"

#include "base/json_text.h"
#include "base/write_failure.h"

namespace ingot::cli {
namespace {

std::string JsonOf(const ScoredLabel& label) {
  return fmt::format(R"({{"label":{},"score":{}{}}})", Quoted(label.label), label.score,
                     label.head.empty() ? "" : R"(,"head":)" + Quoted(label.head));
}

std::string JsonOf(const Entity& entity) {
  return fmt::format(R"({{"label":{},"start":{},"end":{},"text":{},"score":{}}})",
                     Quoted(entity.label), entity.start, entity.end, Quoted(entity.text),
                     entity.score);
}

std::string JsonOf(const ScoredToken& token) {
  return fmt::format(R"({{"token":{},"id":{},"score":{}}})", Quoted(token.token), token.id,
                     token.score);
}

template <class T>
std::string JsonOf(const std::vector<T>& items) {
  return List(items, [](const T& item) { return JsonOf(item); });
}

struct Members {
  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const std::vector<float>& vector) const {
    return R"("embedding":)" + Numbers(vector);
  }
  std::string operator()(Relevance relevance) const {
    return fmt::format(R"("index":{},"score":{})", index, relevance.score);
  }
  std::string operator()(const std::vector<ScoredLabel>& labels) const {
    return R"("labels":)" + JsonOf(labels);
  }
  std::string operator()(const std::vector<Entity>& entities) const {
    return R"("entities":)" + JsonOf(entities);
  }
  std::string operator()(const AnswerSpan& span) const {
    return fmt::format(R"("answer":{{"answer":{},"start":{},"end":{},"score":{}}})",
                       Quoted(span.answer), span.start, span.end, span.score);
  }
  std::string operator()(const std::vector<std::vector<ScoredToken>>& masks) const {
    return R"("masks":)" + JsonOf(masks);
  }

  uint64_t index;
};

}  // namespace

std::string JsonOf(const Row& row) {
  std::string json = "{";
  for (const Field& field : row.kept) {
    json += fmt::format("{}:{},", Quoted(field.name),
                        field.is_text ? Quoted(field.value) : field.value);
  }
  json += row.error ? R"("error":)" + JsonOf(Located(row.place, *row.error))
                    : std::visit(Members{row.index}, row.result);
  return json += row.truncated ? R"(,"truncated":true})" : "}";
}

std::string JsonOf(const Error& error) {
  std::string json = R"({"message":)" + Quoted(error.what());
  if (error.kind() == ErrorKind::kWrite) {
    json += fmt::format(R"(,"path":{},"errno":{},"disk_full":{})", Quoted(error.path()),
                        error.os_error(), error.disk_full());
  }
  if (const auto* failure = dynamic_cast<const WriteFailure*>(&error)) {
    json += R"(,"operation":)" + Quoted(failure->operation);
    if (!failure->stage.empty()) json += R"(,"stage":)" + Quoted(failure->stage);
    if (failure->bytes_needed) json += fmt::format(R"(,"bytes_needed":{})", *failure->bytes_needed);
    if (failure->bytes_free) json += fmt::format(R"(,"bytes_free":{})", *failure->bytes_free);
  }
  return json += '}';
}

}  // namespace ingot::cli
