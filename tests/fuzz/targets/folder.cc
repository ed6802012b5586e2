// A model's folder, as WriteModel() takes it: its manifest, configs and the shapes of its weights,
// through to a run of its task. A "build.json" in it is read as a build's config.

#include <fcntl.h>

#include "json_mutator.h"
#include "small_models.h"
#include "toolchain/config.h"
#include "trials.h"

// Opening anything in the folder "outside", beside the model's, is a finding.
extern "C" int open(const char* path, int flags, ...) {
  if (std::string_view(path).find("/../outside") != std::string_view::npos) abort();
  return openat(AT_FDCWD, path, flags, S_IRUSR | S_IWUSR);
}

namespace ingot::fuzz {

void Take(std::string_view input) {
  static const bool kHasNeighbour = [] {
    for (const char* name : {"config.json", "vocab.txt", "model.safetensors", "onnx/model.onnx"})
      Scratch().Write(fmt::format("outside/{}", name), "{}");
    return setenv("TMPDIR", Scratch().path().c_str(), 1) == 0;
  }();
  const Json files = ParseJson(input);
  if (!kHasNeighbour || !files.is_object()) return;
  const ScratchFolder folder;
  try {
    WriteModel(folder, files);
  } catch (const std::filesystem::filesystem_error&) {
    return;
  }
  if (files.contains("build.json")) {
    toolchain::ResolveConfig(folder.path() / "build.json", Json::object());
    return;
  }
  UseEveryWay(Model(folder.path(), {.compute = Compute::kFp32, .threads = 1}));
}

std::string Mutated(std::string_view input, Chance& chance) { return MutatedJson(input, chance); }

}  // namespace ingot::fuzz
