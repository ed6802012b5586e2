#include "hub/manifest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "hub/model_files.h"

namespace ingot {
namespace {

using Strings = std::vector<std::string>;
using Keys = std::initializer_list<const char*>;
using Objects = std::initializer_list<const Json*>;

bool EndsWithAny(std::string_view text, Keys endings) {
  return std::ranges::any_of(endings, [&](const char* ending) { return text.ends_with(ending); });
}

bool IsCheckpoint(std::string_view path) {
  return EndsWithAny(path, {".safetensors", ".bin", ".h5", ".msgpack"});
}

// The first that is not empty, trying each key in one object before the next object.
std::string FirstText(Objects objects, Keys keys) {
  for (const Json* object : objects) {
    for (const char* key : keys) {
      if (auto text = Find<std::string>(*object, key).value_or(""); !text.empty()) return text;
    }
  }
  return "";
}

// A list of strings or of objects with a "name", or one string.
Strings Names(const Json& object, const char* key) {
  const Json list = Find<Json>(object, key).value_or(Json::array());
  Strings names;
  for (const Json& item : list.is_array() ? list : Json::array({list})) {
    names.push_back(item.is_string() ? item.get<std::string>()
                                     : At(key, [&] { return Require<std::string>(item, "name"); }));
  }
  return names;
}

bool IsOnnx(const std::string& key, const Json& entry) {
  const auto names_it = [&](const char* field) {
    return absl::StrContainsIgnoreCase(FirstText({&entry}, {field}), "onnxruntime");
  };
  return absl::StartsWithIgnoreCase(key, "onnx") || names_it("runtime") || names_it("entrypoint");
}

std::optional<std::string> ChooseKey(const Json& entries, const std::string& selector,
                                     const std::string& preferred) {
  Strings keys;
  Strings onnx;
  for (const auto& [key, entry] : entries.items()) {
    if (!entry.is_object()) continue;
    if (selector != "auto" && absl::EqualsIgnoreCase(key, selector)) return key;
    keys.push_back(key);
    if (IsOnnx(key, entry)) onnx.push_back(key);
  }
  if (selector != "auto" && selector != "onnx") {
    throw DataError("there is no runtime {:?}; it has {}", selector, keys);
  }
  if (std::ranges::count(onnx, preferred) > 0) return preferred;
  if (!onnx.empty()) return onnx[0];
  if (selector == "onnx") throw DataError("there is no ONNX runtime; it has {}", keys);
  return std::nullopt;
}

class EntryReader {
 public:
  EntryReader(ModelFiles& files, const Json& root, std::string key)
      : files_(files), root_(root), key_(std::move(key)), entry_(root.at("runtimes").at(key_)) {}

  Artifact Read() {
    if (Confined(key_).has_parent_path()) throw DataError("a runtime's key cannot be a path");
    Artifact artifact{.runtime = key_, .task = FirstText({&entry_, &root_}, {"pipeline_task"})};
    if (IsOnnx(key_, entry_)) ReadOnnx(artifact);
    ReadHeads(artifact);
    for (const char* name : {"repo_id", "repo_key", "model_key", "model_version", "release_channel",
                             "release_alias_of", "source_repo_id"}) {
      const Json value =
          Find<Json>(root_, name).value_or(Find<Json>(schema_, name).value_or(Json()));
      if (value.is_null()) continue;
      artifact.identity.emplace_back(name,
                                     value.is_string() ? value.get<std::string>() : value.dump());
    }
    return artifact;
  }

 private:
  // The path under one of `keys`, else the first of the entry's files with that ending.
  std::string PathOf(Objects objects, Keys keys, std::string_view ending) const {
    if (const auto path = FirstText(objects, keys); !path.empty()) return PathIn("", path);
    for (const std::string& path : Names(entry_, "files")) {
      if (path.ends_with(ending)) return PathIn("", path);
    }
    return "";
  }

  std::string GraphPath() const {
    const Keys keys{"model", "model_file", "path"};
    if (!FirstText({&entry_}, keys).empty()) return PathOf({&entry_}, keys, ".onnx");
    std::array spellings{key_, key_, key_};
    std::ranges::replace(spellings[1], '_', '-');
    std::ranges::replace(spellings[2], '-', '_');
    const Json models = Find<Json>(schema_, "models").value_or(Json::object());
    for (const std::string& spelling : spellings) {
      const auto model = Find<Json>(models, spelling);
      if (model && model->is_string()) return PathIn("", model->get<std::string>());
      if (model) return PathOf({&*model}, {"path", "file", "model"}, ".onnx");
    }
    return PathOf({}, {}, ".onnx");
  }

  void ReadPatterns(Artifact& artifact) const {
    Strings patterns = Names(entry_, "recommended_allow_patterns");
    for (const std::string& path : Names(entry_, "files")) {
      if (!path.empty()) patterns.push_back(PathIn("", path));
    }
    if (auto model = FirstText({&entry_}, {"model"}); !model.empty()) patterns.push_back(model);
    artifact.patterns = SafePatterns(patterns);
    if (artifact.patterns.empty() && !patterns.empty()) {
      throw DataError("each of its patterns asks for a whole folder or a checkpoint: {}", patterns);
    }
  }

  void ReadTokenizer(Artifact& artifact) const {
    if (auto folder = FirstText({&entry_, &schema_, &root_}, {"tokenizer_dir"}); !folder.empty()) {
      artifact.tokenizer_folder = Confined(folder);
    }
    Json options = Json::object();
    for (const Json* object : {&schema_, &entry_}) {
      const Json own = Find<Json>(*object, "tokenizer_kwargs").value_or(Json::object());
      if (!own.is_object()) throw DataError("\"tokenizer_kwargs\" is not an object");
      options.update(own);
    }
    if (Find<bool>(options, "add_special_tokens") == false ||
        Find<bool>(options, "is_split_into_words") == true) {
      throw DataError("the tokenizer_kwargs {} are not supported", options.dump());
    }
    artifact.most_tokens = Find<size_t>(options, "max_length");
    if (!artifact.most_tokens) artifact.most_tokens = Find<size_t>(schema_, "max_length");
  }

  void ReadOnnx(Artifact& artifact) {
    ReadPatterns(artifact);
    const Objects both{&entry_, &root_};
    const std::string decoder = FirstText({&entry_}, {"decoder_type"});
    artifact.labels_every_token = decoder == "privacy_filter_span_decoder";
    if (decoder.empty()) {
      artifact.python_decoder =
          PathOf(both, {"decoder", "decoder_file", "contract", "contract_file"}, "contract.py");
    } else if (!artifact.labels_every_token) {
      throw DataError("there is no built-in decoder {:?}", decoder);
    }
    const auto schema = PathOf(both, {"schema", "schema_file", "contract_schema"}, "schema.json");
    if (const auto given = Find<Json>(entry_, "inline_schema")) {
      schema_ = *given;
    } else if (!schema.empty()) {
      schema_ = ReadJson(files_.Get(schema));
    }
    artifact.graph = GraphPath();
    if (artifact.graph.empty()) throw DataError("it names no ONNX file");
    ReadTokenizer(artifact);
    artifact.outputs = Names(entry_, "output_names");
    for (const char* key : {"output_order", "outputs"}) {
      if (artifact.outputs.empty()) artifact.outputs = Names(schema_, key);
    }
  }

  void ReadHeads(Artifact& artifact) const {
    At("decode", [&] {
      for (const Json& head : Find<Json::array_t>(entry_, "decode").value_or(Json::array_t())) {
        artifact.heads.push_back(
            {Require<std::string>(head, "output"), Require<std::string>(head, "activation"),
             Require<Strings>(head, "labels"), Find<float>(head, "threshold")});
      }
    });
  }

  ModelFiles& files_;
  const Json& root_;
  std::string key_;
  const Json& entry_;
  Json schema_ = Json::object();
};

}  // namespace

std::optional<Json> BuiltInManifest(std::string_view model_type) {
  if (model_type != "openai_privacy_filter") return std::nullopt;
  return ParseJson(R"({
    "model_key": "openai_privacy_filter",
    "runtimes": {
      "onnx_quantized": {"model": "onnx/model_quantized.onnx"},
      "onnx_fp32": {"model": "onnx/model.onnx"},
      "onnx_fp16": {"model": "onnx/model_fp16.onnx"},
      "onnx_q4": {"model": "onnx/model_q4.onnx"},
      "onnx_q4f16": {"model": "onnx/model_q4f16.onnx"}
    }
  })");
}

Artifact ChooseEntry(ModelFiles& files, const Json& manifest, const std::string& selector,
                     const std::string& preferred) {
  const Json entries = Find<Json>(manifest, "runtimes").value_or(Json());
  const auto key = ChooseKey(entries.is_object() ? entries : Json::object(), selector, preferred);
  if (!key) return {};
  return At(fmt::format("{:?}", *key), [&] { return EntryReader(files, manifest, *key).Read(); });
}

Strings SafePatterns(std::span<const std::string> patterns) {
  Strings safe;
  std::set<std::string_view> seen;
  for (const std::string& pattern : patterns) {
    const bool is_blocked = pattern.empty() || pattern == "*" ||
                            EndsWithAny(pattern, {"/*", "/**"}) || IsCheckpoint(pattern);
    if (!is_blocked && seen.insert(pattern).second) safe.push_back(pattern);
  }
  return safe;
}

Strings Companions(std::span<const std::string> paths, std::span<const std::string> patterns) {
  Strings companions;
  for (const std::string& path : paths) {
    const auto matches = [&](std::string pattern) {
      std::ranges::replace(pattern, '\\', '/');
      if (pattern.ends_with('/')) pattern += '*';
      return fnmatch(pattern.c_str(), path.c_str(), FNM_NOESCAPE) == 0;
    };
    const bool is_withheld = IsCheckpoint(path) || absl::StrContains(path, ".onnx") ||
                             EndsWithAny(path, {".py", ".pt", ".pth", ".ot", ".ckpt", ".gguf",
                                                ".safetensors.index.json"});
    if (!is_withheld && std::ranges::any_of(patterns, matches)) companions.push_back(path);
  }
  return companions;
}

}  // namespace ingot
