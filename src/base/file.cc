#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace ingot {
namespace {

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// The hub cache whose store of shared blobs holds `file`, as CACHE/blobs/ab/abcd. Else nothing.
std::filesystem::path CacheSharing(const std::filesystem::path& file) {
  const std::filesystem::path store = file.parent_path().parent_path();
  std::error_code ignored;
  const bool is_store =
      store.filename() == "blobs" && exists(store / ".huggingface-shared-blobs", ignored);
  return is_store ? store.parent_path() : "";
}

// Whether both are blobs of one hub cache, in its shared store or in CACHE/REPOSITORY/blobs.
bool AreBlobsOfOneCache(const std::filesystem::path& a, const std::filesystem::path& b) {
  const auto cache_of = [](const std::filesystem::path& file) {
    return file.parent_path().filename() == "blobs" ? file.parent_path().parent_path().parent_path()
                                                    : CacheSharing(file);
  };
  return !(CacheSharing(a).empty() && CacheSharing(b).empty()) && cache_of(a) == cache_of(b);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::shared_ptr<const MappedFile> MappedFile::Open(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw ReadError(path, errno);
  if (!S_ISREG(status.st_mode)) throw DataError("{} is not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  void* address = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) throw ReadError(path, errno);
  return std::make_shared<MappedFile>(Bytes(static_cast<const std::byte*>(address), size),
                                      Nanoseconds(status.st_mtim));
}

std::shared_ptr<const MappedFile> MappedFile::OpenModelFile(const std::filesystem::path& path) {
  auto file = Open(path);
  if (file->bytes().empty()) {
    throw DataError("{}: the file is empty. An interrupted download or copy can cause this",
                    path.string());
  }
  if (file->text().starts_with("version https://git-lfs")) {
    throw DataError("{}: this is a Git LFS pointer. Fetch the real file with `git lfs pull`",
                    path.string());
  }
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

std::shared_ptr<const void> Lease(std::shared_ptr<const MappedFile> file, Bytes part) {
  // A neighbour that shares the first or the last page gets it back from the file.
  return {part.data(), [file = std::move(file), part](const std::byte*) {
            const size_t into_page = (part.data() - file->bytes().data()) % getpagesize();
            madvise(const_cast<std::byte*>(part.data() - into_page), into_page + part.size(),
                    MADV_DONTNEED);
          }};
}

std::string FileIdentity(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "absent";
  // The change time catches a replacement that keeps size and modification time, as `cp -p` can.
  return fmt::format("{} {} {}", status.st_size, Nanoseconds(status.st_mtim),
                     Nanoseconds(status.st_ctim));
}

void RequireBeside(const std::filesystem::path& data, const std::filesystem::path& model,
                   const std::filesystem::path& folder) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code error;  // Opening the file will report it.
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  const auto is_in = [target = resolved(data)](const std::filesystem::path& place) {
    return std::ranges::mismatch(place, target).in1 == place.end();
  };
  if (!is_in(resolved(folder)) && !is_in(resolved(model).parent_path()) &&
      !AreBlobsOfOneCache(resolved(data), resolved(model))) {
    throw DataError("{:?} is a link that leads out of the model's folder",
                    data.filename().string());
  }
}

std::filesystem::path Confined(std::string_view path) {
  std::filesystem::path parsed(path);
  const bool has_drive = path.size() >= 2 && path[1] == ':';
  if (path.empty() || parsed.is_absolute() || has_drive ||
      path.find_first_of(std::string_view("\\\0", 2)) != std::string_view::npos ||
      std::find(parsed.begin(), parsed.end(), "..") != parsed.end()) {
    throw DataError("the path {:?} is not a relative path inside the model's folder", path);
  }
  return parsed;
}

}  // namespace ingot
