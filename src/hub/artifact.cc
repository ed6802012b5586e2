#include "hub/artifact.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "hub/manifest.h"
#include "hub/model_files.h"

namespace ingot {
namespace {

constexpr const char* kCheckpoint = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";

// Exporters mark reduced precision with a word in the name: model_qint8_avx512.onnx. Optimum's
// levels O3 and O4 approximate GELU.
bool LooksLossy(const std::string& path) {
  static constexpr auto kMarks =
      std::to_array<std::string_view>({"quant", "int8", "int4", "uint", "qint", "quint", "q4", "q8",
                                       "bnb4", "fp16", "f16", "bf16", "fp8", "o3", "o4"});
  const std::string name = absl::AsciiStrToLower(path);
  for (const std::string_view word : absl::StrSplit(name, absl::ByAnyChar("/_-."))) {
    if (std::ranges::any_of(kMarks, [&](auto mark) { return word.starts_with(mark); })) return true;
  }
  return false;
}

std::optional<Artifact> UsualExport(ModelFiles& files) {
  for (const char* path : {"onnx/model.onnx", "model.onnx"}) {
    if (files.Has(path)) return Artifact{.runtime = "onnx", .graph = path};
  }
  return std::nullopt;
}

std::optional<Artifact> OtherExport(ModelFiles& files) {
  std::vector<std::string> exact;
  std::vector<std::string> lossy;
  for (const std::string& path : files.List()) {
    if (path.ends_with(".onnx")) (LooksLossy(path) ? lossy : exact).push_back(path);
  }
  const std::vector<std::string>& choices = exact.empty() ? lossy : exact;
  if (choices.empty()) return std::nullopt;
  if (choices.size() > 1) {
    throw DataError(
        "there are several ONNX files, and no manifest to choose: {}. Download the "
        "model and give the path of one",
        fmt::join(choices, ", "));
  }
  Artifact artifact{.runtime = "onnx", .graph = choices[0]};
  if (exact.empty()) {
    artifact.notes.push_back(fmt::format("{} has reduced precision", artifact.graph));
  }
  return artifact;
}

Artifact Discover(ModelFiles& files, bool must_be_onnx, bool export_fits) {
  std::optional<Artifact> found = UsualExport(files);
  if (!must_be_onnx && HasCheckpoint(files, "")) {
    if (!found || !export_fits) return {};
    found->must_be_exact = true;
  }
  if (!found) found = OtherExport(files);
  if (!found && must_be_onnx) throw DataError("there is no ONNX file, and no {}", kManifest);
  return found.value_or(Artifact());
}

}  // namespace

std::string RuntimeSelector(std::string_view spelling) {
  std::string selector = absl::AsciiStrToLower(absl::StripAsciiWhitespace(spelling));
  if (selector == "torch" || selector == "pytorch" || selector == "transformers") return "pt";
  return selector.empty() ? "auto" : selector;
}

Artifact ChooseArtifact(ModelFiles& files, const std::string& selector, std::string_view model_type,
                        bool export_fits) {
  const bool is_general = selector == "auto" || selector == "onnx";
  if (!files.named_file().empty()) {
    if (!is_general) throw UsageError("an ONNX file cannot be run as the runtime {:?}", selector);
    return {.runtime = "onnx", .graph = files.named_file()};
  }
  if (selector == "pt") return {};
  const std::optional<Json> built_in = BuiltInManifest(model_type);
  const std::string preferred = built_in ? built_in->at("runtimes").begin().key() : "onnx_fp32";
  if (files.Has(kManifest)) {
    const Json manifest = ReadJson(files.Get(kManifest));
    return At(kManifest, [&] { return ChooseEntry(files, manifest, selector, preferred); });
  }
  if (built_in) {
    Artifact entry = At("the family's manifest",
                        [&] { return ChooseEntry(files, *built_in, selector, preferred); });
    // A copy of a model need not have all its files, or any export.
    if (!is_general || (export_fits && files.Has(entry.graph))) return entry;
  }
  if (!is_general) {
    throw DataError("the runtime {:?} is not auto, onnx or pt, and there is no {} to define it",
                    selector, kManifest);
  }
  return Discover(files, selector == "onnx", export_fits);
}

bool HasCheckpoint(ModelFiles& files, const std::string& folder) {
  return files.Has(PathIn(folder, kCheckpoint)) || files.Has(PathIn(folder, kShardIndex));
}

std::vector<std::string> CheckpointFiles(ModelFiles& files, const std::string& folder) {
  if (const std::string whole = PathIn(folder, kCheckpoint); files.Has(whole)) {
    return {files.Get(whole)};
  }
  if (const std::string index = PathIn(folder, kShardIndex); files.Has(index)) {
    const Json json = ReadJson(files.Get(index));
    std::set<std::string> shards;
    At(index, [&] {
      for (const auto& [tensor, shard] :
           Require<std::map<std::string, std::string>>(json, "weight_map")) {
        shards.insert(PathIn(folder, shard));
      }
    });
    std::vector<std::string> paths;
    paths.reserve(shards.size());
    for (const std::string& shard : shards) paths.push_back(files.Get(shard));
    return paths;
  }
  for (const char* name : {"pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (!files.Has(PathIn(folder, name))) continue;
    throw DataError(
        "the only weights are pickled ({}), and reading a pickle can run code. Safetensors or an "
        "ONNX export would work: save_pretrained() writes the first, and a hub model often has "
        "them in a pull request, which a revision such as refs/pr/1 selects",
        PathIn(folder, name));
  }
  throw DataError("{} is missing", PathIn(folder, kCheckpoint));
}

}  // namespace ingot
