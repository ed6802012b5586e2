#include "base/json_text.h"
#include "commands.h"

namespace ingot::cli {

void DownloadCommand(const Options& options, Console& console) {
  const Downloaded result = Download(options.model, options.loading, options.output);
  console.Describe(result.model);
  if (options.format != Format::kJson) {
    for (const std::string& file : result.files) console.Note("  " + file);
    return console.Print(Inert(result.folder.string()) + '\n');
  }
  const Json report = {{"schema_version", 1},
                       {"model", ParseJson(result.model.ToJson())},
                       {"folder", result.folder.string()},
                       {"files", result.files}};
  console.Print(Dump(report) + '\n');
}

}  // namespace ingot::cli
