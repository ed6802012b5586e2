#include "serve/catalog.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "compile/cache.h"
#include "serve/fields.h"
#include "tasks/engine.h"

namespace ingot::serve {
namespace {

namespace fs = std::filesystem;

// An alias stands in URLs as it is.
bool FitsAlias(char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; }

std::string DefaultAlias(const std::string& name) {
  fs::path path = fs::exists(name) ? fs::absolute(name).lexically_normal() : fs::path(name);
  if (!path.has_filename()) path = path.parent_path();
  std::string alias = path.extension() == ".onnx" ? path.stem() : path.filename();
  std::ranges::replace_if(alias, std::not_fn(FitsAlias), '-');
  return alias;
}

// Exports lie beside their config, or in a folder under it.
bool HasConfig(const fs::path& graph) {
  const fs::path folder = fs::absolute(graph).parent_path();
  return fs::exists(folder / "config.json") ||
         (folder.filename() == "onnx" && fs::exists(folder.parent_path() / "config.json"));
}

unsigned AbilitiesOf(const Recipe& recipe) {
  // In the order of Task.
  constexpr unsigned kAbilities[] = {kEmbeds,  kRanks,      kClassifies,   kClassifies,      kTags,
                                     kAnswers, kFillsMasks, kEmbedsImages, kClassifiesImages};
  const auto place = static_cast<size_t>(recipe.task);
  const bool ranks = recipe.classifies_by_one_score() && !recipe.readings[0].threshold;
  return (place < std::size(kAbilities) ? kAbilities[place] : kDoesOtherTask) |
         (TakesImages(recipe.task) ? kReadsImages : kReadsText) | (ranks ? kRanks : 0u);
}

}  // namespace

Served::Served(std::string_view argument, LoadOptions loading) : loading_(std::move(loading)) {
  // People deploy by copying over a model's files, and a mapped file would change under a request.
  loading_.in_memory = true;
  // A path may hold either mark.
  const size_t equals = argument.find('=');
  if (equals != argument.npos && !fs::exists(argument) &&
      argument.substr(0, equals).find('/') == argument.npos) {
    alias_ = argument.substr(0, equals);
    if (alias_.empty() || !std::ranges::all_of(alias_, FitsAlias)) {
      throw UsageError("the alias {:?} must be made of letters, digits, '-', '_' and '.'", alias_);
    }
    argument.remove_prefix(equals + 1);
  }
  if (const size_t at = argument.find('@'); at != argument.npos && !fs::exists(argument)) {
    loading_.revision = argument.substr(at + 1);
    argument = argument.substr(0, at);
  }
  name_ = argument;
  if (alias_.empty()) alias_ = DefaultAlias(name_);

  if (name_.ends_with(".onnx") && fs::is_regular_file(name_)) {
    session_.emplace(fs::path(name_),
                     SessionOptions{.compute = loading_.compute.value_or(Compute::kFp32),
                                    .threads = loading_.threads,
                                    .in_memory = true});
    abilities_ = kRunsTensors;
    if (!HasConfig(name_)) return;
  }
  abilities_ |= AbilitiesOf(model_.emplace(name_, loading_).state().recipe());
}

std::string_view Served::task() const {
  return model_ ? std::string_view(model_->info().task) : "tensors";
}

const Model& Served::TokenModel() const {
  const std::scoped_lock lock(token_model_mutex_);
  if (token_model_) return *token_model_;
  if (!model().info().revision && !IsCurrent(model().state().compiled())) {
    throw Refusal(409, "the model's files changed since the server started. Restart it");
  }
  // The commit and the artifact that are running, so that nothing is downloaded.
  LoadOptions loading = loading_;
  loading.revision = model().info().revision.value_or("");
  loading.runtime = model().info().runtime;
  loading.token_states = true;
  return token_model_.emplace(name_, loading);
}

Catalog::Catalog(std::span<const std::string> arguments, const LoadOptions& loading,
                 const ServerEvents& events) {
  if (arguments.empty()) throw UsageError("give a model to serve");
  for (const std::string& argument : arguments) {
    const Served& served = all_.emplace_back(argument, loading);
    if (std::ranges::count(all_, served.alias(), &Served::alias) > 1) {
      throw UsageError("two models are called {:?}; name one with ALIAS=MODEL", served.alias());
    }
    if (served.Can(kHasTask) && events.loaded) events.loaded(served.model().info());
  }
}

std::string Catalog::Aliases(unsigned abilities) const {
  std::string aliases;
  for (const Served& served : all_) {
    if (served.Can(abilities)) aliases += (aliases.empty() ? "" : ", ") + served.alias();
  }
  return aliases;
}

const Served& Catalog::Named(std::string_view name) const {
  if (const auto found = std::ranges::find(all_, name, &Served::alias); found != all_.end()) {
    return *found;
  }
  const auto count = std::ranges::count(all_, name, &Served::name);
  if (count == 1) return *std::ranges::find(all_, name, &Served::name);
  throw Refusal(
      count == 0 ? 404 : 400,
      fmt::format("{} has that name; the aliases are {}",
                  count == 0 ? "no model here" : "more than one model", Aliases(kAnything)));
}

const Served& Catalog::Choose(std::optional<std::string_view> name, unsigned abilities) const {
  if (name || all_.size() == 1) {
    const Served& served = name ? Named(*name) : all_[0];
    if (served.Can(abilities)) return served;
    throw Refusal(424, fmt::format("the model {} is for {}, which this request does not fit",
                                   served.alias(), served.task()));
  }
  const auto fits = [&](const Served& served) { return served.Can(abilities); };
  const auto count = std::ranges::count_if(all_, fits);
  if (count == 1) return *std::ranges::find_if(all_, fits);
  if (count == 0) throw Refusal(424, "no model here fits this request");
  throw Refusal(400, fmt::format("several models fit this request: {}. Name one in \"model\", or "
                                 "put /models/ALIAS before the route",
                                 Aliases(abilities)));
}

}  // namespace ingot::serve
