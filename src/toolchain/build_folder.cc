#include "toolchain/build_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "base/file_writer.h"
#include "base/write_failure.h"
#include "tasks/precompiled.h"
#include "toolchain/config.h"
#include "toolchain/digests.h"
#include "toolchain/source.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;

BuildFolder::BuildFolder(const fs::path& path, bool overwrites)
    : path_(path),
      overwrites_(overwrites),
      work_(path / ".ingot-build"),
      is_new_(access(path.c_str(), F_OK) != 0),
      lock_(path, FolderLock::Mode::kSole) {
  std::error_code ignored;
  if (fs::is_regular_file(path_ / kBuildManifest, ignored)) {
    // A damaged manifest lists nothing, so nothing is removed on its word.
    manifest_ = Json::parse(MappedFile::Open(path_ / kBuildManifest)->text(), nullptr, false);
    if (!manifest_.is_object() || manifest_.value("generator", Json()) != "ingot")
      manifest_ = nullptr;
    RequireKnownFormat(manifest_, path_ / kBuildManifest);
    for (const Json& file : Find<Json>(manifest_, "files").value_or(Json::array())) {
      listed_.push_back(Confined(Require<std::string>(file, "name")));
    }
  }
  fs::remove_all(work_, ignored);
  CreateFolders(staging());
}

BuildFolder::~BuildFolder() {
  std::error_code ignored;
  fs::remove_all(work_, ignored);
  if (is_new_) rmdir(path_.c_str());  // Only if it is still empty.
}

bool BuildFolder::Lists(const std::string& name) const {
  return std::ranges::count(listed_, name) > 0;
}

bool BuildFolder::Owns(const std::string& name) const {
  if (name == kBuildManifest) return !manifest_.is_null();
  if (!Lists(name)) return false;
  // `ingot compile` rewrites this one.
  if (name == kPrecompiledFile) return true;
  std::error_code ignored;
  if (!fs::is_regular_file(path_ / name, ignored) || fs::is_empty(path_ / name, ignored))
    return true;
  return std::ranges::count(manifest_["files"], Listing(path_, name)) > 0;
}

void BuildFolder::RequireOwned(const std::string& name) const {
  if (std::error_code ignored; overwrites_ || Owns(name) || !fs::exists(path_ / name, ignored))
    return;
  throw UsageError("{} {}. Give --overwrite to replace it", (path_ / name).string(),
                   Lists(name) ? "was changed after its build" : "exists, and no build wrote it");
}

void BuildFolder::RequireReplaceable(const std::string& name, std::string_view bytes) const {
  const fs::path target = path_ / name;
  std::error_code ignored;
  if (fs::is_regular_file(target, ignored) && MappedFile::Open(target)->text() == bytes) return;
  RequireOwned(name);
}

bool BuildFolder::IsIntact() const {
  return !listed_.empty() && std::ranges::all_of(manifest_["files"], [&](const Json& file) {
    const std::string name = file["name"];
    std::error_code ignored;
    return fs::is_regular_file(path_ / name, ignored) && Listing(path_, name) == file;
  });
}

void BuildFolder::Commit(const std::vector<std::string>& names,
                         const std::vector<fs::path>& spared) {
  // A second link keeps each old file within reach without its name ever being free.
  const auto backup = [&](size_t index) { return work_ / fmt::format("old-{}", index); };
  std::error_code ignored;
  std::vector<bool> were_absent;
  try {
    for (const std::string& name : names) {
      const fs::path target = path_ / name;
      CreateFolders(target.parent_path());
      const bool was_absent =
          link(target.c_str(), backup(were_absent.size()).c_str()) != 0 && errno == ENOENT;
      if (rename((staging() / name).c_str(), target.c_str()) != 0)
        throw WriteFailure("replace", target, errno);
      were_absent.push_back(was_absent);
    }
  } catch (const Error&) {
    for (size_t i = were_absent.size(); i-- > 0;) {
      were_absent[i] ? void(fs::remove(path_ / names[i], ignored))
                     : fs::rename(backup(i), path_ / names[i], ignored);
    }
    throw;
  }
  if (const Descriptor folder(open(path_.c_str(), O_RDONLY | O_CLOEXEC)); folder)
    fsync(folder.get());
  for (const std::string& name : listed_) {
    const auto is_it = [&](const fs::path& file) {
      return fs::equivalent(file, path_ / name, ignored);
    };
    if (std::ranges::count(names, name) == 0 && std::ranges::none_of(spared, is_it) && Owns(name))
      fs::remove(path_ / name, ignored);
  }
}

}  // namespace ingot::toolchain
