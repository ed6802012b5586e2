#include "toolchain/task_manifest.h"

#include "toolchain/build_folder.h"

namespace ingot::toolchain {

Json TaskManifest(const Source& source) {
  const Artifact& artifact = source.artifact();
  const std::optional<Task> task = source.task();
  const Task usual = source.description().OwnTask().value_or(Task::kEmbed);
  if (!task || (task == usual && artifact.heads.empty() && !artifact.tokenizer_folder &&
                !artifact.most_tokens))
    return nullptr;
  Json entry = {
      {"model", kBuiltModel}, {"pipeline_task", Name(*task)}, {"output_names", artifact.outputs}};
  if (artifact.tokenizer_folder) entry["tokenizer_dir"] = *artifact.tokenizer_folder;
  if (artifact.most_tokens) entry["tokenizer_kwargs"] = {{"max_length", *artifact.most_tokens}};
  for (const DeclaredHead& head : artifact.heads) {
    entry["decode"].push_back({{"output", head.output},
                               {"activation", head.activation},
                               {"labels", head.labels},
                               {"threshold", head.threshold ? Json(*head.threshold) : Json()}});
  }
  return {{"runtimes", {{"onnx", entry}}}};
}

}  // namespace ingot::toolchain
