#include "hub/repository.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/json.h"
#include "hub/progress.h"
#include "hub/unlisted.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsRepositoryId(std::string_view id) {
  constexpr size_t kLongestName = 96;
  const std::vector<std::string_view> parts = absl::StrSplit(id, '/');
  const auto is_edge = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const auto is_part = [&](std::string_view part) {
    return !part.empty() && is_edge(part.front()) && is_edge(part.back()) &&
           std::ranges::all_of(part, [&](char c) { return is_edge(c) || c == '-' || c == '.'; });
  };
  return parts.size() <= 2 && std::ranges::all_of(parts, is_part) &&
         parts.back().size() <= kLongestName && id.find("--") == id.npos &&
         id.find("..") == id.npos && !id.ends_with(".git");
}

// SHA-256 for a large file; for a small one, git's hash of a blob.
std::string EtagOf(Bytes bytes, bool is_large) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  const std::string prefix = is_large ? "" : fmt::format("blob {}{}", bytes.size(), '\0');
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestInit(hash.get(), is_large ? EVP_sha256() : EVP_sha1());
  EVP_DigestUpdate(hash.get(), prefix.data(), prefix.size());
  EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size());
  EVP_DigestFinal(hash.get(), digest.data(), &size);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
}

Descriptor Lock(const fs::path& path) {
  CreateFolders(path.parent_path());
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664));
  if (!lock) throw WriteError("create", path, errno);
  while (flock(lock.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  return lock;
}

std::optional<Listing> ReadListing(const fs::path& path) try {
  const Json json = ReadJson(path);
  if (Find<int>(json, "format_version") != 1) return std::nullopt;
  Listing listing;
  for (const Json files = Require<Json>(json, "files"); const auto& [name, file] : files.items()) {
    listing[Confined(name)] = {Require<uint64_t>(file, "size"),
                               Require<std::string>(file, "blob_id"),
                               Find<std::string>(file, "lfs_sha256").value_or("")};
  }
  return listing;
} catch (const Error&) {
  return std::nullopt;  // The hub has another copy.
}

void WriteListing(const fs::path& path, const Listing& listing) {
  Json files = Json::object();
  for (const auto& [name, file] : listing) {
    Json& entry = files[name] = {{"size", file.size}, {"blob_id", file.git_hash}};
    if (!file.sha256.empty()) entry.update({{"lfs_sha256", file.sha256}, {"lfs_size", file.size}});
  }
  WriteFile(path, AsBytes(Json{{"format_version", 1}, {"files", files}}.dump()));
}

}  // namespace

Repository::Repository(std::string id, const std::string& revision)
    : id_(std::move(id)), settings_(HubSettings::FromEnvironment()), commit_(revision) {
  if (!IsRepositoryId(id_))
    throw DataError("there is no such file or folder, and it is not a hub name");
  folder_ = settings_.cache / ("models--" + absl::StrReplaceAll(id_, {{"/", "--"}}));
  if (IsCommit(revision)) return;
  const fs::path reference = folder_ / "refs" / Confined(revision);
  if (std::ifstream(reference) >> commit_ && IsCommit(commit_)) return;
  commit_ = client().ResolveCommit(revision);
  WriteFile(reference, AsBytes(commit_));
  if (const fs::path tag = settings_.cache / "CACHEDIR.TAG"; !Exists(tag)) {
    WriteFile(tag, AsBytes("Signature: 8a477f597d28d172789f06886806bc55\n"));
  }
}

HubClient& Repository::client() { return client_ ? *client_ : client_.emplace(settings_, id_); }

const Listing& Repository::listing() {
  const fs::path path = ListingPath();
  if (!listing_) listing_ = ReadListing(path);
  if (listing_) return *listing_;
  if (listing_failure_) throw HubUnreachable(*listing_failure_);
  try {
    // With a snapshot to fall back on, nobody should wait for retries.
    listing_ = client().List(commit_, !Exists(snapshot()));
  } catch (const Error& error) {
    if (!Exists(snapshot())) throw;
    throw HubUnreachable(listing_failure_.emplace(error.what()));
  }
  try {
    WriteListing(path, *listing_);
  } catch (const Error&) {
    return *listing_;  // A cache that cannot be written still serves what it has.
  }
  return *listing_;
}

bool Repository::Has(const std::string& path) {
  // A link whose blob is gone still shows that the commit has the file.
  if (std::error_code error; fs::is_symlink(snapshot() / path, error)) return true;
  if (Exists(snapshot() / path)) return true;
  if (Exists(folder_ / ".no_exist" / commit_ / path)) return false;
  try {
    return listing().contains(path);
  } catch (const HubUnreachable&) {
    if (Exists(snapshot()) && MayAssumeAbsent(snapshot(), path)) return false;
    throw;
  }
}

fs::path Repository::Blob(const std::string& path, const HubFile& file) {
  fs::path blob = folder_ / "blobs" / file.etag();
  if (std::error_code absent; fs::file_size(blob, absent) == file.size) return blob;

  const fs::path partial = blob.string() + ".incomplete";
  unlink(blob.c_str());  // It is of the wrong size, and may be a link.
  FileWriter writer(blob, partial);
  DownloadProgress progress(path, settings_.show_progress ? file.size : 0);
  // What an earlier run left may be damaged, so a resumed download gets a second chance.
  for (bool resumed = writer.size() > 0;; resumed = false) {
    try {
      client().Download(commit_, path, file.size, writer, [&] { progress.Show(writer.size()); });
    } catch (const Error&) {
      if (writer.size() == 0) unlink(partial.c_str());
      throw;
    }
    if (EtagOf(MappedFile::Open(partial)->bytes(), !file.sha256.empty()) == file.etag()) break;
    writer.Truncate(0);
    if (!resumed) {
      unlink(partial.c_str());
      throw DataError("the download does not have the size and hash that the hub lists for it");
    }
  }
  writer.Commit();
  return blob;
}

// People edit small files of a snapshot on purpose, so such a file is damaged only if it is empty.
// A large one is hashed again only if it was written after its link was made.
bool Repository::IsDamaged(const std::string& path) {
  if (!listing_) listing_ = ReadListing(ListingPath());
  if (!listing_ || !listing_->contains(path)) return false;
  const HubFile& file = listing_->at(path);
  const fs::path link = snapshot() / path;
  struct stat own{};
  struct stat blob{};
  if (std::error_code ignored; !fs::equivalent(link, folder_ / "blobs" / file.etag(), ignored) ||
                               lstat(link.c_str(), &own) != 0 || stat(link.c_str(), &blob) != 0) {
    return false;
  }
  if (file.sha256.empty()) return blob.st_size == 0 && file.size > 0;
  if (std::cmp_not_equal(blob.st_size, file.size)) return true;
  const auto written = [](const struct stat& status) {
    return std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  return written(blob) > written(own) &&
         EtagOf(MappedFile::Open(link)->bytes(), true) != file.sha256;
}

void Repository::Fetch(const std::string& path) {
  const fs::path link = snapshot() / path;
  if (Exists(link) && !IsDamaged(path)) return;
  const auto found = listing().find(path);
  if (found == listing().end()) throw DataError("the repository has no such file");
  const HubFile& file = found->second;
  if (!IsHash(file.etag(), file.sha256.empty() ? 40 : 64)) {
    throw DataError("the hub lists the hash {:?}, which is not one", file.etag());
  }

  const Descriptor lock =
      Lock(settings_.cache / ".locks" / folder_.filename() / (file.etag() + ".lock"));
  if (Exists(link)) {
    if (!IsDamaged(path)) return;
    const fs::path damaged = folder_ / "blobs" / file.etag();
    if (settings_.offline) {
      throw DataError("the cached file is damaged, and HF_HUB_OFFLINE forbids fetching it again");
    }
    // It may be someone's own weights, saved through the link.
    if (rename(damaged.c_str(), (damaged.string() + ".damaged").c_str()) != 0) {
      throw WriteError("set aside the damaged file", damaged, errno);
    }
  }
  const fs::path blob = Blob(path, file);
  CreateFolders(link.parent_path());
  std::error_code error;
  fs::remove(link, error);  // A link whose blob was deleted.
  if (settings_.use_links)
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (!settings_.use_links || error) WriteFile(link, MappedFile::Open(blob)->bytes());
}

}  // namespace ingot
