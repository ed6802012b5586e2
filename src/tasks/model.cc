#include "ingot/model.h"

#include "tasks/engine.h"
#include "tasks/load.h"

namespace ingot {

Model::Model(const std::string& name, const LoadOptions& options) {
  // A misspelt task needs no network to be refused.
  if (!options.task.empty()) ParseTask(options.task);
  const auto threads = SharedPool(options.threads);
  At(name, [&] {
    ModelFiles files(name, options.revision);
    Loaded loaded = Load(files, options, *threads, CacheUse::kReadAndWrite);
    if (options.in_memory) loaded.compiled = loaded.compiled.Copied();
    auto state = std::make_shared<State>(std::move(loaded.compiled), threads, options.profile);
    state->info = InfoOf(name, options, files, *threads, state->recipe(), loaded.fallback);
    state_ = std::move(state);
  });
}

const ModelInfo& Model::info() const { return state_->info; }
std::string Model::PlanText() const { return format_as(state_->plan().graph()); }

std::string Model::ProfileTable() const {
  return state_->profile() != nullptr ? state_->profile()->Table() : "";
}

std::vector<std::vector<int64_t>> Model::Tokenize(Texts texts) const {
  const Tokenizer& tokenizer = state_->tokenizer();
  std::vector<std::vector<int64_t>> ids(texts.size());
  state_->ForEachInput(0, texts.size(), [&](size_t i) {
    std::string storage;
    ids[i] = tokenizer.Encode(state_->Prepared("", texts[i], storage)).ids;
  });
  return ids;
}

}  // namespace ingot
