#include "fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "image_files.h"
#include "json_results.h"
#include "row_source.h"

namespace ingot::cli {
namespace {

uint64_t HashJson(const Json& json) {
  const std::vector<uint8_t> bytes = Json::to_cbor(json);
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t HashFile(const std::string& path) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  for (InputStream input(path); !input.ended(); input.Fill(true)) {
    XXH3_64bits_update(&state, input.buffered().data(), input.buffered().size());
    input.Consume(input.buffered().size());
  }
  return XXH3_64bits_digest(&state);
}

// A folder has no commit to tell that its weights changed, but its answer does.
std::string FirstResult(const Options& options, const Job& job) {
  RowSource source(options, job);
  while (std::optional<Row> row = source.Next(true)) {
    job.Run({&*row, 1});
    if (!row->error) return JsonOf(*row, job.method());
  }
  return "";
}

}  // namespace

std::optional<Json> Fingerprint(const Options& options, Format format, const ModelInfo& model,
                                const Job& job) {
  Json input = options.texts;
  for (const std::string& path : job.takes_images() ? ImageFiles(options) : options.files) {
    std::error_code error;
    if (path == "-" || !std::filesystem::is_regular_file(path, error)) return std::nullopt;
    input.push_back(HashFile(path));
    if (job.takes_images() && !options.kept.empty()) input.push_back(path);
  }
  Json settings = {format,
                   options.column.value_or(""),
                   options.file_format.value_or(""),
                   options.kept,
                   options.inputs,
                   options.params,
                   options.records_errors,
                   model.task,
                   model.compute};
  for (const std::filesystem::path& path : job.option_files()) settings.push_back(HashFile(path));
  const Json identity = {model.revision ? *model.revision : FirstResult(options, job),
                         model.runtime, model.max_tokens};
  return Json{
      {"input", HashJson(input)}, {"options", HashJson(settings)}, {"model", HashJson(identity)}};
}

}  // namespace ingot::cli
