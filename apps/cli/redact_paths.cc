#include "redact_paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored);
}

fs::path Resolved(const fs::path& path) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

// Links to folders are not followed. They are listed, so that they are reported as not read.
void AddFilesUnder(const fs::path& folder, std::vector<fs::path>& files) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code ignored; fs::is_directory(entry->symlink_status(ignored))) {
      AddFilesUnder(entry->path(), files);
    } else {
      files.push_back(entry->path());
    }
  }
  if (error) throw ReadError(folder, error.value());
}

// Of a regular file, whatever the links and names that lead to it.
std::optional<std::pair<dev_t, ino_t>> Identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

// All permissions, less those of a group or others that lack `access`, one of others' bits, to
// `path`. The output will have this process's group, whose members are only others to another's
// file.
fs::perms Audience(const fs::path& path, mode_t access) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return fs::perms::owner_all;
  const bool has_others = (status.st_mode & access) != 0;
  const bool has_group =
      status.st_gid == getegid() ? (status.st_mode & access << 3) != 0 : has_others;
  return fs::perms::owner_all | (has_group ? fs::perms::group_all : fs::perms::none) |
         (has_others ? fs::perms::others_all : fs::perms::none);
}

// A private folder also protects the files in it.
fs::perms AudienceUnder(fs::path folder, const fs::path& file) {
  fs::perms audience = Audience(file, S_IROTH);
  for (const fs::path& part : file.lexically_relative(folder)) {
    audience &= Audience(folder, S_IXOTH);
    folder /= part;
  }
  return audience;
}

void RequireNoLoss(const std::vector<Source>& sources, const fs::path& shared_output) {
  std::set<std::pair<dev_t, ino_t>> inputs;
  for (const Source& source : sources) {
    if (const auto id = Identity(source.path == "-" ? "/dev/stdin" : source.path)) {
      inputs.insert(*id);
    }
  }
  std::set<fs::path> mirrors;
  for (const Source& source : sources) {
    const fs::path& output = source.mirror.empty() ? shared_output : source.mirror;
    if (const auto id = Identity(output); id && inputs.contains(*id)) {
      throw UsageError("the output {} is also an input, and would replace it", output.string());
    }
    if (!source.mirror.empty() && !mirrors.insert(output).second) {
      throw UsageError("two inputs would both be written to {}", output.string());
    }
  }
}

}  // namespace

std::vector<Source> ListSources(const Options& options) {
  const std::vector<std::string> paths =
      options.files.empty() ? std::vector<std::string>{"-"} : options.files;
  const fs::path output = options.output;
  const bool is_report = options.format == Format::kJson;
  const bool mirrors =
      !is_report && !output.empty() &&
      (paths.size() > 1 || IsFolder(paths[0]) || IsFolder(output) || !output.has_filename());

  std::vector<Source> sources;
  for (const std::string& path : paths) {
    if (std::error_code error; path != "-" && !fs::exists(fs::status(path, error))) {
      throw ReadError(path, error.value());
    }
    if (!IsFolder(path)) {
      if (mirrors && path == "-") throw UsageError("standard input needs -o with a file's name");
      sources.push_back({path, false, mirrors ? output / fs::path(path).filename() : "",
                         Audience(path == "-" ? "/dev/stdin" : path, S_IROTH)});
      continue;
    }
    if (!mirrors && !is_report) throw UsageError("{} is a folder, so -o must name another", path);
    const fs::path folder = Resolved(path);
    if (mirrors && std::ranges::mismatch(folder, Resolved(output)).in1 == folder.end()) {
      throw UsageError("-o must be outside the input folder {}", path);
    }
    std::vector<fs::path> files;
    AddFilesUnder(path, files);
    std::ranges::sort(files);
    const fs::path root = paths.size() > 1 ? output / folder.filename() : output;
    for (const fs::path& file : files) {
      sources.push_back({file, true, mirrors ? root / file.lexically_relative(path) : "",
                         AudienceUnder(path, file)});
    }
  }
  if (sources.empty()) throw DataError("there are no files to redact");
  RequireNoLoss(sources, output.empty() ? "/dev/stdout" : output);
  if (!mirrors) {
    for (const Source& source : sources) sources[0].permissions &= source.permissions;
  }
  return sources;
}

}  // namespace ingot::cli
