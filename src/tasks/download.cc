#include "base/file_writer.h"
#include "hub/manifest.h"
#include "tasks/load.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

void CopyTo(const fs::path& folder, const ModelFiles& files) {
  std::error_code error;
  // A file that another model left there would change how this one loads.
  for (const std::string& path : files.absent()) {
    if (!fs::exists(folder / path, error)) continue;
    throw UsageError("{} is not a file of this model; choose an empty folder",
                     (folder / path).string());
  }
  for (const std::string& path : files.fetched()) {
    const fs::path source = files.folder() / path;
    if (!fs::is_symlink(folder / path, error) && fs::equivalent(source, folder / path, error)) {
      continue;
    }
    const auto file = MappedFile::Open(source);
    // A link may lead to a blob of the cache, which must not be written.
    if (fs::is_symlink(folder / path, error)) fs::remove(folder / path, error);
    WriteFile(folder / path, file->bytes());
  }
}

}  // namespace

Downloaded Download(const std::string& name, const LoadOptions& options, const fs::path& folder) {
  const auto threads = SharedPool(options.threads);
  return At(name, [&] {
    ModelFiles files(name, options.revision, true);
    // Only a start tells which files are needed, since an ONNX file may yet fall back.
    const Loaded loaded = Load(files, options, *threads, CacheUse::kWriteOnly);
    if (!loaded.patterns.empty()) {
      for (const std::string& path : Companions(files.List(), loaded.patterns)) files.Get(path);
    }
    // Until now, the old commit was the one that worked with no network.
    files.MoveBranch();
    if (!folder.empty()) CopyTo(folder, files);
    return Downloaded{
        InfoOf(name, options, files, *threads, Recipe::Load(loaded.compiled), loaded.fallback),
        folder.empty() ? files.folder() : folder,
        {files.fetched().begin(), files.fetched().end()}};
  });
}

}  // namespace ingot
