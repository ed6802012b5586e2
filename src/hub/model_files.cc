#include "hub/model_files.h"

namespace ingot {
namespace fs = std::filesystem;

ModelFiles::ModelFiles(const std::string& model, const std::string& revision) {
  if (model.empty()) throw UsageError("the model's name is empty");
  std::error_code error;
  const fs::path path = fs::absolute(model);
  const bool is_local = model.starts_with('/') || model.starts_with('.') ||
                        model.ends_with(".onnx") || fs::exists(*fs::path(model).begin(), error);
  if (!is_local) {
    const std::string branch = revision.empty() ? "main" : revision;
    folder_ = repository_.emplace(model, branch).snapshot();
    address_ = fmt::format("{}@{}", folder_.parent_path().string(), branch);
    return;
  }
  if (!revision.empty()) throw UsageError("a local model has no revisions");
  if (!fs::exists(path, error)) throw DataError("there is no such file or folder");
  address_ = path.string();
  folder_ = fs::is_directory(path) ? path : path.parent_path();
  if (folder_ != path) named_file_ = path.filename();
}

bool ModelFiles::Has(const std::string& path) {
  const fs::path full = folder_ / Confined(path);
  // A commit's files never change, whichever of them are downloaded.
  if (repository_) return At(path, [&] { return repository_->Has(path); });
  sources_.try_emplace(full, FileIdentity(full));
  std::error_code error;
  return fs::exists(fs::symlink_status(full, error));
}

fs::path ModelFiles::Get(const std::string& path) {
  fs::path full = folder_ / Confined(path);
  if (repository_) At(path, [&] { repository_->Fetch(path); });
  sources_.try_emplace(full, FileIdentity(full));
  return full;
}

Json ModelFiles::OptionalJson(const std::string& path) {
  return Has(path) ? ReadJson(Get(path)) : Json::object();
}

}  // namespace ingot
