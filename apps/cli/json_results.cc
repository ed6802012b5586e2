#include "json_results.h"

#include "base/json_text.h"
#include "base/write_failure.h"

namespace ingot::cli {

std::string JsonOf(const Row& row, const TaskMethod& method) {
  std::string json = "{";
  for (const Field& field : row.kept) {
    json += fmt::format("{}:{},", Quoted(field.name),
                        field.is_text ? Quoted(field.value) : field.value);
  }
  if (row.error) {
    json += R"("error":)" + JsonOf(Located(row.place, *row.error));
  } else if (method.name == "rerank") {
    json += fmt::format(R"("index":{},"score":{})", row.index, row.result.Member<float>("score"));
  } else {
    json += fmt::format(R"("{}":)", method.result) + row.result.ToJson();
  }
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
