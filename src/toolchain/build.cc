#include <algorithm>
#include <chrono>

#include "base/file_writer.h"
#include "hub/manifest.h"
#include "tasks/precompiled.h"
#include "toolchain/analyze.h"
#include "toolchain/build_folder.h"
#include "toolchain/calibration.h"
#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/digests.h"
#include "toolchain/measurements.h"
#include "toolchain/outputs.h"
#include "toolchain/stage_cache.h"
#include "toolchain/stages.h"
#include "toolchain/task_manifest.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

constexpr const char* kConfigFile = "build_config.json";
constexpr const char* kRangesFile = "calibration.json";
// An intermediate's weights always lie in a file of their own, which the next stage maps.
constexpr size_t kAlwaysExternal = 0;

Json HashesOf(const Json& files) {
  Json hashes = Json::array();
  for (const Json& file : files) hashes.push_back(file["sha256"]);
  return hashes;
}

class Builder {
 public:
  Builder(const Request& request, Json config, Source& source, BuildFolder& folder)
      : request_(request),
        config_(std::move(config)),
        source_(source),
        folder_(folder),
        cache_(request.no_cache ? folder.scratch() : request.cache) {}

  Report Run() {
    InStage("export", [&] { Prepare(); });
    Export();
    Optimize();
    Analyze();
    Quantize();
    InStage("finish", [&] { Finish(); });
    return Summary();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void Prepare() {
    if (source_.is_checkpoint()) {
      weights_ = source_.WeightFiles();
    } else {
      const StoredModel model = source_.Read();
      weights_ = model.files;
      stored_precision_ = PrecisionOf(model.graph);
      is_quantized_ = stored_precision_ != "fp32";
      current_ = source_.File();
    }
    content_ = Fingerprint(weights_);
    inputs_ = weights_;
    RequireRoom();
    for (const std::string& name : source_.Companions()) {
      const fs::path file = source_.files().Get(name);
      inputs_.push_back(file);
      context_[name] = Fingerprint({file});
      folder_.RequireReplaceable(name, MappedFile::Open(file)->text());
    }
    context_["loader"] = config_["loader"];
    RequireApart(weights_, folder_.path() / kBuiltModel);
    if (!IsOurs(folder_.path() / kBuiltModel)) folder_.RequireOwned(kBuiltModel);
    folder_.RequireOwned(kBuildManifest);
    // Edits to the last build's config live on in the one that is resolved from it.
    if (std::error_code ignored;
        !folder_.Lists(kConfigFile) ||
        !fs::equivalent(request_.config_file, folder_.path() / kConfigFile, ignored))
      folder_.RequireReplaceable(kConfigFile, Pretty(config_));
    if (!TaskManifest(source_).is_null())
      folder_.RequireReplaceable(kManifest, Pretty(TaskManifest(source_)));
    for (const char* name :
         {"model.safetensors", "model.safetensors.index.json", "onnx/model.onnx"}) {
      if (std::error_code ignored; !fs::exists(folder_.path() / name, ignored)) continue;
      throw UsageError("{} would be loaded in place of the built model. Choose another folder",
                       (folder_.path() / name).string());
    }
    if (source_.task()) RequireNoStrangers();
    if (const auto saved = Find<std::string>(config_["quant"], "calibration_save_path")) {
      Paths inputs = QuantizeInputs(source_, config_);
      inputs.push_back(request_.config_file);
      std::ranges::copy(inputs_, std::back_inserter(inputs));
      RequireWritableBeside(*saved, folder_.path() / kBuiltModel, inputs, request_.overwrite);
    }
  }

  // A file that another model left in the folder would change how this one loads.
  void RequireNoStrangers() const {
    for (const std::string& name : source_.files().absent()) {
      const bool is_written = name == kBuiltModel || name == kBuildManifest ||
                              (name == kManifest && !TaskManifest(source_).is_null());
      std::error_code ignored;
      if (is_written || folder_.Owns(name) || !fs::exists(folder_.path() / name, ignored)) continue;
      throw UsageError("{} is not a file of this model. Choose another folder",
                       (folder_.path() / name).string());
    }
  }

  void RequireRoom() const {
    const uint64_t size = FileBytes(weights_);
    for (const auto& [place, needed] :
         {std::pair(cache_.root(), 2 * size), {folder_.path(), size}}) {
      if (const auto free = FreeBytes(place); free && *free < needed) {
        request_.notify(fmt::format("warning: {} has {} free, and this build may need {} there",
                                    place.string(), Size(*free).text, Size(needed).text));
      }
    }
  }

  void Record(const std::string& stage, const char* status, Json files,
              const std::string& note = "") {
    const double seconds =
        std::chrono::duration<double>(Clock::now() - std::exchange(began_, Clock::now())).count();
    stages_.push_back(
        {{"name", stage}, {"status", status}, {"seconds", seconds}, {"files", std::move(files)}});
    if (!note.empty()) stages_.back()["reason"] = note;
    request_.notify(fmt::format("{}: {}{}{}", stage, status, note.empty() ? "" : ", since ", note));
  }

  void Skip(const std::string& stage, const std::string& reason) {
    Record(stage, "skipped", Json::array(), reason);
  }

  StageEntry Stage(const std::string& stage, const Json& settings,
                   const std::function<Json(const fs::path&)>& make) {
    StageEntry entry;
    InStage(stage, [&] {
      entry = cache_.Get(source_.address(), stage, {content_, settings}, !request_.rebuild, make);
    });
    Record(stage, entry.was_reused ? "reused" : "completed", entry.files);
    return entry;
  }

  // Makes a stage's model the input of the next.
  void Advance(StageEntry entry, const char* file) {
    if (std::error_code ignored; request_.no_cache && held_) fs::remove_all(held_->folder, ignored);
    current_ = {entry.folder / file};
    content_ = HashesOf(entry.files);
    held_ = std::move(entry);
  }

  void Export() {
    if (!source_.is_checkpoint() && !source_.has_export_settings())
      return Skip("export", "the input is ONNX");
    if (config_["export"].is_null())
      throw UsageError("$.export is null, but a checkpoint must be exported");
    Advance(Stage("export", {context_, config_["export"]},
                  [&](const fs::path& place) {
                    Exported report;
                    source_.ExportTo(place / "export.onnx", kAlwaysExternal, report);
                    return Json{{"opset", report.opset}};
                  }),
            "export.onnx");
  }

  void Optimize() {
    if (config_["optim"].is_null()) return Skip("optimize", "it is switched off");
    if (is_quantized_) return Skip("optimize", "the input is quantised already");
    Advance(
        Stage("optimize",
              {config_["optim"], Find<Json>(config_["export"], "input_tensors").value_or(Json())},
              [&](const fs::path& place) {
                StoredModel model = current_.Read();
                Json facts = OptimizeStage(model, config_);
                Save(model, place / "optimized.onnx", kAlwaysExternal);
                return facts;
              }),
        "optimized.onnx");
    verification_["optimize"] = {{"largest_difference", held_->facts["largest_difference"]}};
  }

  void Analyze() {
    const StageEntry entry = Stage("analyze", {}, [&](const fs::path& place) {
      const Report report = AnalyzeGraph(*SharedPool(0), current_.Read());
      if (report.failure) throw CheckError("analyze: " + *report.failure);
      WriteFile(place / "analyze_result.json", AsBytes(Pretty(report.data)));
      return report.data["grades"];
    });
    verification_["analyze"] = entry.facts;
  }

  void Quantize() {
    Json quant = config_["quant"];
    if (is_quantized_)
      return Skip("quantize", "the input is quantised already, as " + stored_precision_);
    if (quant.is_null()) return Skip("quantize", "the precision is " + stored_precision_);
    const auto saved = Find<std::string>(quant, "calibration_save_path");
    quant.erase("calibration_save_path");
    const Json key = {quant, config_["eval"], config_["export"], context_,
                      Fingerprint(QuantizeInputs(source_, config_))};
    Advance(Stage("quantize", key,
                  [&](const fs::path& place) {
                    StoredModel model = current_.Read(LeastOpset(quant));
                    Ranges ranges;
                    Json facts = QuantizeStage(model, source_, config_, request_.notify, ranges);
                    if (quant["mode"] == "static")
                      WriteFile(place / kRangesFile, AsBytes(Pretty(JsonOf(ranges))));
                    Save(model, place / "quantized.onnx", kAlwaysExternal);
                    return facts;
                  }),
            "quantized.onnx");
    if (saved) WriteFile(*saved, MappedFile::Open(held_->folder / kRangesFile)->bytes());
    verification_["quantize"] = held_->facts;
    stored_precision_ = config_["precision"];
  }

  // Returns the names of the new files: the model after its data, so that it is never without it.
  std::vector<std::string> Gather() {
    const fs::path staging = folder_.staging();
    std::vector<std::string> names;
    const auto write = [&](const std::string& name, Bytes bytes) {
      WriteFile(staging / names.emplace_back(name), bytes);
    };
    for (const std::string& name : source_.Companions())
      write(name, MappedFile::Open(source_.files().Get(name))->bytes());
    if (const Json manifest = TaskManifest(source_); !manifest.is_null())
      write(kManifest, AsBytes(Pretty(manifest)));
    write(kConfigFile, AsBytes(Pretty(config_)));
    const Paths files = current_.CopyTo(staging / kBuiltModel, config_["external_data_from"]);
    for (auto file = files.rbegin(); file != files.rend(); ++file)
      names.push_back(file->filename());
    if (std::error_code ignored; request_.no_cache) fs::remove_all(folder_.scratch(), ignored);
    return names;
  }

  void Finish() {
    const std::string key =
        Sha256(AsBytes(Pretty({content_, context_, config_, ToolchainStamp()})));
    const bool is_current = !request_.rebuild &&
                            Find<Json>(folder_.manifest(), "key") == Json(key) &&
                            folder_.IsIntact();
    std::vector<std::string> names = is_current ? std::vector<std::string>() : Gather();
    if (config_["compile"].is_null()) {
      stages_.push_back(
          {{"name", "compile"}, {"status", "skipped"}, {"seconds", 0}, {"files", Json::array()}});
    } else if (is_current) {
      Record("compile", "reused", Json::array({folder_.manifest()["files"].back()}));
    } else {
      InStage("compile", [&] { CompileStage(folder_.staging(), config_); });
      Record("compile", "completed",
             Json::array({Listing(folder_.staging(), names.emplace_back(kPrecompiledFile))}));
    }
    // The user's own files, where the source lies in the output folder, stay theirs.
    std::erase_if(names, [&](const std::string& name) {
      std::error_code ignored;
      return fs::equivalent(source_.files().folder() / name, folder_.path() / name, ignored) &&
             context_.contains(name) && !folder_.Owns(name);
    });
    Json files = is_current ? folder_.manifest()["files"] : Json::array();
    for (const std::string& name : names) files.push_back(Listing(folder_.staging(), name));
    Record("finish", is_current ? "reused" : "completed", files);
    const std::string commit = source_.files().commit();
    manifest_ = {{"generator", "ingot"},
                 {"format_version", kFormatVersion},
                 {"toolchain_version", INGOT_VERSION},
                 {"source", source_.name()},
                 {"revision", commit.empty() ? Json() : Json(commit)},
                 {"task", config_["loader"]["task"]},
                 {"precision", stored_precision_},
                 {"config_hash", Sha256(AsBytes(Pretty(config_)))},
                 {"key", key},
                 {"verification", verification_},
                 {"stages", stages_},
                 {"files", files}};
    if (is_current) return WriteFile(folder_.path() / kBuildManifest, AsBytes(Pretty(manifest_)));
    WriteFile(folder_.staging() / names.emplace_back(kBuildManifest), AsBytes(Pretty(manifest_)));
    folder_.Commit(names, inputs_);
  }

  Report Summary() const {
    Report report{manifest_};
    report.data["folder"] = folder_.path();
    Table stages{"Stages", {"stage", "status", "seconds", "size"}, {}, {2}};
    for (const Json& stage : stages_) {
      uint64_t bytes = 0;
      for (const Json& file : stage["files"]) bytes += file["size"].get<uint64_t>();
      stages.rows.push_back({{stage["name"]},
                             {stage["status"]},
                             Number(stage["seconds"], 2),
                             bytes > 0 ? Size(bytes) : Cell{"", 0}});
    }
    report.tables = {stages};
    if (verification_.contains("quantize"))
      std::ranges::move(QuantizeTables(verification_["quantize"]),
                        std::back_inserter(report.tables));
    return report;
  }

  const Request& request_;
  const Json config_;
  Source& source_;
  BuildFolder& folder_;
  StageCache cache_;
  Paths weights_;
  Paths inputs_;
  // Hashes of the files around the model, and how it is loaded.
  Json context_ = Json::object();
  bool is_quantized_ = false;
  std::string stored_precision_ = "fp32";

  // The input of the next stage, and hashes of its contents.
  OnnxFile current_;
  Json content_;
  std::optional<StageEntry> held_;

  Clock::time_point began_ = Clock::now();
  Json stages_ = Json::array();
  Json verification_ = Json::object();
  Json manifest_;
};

}  // namespace

Report Build(const Request& request) {
  Json config = ResolveConfig(request.config_file, request.flags);
  if (!config["eval"].is_null() && config["quant"].is_null())
    throw UsageError("--eval checks a quantised model, so it needs --precision");
  if (request.no_cache && !request.cache.empty())
    throw UsageError("--no-cache uses no --cache-dir");
  Source source(request.models[0], config);
  source.Complete(config);
  if (!config["compile"].is_null()) source.RequireTask();
  request.notify(fmt::format("{}, at {} to {}", source.Summary(), TextOf(config["precision"]),
                             request.output.string()));
  BuildFolder folder(request.output, request.overwrite);
  Report report = Builder(request, config, source, folder).Run();
  if (request.page.empty()) return report;
  request.notify("Measuring for the report");
  std::ranges::move(SideBySide(source, OnnxFile{request.output / kBuiltModel}.Read(), config),
                    std::back_inserter(report.tables));
  return report;
}

}  // namespace ingot::toolchain
