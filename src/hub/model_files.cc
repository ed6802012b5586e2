#include "hub/model_files.h"

#include <algorithm>

namespace ingot {
namespace fs = std::filesystem;

std::string PathIn(const std::string& folder, const std::string& name) {
  return (Confined(folder.empty() ? "." : folder) / Confined(name)).lexically_normal();
}

ModelFiles::ModelFiles(const std::string& model, const std::string& revision, bool refresh) {
  if (model.empty()) throw UsageError("the model's name is empty");
  std::error_code error;
  const bool is_local = model.starts_with('/') || model.starts_with('.') ||
                        model.ends_with(".onnx") || fs::exists(*fs::path(model).begin(), error);
  if (!is_local) {
    const std::string branch = revision.empty() ? "main" : revision;
    repository_.emplace(model, branch);
    if (const auto settings = HubSettings::FromEnvironment();
        refresh && !settings.offline && !IsCommit(branch)) {
      repository_.emplace(model, HubClient(settings, model).ResolveCommit(branch));
      moved_branch_ = branch;
    }
    folder_ = repository_->snapshot();
    address_ = fmt::format("{}@{}", folder_.parent_path().string(), branch);
    return;
  }
  if (!revision.empty()) throw UsageError("a local model has no revisions");
  const fs::path path = fs::absolute(model, error);
  if (!fs::exists(path, error)) throw DataError("there is no such file or folder");
  address_ = path.string();
  folder_ = path;
  if (fs::is_directory(path, error)) return;
  if (path.extension() == ".safetensors") throw UsageError("give the folder that holds this file");

  // Exports usually lie in a subfolder of the model that they were made from.
  folder_ = path.parent_path();
  const bool is_export = fs::weakly_canonical(folder_, error).filename() == "onnx" &&
                         fs::exists(folder_ / "../config.json", error);
  named_file_ = is_export ? "onnx" / path.filename() : path.filename();
  if (is_export) folder_ = fs::weakly_canonical(folder_ / "..", error);
}

void ModelFiles::MoveBranch() const {
  if (moved_branch_.empty()) return;
  WriteFile(folder_.parent_path().parent_path() / "refs" / moved_branch_, AsBytes(commit()));
}

template <class Request>
auto ModelFiles::AskHub(const std::string& path, const Request& request) {
  try {
    return request();
  } catch (const Error& error) {
    hub_failed_ = true;
    throw Located(path, error);
  }
}

bool ModelFiles::Has(const std::string& path) {
  const fs::path full = folder_ / Confined(path);
  std::error_code error;
  // A commit's files never change, whichever of them are downloaded.
  if (!repository_) sources_.try_emplace(full, FileIdentity(full));
  const bool has = repository_ ? AskHub(path, [&] { return repository_->Has(path); })
                               : fs::exists(fs::symlink_status(full, error));
  if (!has) absent_.insert(path);
  return has;
}

std::vector<std::string> ModelFiles::List() {
  std::vector<std::string> paths;
  if (repository_) {
    AskHub("the list of files", [&] {
      for (const auto& [path, file] : repository_->listing()) paths.push_back(path);
    });
    return paths;
  }
  for (const fs::path part : {"", "onnx"}) {
    sources_.try_emplace(folder_ / part, FileIdentity(folder_ / part));
    std::error_code error;
    fs::directory_iterator entry(folder_ / part, error);
    while (entry != end(entry)) {
      if (entry->is_regular_file(error)) paths.push_back(part / entry->path().filename());
      if (entry.increment(error); error) throw ReadError(folder_ / part, error.value());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

fs::path ModelFiles::Get(const std::string& path) {
  if (!Has(path)) throw DataError("{} is missing", path);
  if (repository_) AskHub(path, [&] { repository_->Fetch(path); });
  fs::path full = folder_ / path;
  sources_.try_emplace(full, FileIdentity(full));
  fetched_.insert(path);
  return full;
}

fs::path ModelFiles::GetExternalData(const std::string& graph, const std::string& location) {
  fs::path data = Get(PathIn(fs::path(graph).parent_path(), location));
  if (!repository_) RequireBeside(data, folder_ / graph, folder_);
  return data;
}

Json ModelFiles::OptionalJson(const std::string& path) {
  return Has(path) ? ReadJson(Get(path)) : Json::object();
}

}  // namespace ingot
