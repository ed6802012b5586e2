#include "tasks/load.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/json_text.h"
#include "compile/cache.h"
#include "kernels/isa.h"
#include "tasks/precompiled.h"
#include "tasks/start.h"

namespace ingot {
namespace {

Compute ComputeOf(const LoadOptions& options) { return options.compute.value_or(Compute::kInt16); }

class Loader {
 public:
  Loader(ModelFiles& files, const LoadOptions& options, Threads& threads, CacheUse cache_use)
      : files_(files),
        threads_(threads),
        compute_(ComputeOf(options)),
        cache_use_(cache_use),
        token_states_(options.token_states) {
    if (!options.task.empty()) task_ = ParseTask(options.task);
  }

  Loaded Load(const std::string& selector) {
    const CacheEntry entry(
        fmt::format("{}\n{}\n{}\n{}{}", files_.address(), task_ ? Name(*task_) : "", selector,
                    Name(compute_), token_states_ ? "\ntokens" : ""),
        files_.commit());
    if (cache_use_ == CacheUse::kReadAndWrite) {
      if (auto cached = entry.Open()) return {*std::move(cached)};
      if (!token_states_ && (selector == "auto" || selector == "onnx")) {
        if (auto beside = OpenPrecompiled(files_, task_, compute_)) return {*std::move(beside)};
      }
    }
    if (!model_) model_.emplace(files_).token_states = token_states_;
    bool may_fall_back = selector == "auto" && files_.named_file().empty();
    try {
      const Artifact artifact = ChooseArtifact(
          files_, selector, Config(model_->config).Text("model_type", ""), ExportFits());
      may_fall_back = may_fall_back && !artifact.graph.empty();
      return StartAndStore(entry, artifact, {});
    } catch (const Error& error) {
      if (!may_fall_back) throw;
      return FallBack(entry, error);
    }
  }

 private:
  // An export has only the head that its model was made with.
  bool ExportFits() const {
    const std::optional<Task> own = model_->OwnTask();
    return !task_ || !own || HeadOf(*task_) == HeadOf(*own);
  }

  Loaded StartAndStore(const CacheEntry& entry, const Artifact& artifact,
                       std::optional<std::string> fallback) {
    Container container;
    Recipe recipe = Start(*model_, artifact, task_, compute_, threads_, container);
    recipe.fallback = std::move(fallback);
    recipe.Save(container);
    return {entry.Store(std::move(container), files_.sources()), {}, artifact.patterns};
  }

  Loaded FallBack(const CacheEntry& entry, const Error& cause) {
    const std::string reason = cause.what();
    try {
      // The next load must try the ONNX file again, so this is kept only as the checkpoint's entry.
      if (files_.hub_failed() || cause.kind() == ErrorKind::kWrite) {
        return {Load("pt").compiled, reason};
      }
      if (HasCheckpoint(files_, model_->folder)) return StartAndStore(entry, Artifact(), reason);
    } catch (const Error& error) {
      if (error.what() == reason) throw;
      throw Located(reason + ". The checkpoint failed too",
                    cause.kind() == ErrorKind::kWrite && error.kind() != ErrorKind::kWrite
                        ? Error(cause.kind(), error.what(), cause.os_error(), cause.path())
                        : error);
    }
    throw Error(cause.kind(), reason + ". There is no safetensors checkpoint to fall back to");
  }

  ModelFiles& files_;
  Threads& threads_;
  Compute compute_;
  CacheUse cache_use_;
  bool token_states_;
  std::optional<Task> task_;
  std::optional<Description> model_;
};

// These were trained with prefixes that only their model cards mention. Nothing but a note comes of
// this guess.
bool MayNeedPrefixes(const std::string& name, const Recipe& recipe) {
  const auto is_declared = [](const auto& prompt) { return !prompt.second.empty(); };
  if (recipe.task != Task::kEmbed || std::ranges::any_of(recipe.prompts, is_declared)) return false;
  const std::string lower = absl::AsciiStrToLower(name);
  const std::vector<std::string_view> words = absl::StrSplit(lower, absl::ByAnyChar("/-_"));
  return std::ranges::count(words, "e5") + std::ranges::count(words, "nomic") > 0;
}

}  // namespace

Loaded Load(ModelFiles& files, const LoadOptions& options, Threads& threads, CacheUse cache_use) {
  return Loader(files, options, threads, cache_use).Load(RuntimeSelector(options.runtime));
}

ModelInfo InfoOf(const std::string& name, const LoadOptions& options, const ModelFiles& files,
                 const Threads& threads, const Recipe& recipe,
                 const std::optional<std::string>& fallback) {
  ModelInfo info{
      .name = name,
      .task = std::string(Name(recipe.task)),
      .runtime = recipe.runtime,
      .fallback = fallback ? fallback : recipe.fallback,
      .compute = ComputeOf(options),
      .isa = std::string(Name(kernels::ActiveIsa())),
      .threads = threads.count(),
      .max_tokens = recipe.most_tokens,
      .identity = recipe.identity,
      .notes = recipe.notes,
      .labels = recipe.readings[0].labels,
      .width = recipe.readings[0].width,
      .dimensions = std::min(recipe.readings[0].width, recipe.dimensions.value_or(SIZE_MAX)),
      .prompts = recipe.prompts,
      .similarity = recipe.similarity};
  if (!files.commit().empty()) info.revision = files.commit();
  if (MayNeedPrefixes(name, recipe)) {
    info.notes.emplace_back(
        "the model declares no prompts, but E5 and Nomic models expect a prefix such as "
        "\"query: \" on each text: see its model card");
  }
  return info;
}

std::string ModelInfo::ToJson() const {
  return Dump({{"name", name},
               {"revision", revision ? Json(*revision) : Json()},
               {"task", task},
               {"runtime", runtime},
               {"fallback", fallback ? Json(*fallback) : Json()},
               {"compute", Name(compute)},
               {"isa", isa},
               {"threads", threads},
               {"max_tokens", max_tokens},
               {"identity", std::map(identity.begin(), identity.end())},
               {"notes", notes}});
}

}  // namespace ingot
