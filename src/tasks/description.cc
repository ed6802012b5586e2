#include "tasks/description.h"

#include <algorithm>

#include "image/preprocessor.h"

namespace ingot {
namespace {

// Bounds the tables that depend on the length.
constexpr size_t kLongestInput = size_t{1} << 17;

Json ReadObject(ModelFiles& files, const std::string& path) {
  Json json = files.OptionalJson(path);
  if (!json.is_object()) throw DataError("{} does not hold a JSON object", path);
  return json;
}

// Classes have moved between the library's packages, but kept their names.
std::vector<Module> ReadModules(ModelFiles& files) {
  const Json list = files.OptionalJson("modules.json");
  std::vector<Module> modules;
  At("modules.json", [&] {
    for (const Json& module : list) {
      const auto type = Require<std::string>(module, "type");
      const bool is_known = type.starts_with("sentence_transformers.");
      modules.push_back({is_known ? type.substr(type.rfind('.') + 1) : type,
                         Find<std::string>(module, "path").value_or("")});
    }
    if (!modules.empty() && modules[0].kind != "Transformer") {
      throw DataError("the module {:?} is not supported", modules[0].kind);
    }
  });
  return modules;
}

Json ReadTransformerSettings(ModelFiles& files, const std::string& folder) {
  for (const char* family : {"bert", "roberta", "distilbert", "camembert", "xlm-roberta"}) {
    const std::string path = PathIn(folder, fmt::format("sentence_{}_config.json", family));
    Json settings = ReadObject(files, path);
    if (settings.empty()) continue;
    for (const char* key : {"processing_kwargs", "query_length", "document_length"}) {
      if (!Find<Json>(settings, key).value_or(Json()).empty()) {
        throw DataError("{}: \"{}\" is not supported", path, key);
      }
    }
    return settings;
  }
  return Json::object();
}

std::optional<std::string> CrossEncoderActivation(const Description& model) {
  if (auto name = Find<std::string>(model.library, "activation_fn")) return name;
  const Json section = Find<Json>(model.config, "sentence_transformers").value_or(Json());
  if (auto name = Find<std::string>(section, "activation_fn")) return name;
  return Find<std::string>(model.config, "sbert_ce_default_activation_function");
}

Task TaskOfClassifier(const Description& model) {
  const std::vector<std::string> labels = model.Labels();
  if (EntailmentLabel(labels)) return Task::kZeroShot;
  // Rerankers that the library did not save leave their one label unnamed.
  const bool ranks = CrossEncoderActivation(model) ||
                     (labels == std::vector<std::string>{"LABEL_0"} &&
                      Find<std::string>(model.config, "problem_type") != "regression");
  return labels.size() == 1 && ranks ? Task::kRerank : Task::kClassify;
}

std::string Architecture(const Json& config) {
  const auto names = Find<std::vector<std::string>>(config, "architectures");
  return names && !names->empty() ? names->front() : "";
}

bool IsOfImages(const Json& config) {
  return config.contains("num_channels") && !config.contains("vocab_size");
}

std::string ReadPreprocessor(const Description& model) {
  const std::string path = PathIn(model.folder, "preprocessor_config.json");
  const Json config = ReadJson(model.files.Get(path));
  return At(path, [&] {
    const Json completed =
        Preprocessor::Completed(config, Config(model.config).Text("model_type", ""));
    static_cast<void>(Preprocessor(completed));  // It refuses what it cannot do.
    return completed.dump();
  });
}

Task ChooseTask(const Description& model, const Artifact& artifact, std::optional<Task> asked) {
  if (!artifact.task.empty()) {
    Task declared{};
    try {
      declared = ParseTask(artifact.task);
    } catch (const Error& error) {
      throw DataError("pipeline_task: {}", error.what());
    }
    if (asked && HeadOf(*asked) != HeadOf(declared)) {
      throw DataError("the runtime {:?} is for {}", artifact.runtime, artifact.task);
    }
    return asked.value_or(declared);
  }
  if (asked) return *asked;
  const std::optional<Task> own = model.OwnTask();
  if (!artifact.heads.empty() && own != Task::kEntities && own != Task::kRerank) {
    return IsOfImages(model.config) ? Task::kClassifyImages : Task::kClassify;
  }
  if (own) return *own;
  const Task embedding = IsOfImages(model.config) ? Task::kEmbedImages : Task::kEmbed;
  if (const std::string name = Architecture(model.config);
      name.find("For") != name.npos || name.ends_with("HeadModel")) {
    throw DataError(
        "{} is not made for a task that ingot does. To embed with it all the same, ask "
        "for the task {}",
        name, Name(embedding));
  }
  return embedding;
}

size_t LengthLimit(const Description& model, const Artifact& artifact, const Json& tokenizer_config,
                   std::vector<std::string>& notes) {
  const PositionLimit positions = UsablePositions(Config(model.config));
  std::optional<size_t> declared = artifact.most_tokens;
  if (!declared) declared = Find<size_t>(model.transformer, "max_seq_length");
  if (declared) {
    return std::min({*declared, positions.is_firm ? positions.count : SIZE_MAX, kLongestInput});
  }
  // A tokenizer without a limit stores 1e30.
  const double limit = Find<double>(tokenizer_config, "model_max_length").value_or(INFINITY);
  if (limit >= 1 && limit <= kLongestInput) {
    return std::min(static_cast<size_t>(limit), positions.count);
  }
  if (positions.count != SIZE_MAX) return std::min(positions.count, kLongestInput);
  constexpr size_t kUsualLimit = 512;
  notes.push_back(fmt::format("the model declares no length limit, so it is {}", kUsualLimit));
  return kUsualLimit;
}

void ReadPrompts(const Json& library, Recipe& recipe) {
  recipe.prompts = {{"query", ""}, {"document", ""}};
  const Json prompts = Find<Json>(library, "prompts").value_or(Json::object());
  constexpr size_t kMostPrompts = 4096;
  if (prompts.size() > kMostPrompts) throw DataError("there are over {} prompts", kMostPrompts);
  for (const auto& [name, prompt] : prompts.items()) {
    recipe.prompts[name] = Find<std::string>(prompts, name).value_or("");
  }
  // The role of a document goes by several names.
  for (const char* name : {"passage", "corpus"}) {
    std::string& document = recipe.prompts["document"];
    if (document.empty() && recipe.prompts.contains(name)) document = recipe.prompts[name];
  }
  recipe.similarity = Find<std::string>(library, "similarity_fn_name").value_or("cosine");
  recipe.default_prompt = Find<std::string>(library, "default_prompt_name");
  if (recipe.default_prompt && !recipe.prompts.contains(*recipe.default_prompt)) {
    throw DataError("the default prompt {:?} is not among the prompts", *recipe.default_prompt);
  }
}

}  // namespace

Description::Description(ModelFiles& model_files)
    : files(model_files), modules(ReadModules(files)) {
  if (!modules.empty()) {
    folder = modules[0].folder;
    modules.erase(modules.begin());
    transformer = ReadTransformerSettings(files, folder);
    library = ReadObject(files, "config_sentence_transformers.json");
  }
  config = ReadObject(files, PathIn(folder, "config.json"));
}

std::optional<Task> Description::OwnTask() const {
  if (std::ranges::count(modules, "Pooling", &Module::kind) > 0) return Task::kEmbed;
  const std::string name = Architecture(config);
  if (const auto task = TaskOfArchitecture(name)) return task;
  if (name.ends_with("ForSequenceClassification")) return TaskOfClassifier(*this);
  if (name.find("ForImageClassification") != name.npos) return Task::kClassifyImages;
  if (name.ends_with("ForPreTraining"))
    return IsOfImages(config) ? Task::kEmbedImages : Task::kEmbed;
  return std::nullopt;
}

std::vector<std::string> Description::Labels() const {
  const auto names = Find<std::map<std::string, std::string>>(config, "id2label");
  std::vector<std::string> labels(names ? names->size() : 0);
  for (size_t id = 0; id < labels.size(); ++id) {
    const auto name = names->find(std::to_string(id));
    if (name == names->end()) throw DataError("id2label in config.json lacks the id {}", id);
    labels[id] = name->second;
  }
  return labels;
}

Scoring Description::ScoringFor(Task task, size_t labels) const {
  if (task == Task::kRerank) {
    const std::string name = CrossEncoderActivation(*this).value_or("torch.nn.Sigmoid");
    if (name.ends_with(".Sigmoid")) return Scoring::kSigmoid;
    if (name.ends_with(".Identity")) return Scoring::kNone;
    throw DataError("the cross-encoder's activation {:?} is not supported", name);
  }
  if (task == Task::kEntities) return Scoring::kSoftmax;
  const auto problem = Find<std::string>(config, "problem_type");
  if (problem == "regression") return Scoring::kNone;
  const bool are_independent = problem == "multi_label_classification" || labels == 1;
  return are_independent ? Scoring::kSigmoid : Scoring::kSoftmax;
}

TokenizerFiles FetchTokenizer(ModelFiles& files, const std::string& home) {
  TokenizerFiles found{.config = ReadObject(files, PathIn(home, "tokenizer_config.json"))};
  if (const std::string json = PathIn(home, "tokenizer.json"); files.Has(json)) {
    found.tokenizer_json = files.Get(json);
  } else if (const std::string words = PathIn(home, "vocab.txt"); files.Has(words)) {
    found.vocab_txt = files.Get(words);
  } else {
    throw DataError(
        "there is no {} or {}. A transformers tokenizer's save_pretrained() writes the "
        "first",
        json, words);
  }
  return found;
}

Task Description::TaskFor(const Artifact& artifact, std::optional<Task> asked) const {
  const Task task = ChooseTask(*this, artifact, asked);
  if (IsOfImages(config) && !TakesImages(task)) {
    throw DataError("the model takes images, so its task can be {} or {}, not {}",
                    Name(Task::kClassifyImages), Name(Task::kEmbedImages), Name(task));
  }
  return task;
}

Recipe Description::StartRecipe(const Artifact& artifact, std::optional<Task> asked,
                                const Json& tokenizer_config) const {
  Recipe recipe{.task = TaskFor(artifact, asked),
                .runtime = artifact.runtime,
                .identity = artifact.identity,
                .notes = artifact.notes};
  if (TakesImages(recipe.task)) {
    recipe.preprocessor = ReadPreprocessor(*this);
    return recipe;
  }
  recipe.most_tokens = LengthLimit(*this, artifact, tokenizer_config, recipe.notes);
  if (recipe.task != Task::kEmbed && recipe.task != Task::kRerank) return recipe;
  if (recipe.task == Task::kRerank && !modules.empty()) {
    throw DataError("the module {:?} is not supported for text-ranking", modules[0].kind);
  }
  recipe.lower_case = Find<bool>(transformer, "do_lower_case").value_or(false);
  At("config_sentence_transformers.json", [&] {
    ReadPrompts(library, recipe);
    recipe.dimensions = Find<size_t>(library, "truncate_dim");
  });
  return recipe;
}

void Description::FindMask(const Artifact& artifact, const Json& tokenizer_config,
                           const Tokenizer& tokenizer, Recipe& recipe) const {
  std::optional<Json> declared = Find<Json>(tokenizer_config, "mask_token");
  if (!declared) {
    const auto path = PathIn(artifact.tokenizer_folder.value_or(folder), "special_tokens_map.json");
    declared = Find<Json>(ReadObject(files, path), "mask_token");
  }
  std::vector<std::string> spellings{"[MASK]", "<mask>"};
  if (declared) {
    spellings = {declared->is_string() ? declared->get<std::string>()
                                       : Require<std::string>(*declared, "content")};
  }
  for (const std::string& spelling : spellings) {
    if (const auto id = tokenizer.IdOf(spelling)) {
      recipe.mask_id = *id;
      recipe.mask_token = spelling;
      return;
    }
  }
  throw DataError("the tokenizer has no mask token");
}

}  // namespace ingot
