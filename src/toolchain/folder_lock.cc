#include "toolchain/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/file_writer.h"
#include "base/write_failure.h"

namespace ingot::toolchain {

namespace fs = std::filesystem;

FolderLock::FolderLock(const fs::path& folder, Mode mode) {
  // Whoever held the lock before may have removed the folder.
  for (struct stat status{}; status.st_nlink == 0;) {
    CreateFolders(folder);
    folder_ = Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder_ && errno == ENOENT) continue;
    if (!folder_) throw WriteFailure("open", folder, errno);
    // A file system without locks still gives whole files.
    if (flock(folder_.get(), mode == Mode::kSole ? LOCK_EX : LOCK_SH) != 0 && errno == EINTR)
      continue;
    if (fstat(folder_.get(), &status) != 0) throw WriteFailure("open", folder, errno);
  }
}

}  // namespace ingot::toolchain
