// Preloaded into the program by the tests, to make one kind of call fail on its temporary files.
//
// FAULT_CALL is open, write, midwrite, fsync, close or rename; or kill, which ends the process in
// place of a rename. FAULT_ERRNO is the error, and FAULT_PATH a part of the file's path.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool Strikes(std::string_view call, std::string_view path) {
  return call == getenv("FAULT_CALL") && path.find(getenv("FAULT_PATH")) != std::string::npos &&
         path.find(".ingot-") != std::string::npos;
}

bool Strikes(std::string_view call, int file) {
  std::error_code ignored;
  return (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY &&
         Strikes(call,
                 std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored)
                     .native());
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
