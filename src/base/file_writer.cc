#include "base/file_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/write_failure.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kTemporaryMark = ".ingot-tmp-";

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// The temporaries of a file are numbered from 0, so they are found without listing its folder.
fs::path TemporaryOf(const fs::path& path, unsigned number) {
  const std::string suffix = fmt::format("{}{}", kTemporaryMark, number);
  return FolderOf(path) / (path.filename().string().substr(0, NAME_MAX - suffix.size()) + suffix);
}

// Between opening and locking, a file's last writer may have renamed it, or a sweep removed it.
bool IsStillNamed(const Descriptor& file, const fs::path& name) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(name.c_str(), &named) == 0 &&
         named.st_ino == opened.st_ino;
}

// A live writer holds a lock on its temporary file. Some file systems have no locks.
bool LockUnlessHeld(const Descriptor& file) {
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// Takes the lowest free number, after removing what killed writers of `path` left.
Descriptor CreateTemporary(const fs::path& path, mode_t mode, fs::path& temporary) {
  constexpr unsigned kSwept = 32;
  for (unsigned number = 0; number < kSwept; ++number) RemoveIfAbandoned(TemporaryOf(path, number));
  for (unsigned number = 0;; ++number) {
    temporary = TemporaryOf(path, number);
    Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno != EEXIST) throw WriteFailure("create", path, errno);
    if (file && LockUnlessHeld(file) && IsStillNamed(file, temporary)) return file;
  }
}

Descriptor OpenPartial(const fs::path& path, mode_t mode, const fs::path& partial) {
  for (;;) {
    Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, mode));
    if (!file) throw WriteFailure("create", path, errno);
    if (!LockUnlessHeld(file)) {
      throw Error(ErrorKind::kWrite, fmt::format("another process is writing {}", path.string()),
                  EWOULDBLOCK, path.string());
    }
    if (IsStillNamed(file, partial)) return file;
  }
}

}  // namespace

void RemoveIfAbandoned(const fs::path& temporary) {
  if (!temporary.extension().string().starts_with(kTemporaryMark)) return;
  const Descriptor file(open(temporary.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0 && IsStillNamed(file, temporary)) {
    unlink(temporary.c_str());
  }
}

void WriteAll(int descriptor, Bytes bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      throw WriteFailure("write", path, errno);
    }
  }
}

void CreateFolders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw WriteFailure("create the folder", folder, error.value());
}

fs::path FollowLinks(const fs::path& path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  fs::path place = path;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(place, is_no_link);
    if (is_no_link) return place;
    place = place.parent_path() / target;
  }
  throw WriteFailure("write", path, ELOOP);
}

FileWriter::FileWriter(const fs::path& path, fs::perms most) : path_(FollowLinks(path)) {
  Open(most);
}

FileWriter::FileWriter(const fs::path& path, fs::path partial)
    : path_(FollowLinks(path)), temporary_(std::move(partial)), keep_temporary_(true) {
  Open(fs::perms::all);
}

FileWriter::~FileWriter() {
  if (!keep_temporary_) unlink(temporary_.c_str());
}

void FileWriter::Open(fs::perms most) {
  CreateFolders(FolderOf(path_));
  if (std::error_code ignored; fs::is_directory(path_, ignored)) {
    throw WriteFailure("write", path_, EISDIR);
  }
  if (std::error_code ignored; fs::is_other(path_, ignored)) {
    throw Error(ErrorKind::kWrite, fmt::format("{} is not a regular file", path_.string()), EINVAL,
                path_.string());
  }
  // A replacement is private until it has the old file's owner and permissions.
  std::error_code ignored;
  const mode_t mode = fs::exists(path_, ignored) ? 0600 : 0666 & static_cast<mode_t>(most);
  file_ = keep_temporary_ ? OpenPartial(path_, mode, temporary_)
                          : CreateTemporary(path_, mode, temporary_);
  KeepPermissions(S_IRUSR | S_IWUSR);  // A later run may have to open it again.
  Seek(size());
}

// Some file systems have no permissions, and only root may give a file away, so either may fail.
void FileWriter::KeepPermissions(unsigned extra) {
  struct stat old{};
  if (stat(path_.c_str(), &old) != 0) return;
  const bool keeps_group =
      fchown(file_.get(), old.st_uid, old.st_gid) == 0 || fchown(file_.get(), -1, old.st_gid) == 0;
  fchmod(file_.get(), (old.st_mode & (keeps_group ? 0777 : 0707)) | extra);
}

uint64_t FileWriter::size() const { return static_cast<uint64_t>(lseek(file_.get(), 0, SEEK_END)); }

void FileWriter::Seek(uint64_t offset) {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    throw WriteFailure("seek in", path_, errno);
  }
}

void FileWriter::Append(Bytes bytes) { WriteAll(file_.get(), bytes, path_); }

void FileWriter::Overwrite(uint64_t offset, Bytes bytes) {
  Seek(offset);
  WriteAll(file_.get(), bytes, path_);
  Seek(size());
}

void FileWriter::Truncate(uint64_t size) {
  if (ftruncate(file_.get(), static_cast<off_t>(size)) != 0) {
    throw WriteFailure("truncate", path_, errno);
  }
  Seek(size);
}

void FileWriter::SetModified(int64_t nanoseconds) {
  const timespec time{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  const std::array times{time, time};
  if (futimens(file_.get(), times.data()) != 0) throw WriteFailure("set the time of", path_, errno);
}

void FileWriter::Commit() {
  KeepPermissions(0);
  if (fsync(file_.get()) != 0) throw WriteFailure("flush", path_, errno);
  // Any close reports a network file system's late errors, and a copy's leaves the lock held.
  if (close(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) throw WriteFailure("close", path_, errno);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) throw WriteFailure("replace", path_, errno);
  keep_temporary_ = true;
  file_ = Descriptor();
  const Descriptor folder(open(FolderOf(path_).c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

void WriteFile(const fs::path& path, Bytes bytes) {
  Needing(bytes.size(), [&] {
    FileWriter writer(path);
    writer.Append(bytes);
    writer.Commit();
  });
}

}  // namespace ingot
