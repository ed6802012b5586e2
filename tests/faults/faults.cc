// Preloaded into the program by the tests, to make one kind of call fail on its temporary files.
//
// FAULT_CALL is open, write, midwrite, fsync, close or rename; or kill, which ends the process in
// place of a rename; or pause, which stops it before its first lock on the file.
// FAULT_ERRNO is the error, and FAULT_PATH a part of the file's path.
//
// With kill-at and full-at, each creation, write, flush and rename under FAULT_PATH is a step. At
// step FAULT_STEP the process is killed, or the disk is full from then on. With count, the steps
// are listed on standard error.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

namespace {

bool StrikesAtStep(std::string_view call, std::string_view fault) {
  static std::atomic<int> steps = 0;
  if (call == "kill" || call == "midwrite" || call == "close") return false;
  if (fault == "count") dprintf(STDERR_FILENO, "<step>");
  if (++steps < std::stoi(getenv("FAULT_STEP"))) return false;
  if (fault == "kill-at") raise(SIGKILL);
  return fault == "full-at";
}

bool Strikes(std::string_view call, std::string_view path) {
  if (path.find(getenv("FAULT_PATH")) == std::string::npos) return false;
  if (getenv("FAULT_STEP") != nullptr) return StrikesAtStep(call, getenv("FAULT_CALL"));
  return call == getenv("FAULT_CALL") && path.find(".ingot-") != std::string::npos;
}

std::string PathOf(int file) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
}

bool Strikes(std::string_view call, int file) {
  return (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY && Strikes(call, PathOf(file));
}

int Fail() {
  errno = std::stoi(getenv("FAULT_ERRNO"));
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if ((flags & O_CREAT) != 0 && Strikes("open", path)) return Fail();
  return openat(AT_FDCWD, path, flags, mode);
}

ssize_t write(int file, const void* bytes, size_t size) {
  if (Strikes("write", file)) return Fail();
  if (Strikes("midwrite", file)) {
    if (lseek(file, 0, SEEK_CUR) > 0) return Fail();
    size /= 2;
  }
  return syscall(SYS_write, file, bytes, size);
}

int flock(int file, int operation) noexcept {
  static bool has_paused = false;
  if (getenv("FAULT_CALL") == std::string_view("pause") && PathOf(file) == getenv("FAULT_PATH") &&
      !std::exchange(has_paused, true)) {
    raise(SIGSTOP);
  }
  return static_cast<int>(syscall(SYS_flock, file, operation));
}

int fsync(int file) {
  return Strikes("fsync", file) ? Fail() : static_cast<int>(syscall(SYS_fsync, file));
}

int close(int file) {
  const bool fails = Strikes("close", file);
  const auto result = static_cast<int>(syscall(SYS_close, file));
  return fails ? Fail() : result;
}

int rename(const char* from, const char* to) noexcept {
  const std::string both = std::string(from) + " to " + to;
  if (Strikes("kill", both)) raise(SIGKILL);
  return Strikes("rename", both) ? Fail() : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
