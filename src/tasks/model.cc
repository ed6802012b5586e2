#include "ingot/model.h"

#include <algorithm>
#include <cmath>

#include "compile/graph_file.h"
#include "kernels/isa.h"
#include "tasks/embedding.h"
#include "tasks/load.h"
#include "tasks/sequence_runner.h"

namespace ingot {

struct Model::State {
  State(ModelInfo known, Container compiled, std::shared_ptr<Threads> pool, bool keeps_profile)
      : info(std::move(known)),
        container(std::move(compiled)),
        tokenizer(container),
        plan(LoadGraph(container)),
        threads(std::move(pool)),
        profile(keeps_profile ? std::make_unique<Profile>() : nullptr) {
    const Json settings = Json::from_cbor(container.Text("model"));
    settings.at("runtime").get_to(info.runtime);
    settings.at("notes").get_to(info.notes);
    settings.at("most_tokens").get_to(most_tokens);
    settings.at("embedding").get_to(embedding);
  }

  std::vector<Encoding> Encode(Texts texts, size_t limit) const {
    constexpr size_t kTextsPerThread = 8;
    std::vector<Encoding> encodings(texts.size());
    threads->ParallelRanges(texts.size(), kTextsPerThread, [&](size_t first, size_t end) {
      for (size_t i = first; i < end; ++i) encodings[i] = tokenizer.Encode(texts[i], limit);
    });
    return encodings;
  }

  ModelInfo info;
  Container container;
  Tokenizer tokenizer;
  Plan plan;
  std::shared_ptr<Threads> threads;
  std::unique_ptr<Profile> profile;
  size_t most_tokens = 0;
  EmbeddingRecipe embedding;
};

std::string ModelInfo::ToJson() const {
  return Json{{"name", name},
              {"revision", revision ? Json(*revision) : Json()},
              {"task", task},
              {"runtime", runtime},
              {"fallback", fallback ? Json(*fallback) : Json()},
              {"compute", Name(compute)},
              {"isa", isa},
              {"threads", threads},
              {"notes", notes}}
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

Model::Model(const std::string& name, const LoadOptions& options) {
  const auto threads = SharedPool(options.threads);
  ModelInfo info{.name = name,
                 .task = "feature-extraction",
                 .compute = options.compute.value_or(Compute::kInt16),
                 .isa = std::string(Name(kernels::ActiveIsa())),
                 .threads = threads->count()};
  At(name, [&] {
    ModelFiles files(name, options.revision);
    if (!files.commit().empty()) info.revision = files.commit();
    state_ = std::make_shared<State>(info, LoadCompiled(files, options, info.compute, *threads),
                                     threads, options.profile);
  });
}

const ModelInfo& Model::info() const { return state_->info; }
std::string Model::PlanText() const { return format_as(state_->plan.graph()); }
std::string Model::ProfileTable() const { return state_->profile ? state_->profile->Table() : ""; }

Embeddings Model::Embed(Texts texts, const EmbedOptions& options) const {
  const std::vector<Encoding> encodings = state_->Encode(texts, state_->most_tokens);
  std::vector<std::vector<float>> vectors(texts.size());
  RunSequences(
      state_->plan, *state_->threads, encodings,
      [&](size_t index, size_t, const Operand& pooled) {
        vectors[index].assign(pooled.as<float>(), pooled.as<float>() + pooled.count());
        if (options.normalize.value_or(state_->embedding.normalize)) Normalize(vectors[index]);
      },
      state_->profile.get());
  Embeddings result;
  for (size_t i = 0; i < texts.size(); ++i) {
    result.dimensions = vectors[i].size();
    result.values.insert(result.values.end(), vectors[i].begin(), vectors[i].end());
    result.truncated.push_back(encodings[i].truncated);
  }
  return result;
}

std::vector<std::vector<int64_t>> Model::Tokenize(Texts texts) const {
  std::vector<std::vector<int64_t>> ids;
  for (Encoding& encoding : state_->Encode(texts, SIZE_MAX)) ids.push_back(std::move(encoding.ids));
  return ids;
}

}  // namespace ingot
