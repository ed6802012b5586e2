#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/container.h"
#include "base/error.h"
#include "base/file_writer.h"
#include "compile/cache.h"
#include "scratch_folder.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

size_t FilesIn(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST(FileWriter, LeavesTheOldFileWhenAWriteFails) {
  const ScratchFolder folder;
  const fs::path path = folder.Write("out", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{10, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  int os_error = 0;
  uint64_t written = 0;
  {
    FileWriter writer(path);
    try {
      writer.Append(AsBytes("more than ten bytes"));
    } catch (const Error& error) {
      os_error = error.os_error();
    }
    written = writer.size();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(os_error, EFBIG);
  EXPECT_EQ(written, 10U);
  EXPECT_EQ(MappedFile::Open(path)->text(), "old");
  EXPECT_EQ(FilesIn(folder.path()), 1U);
}

TEST(FileWriter, KeepsLinksPermissionsAndPipes) {
  const ScratchFolder folder;
  const fs::path file = folder.Write("file", "old");
  const fs::path link = folder.path() / "link";
  fs::permissions(file, fs::perms::owner_read);
  fs::create_symlink("file", link);
  WriteFile(link, AsBytes("new"));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(MappedFile::Open(file)->text(), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read);

  fs::remove(file);
  mkfifo(file.c_str(), 0600);
  EXPECT_THROW(WriteFile(link, AsBytes("new")), Error);
  EXPECT_TRUE(fs::is_fifo(file));

  fs::remove(file);
  fs::create_symlink("link", file);
  EXPECT_THROW(WriteFile(link, AsBytes("new")), Error);
}

TEST(FileWriter, SweepsOnlyTemporariesWhoseWriterIsGone) {
  const ScratchFolder folder;
  const fs::path abandoned = folder.Write("out.ingot-tmp-3", "half");
  FileWriter living(folder.path() / "out");
  living.Append(AsBytes("first"));
  WriteFile(folder.path() / "out", AsBytes("second"));
  EXPECT_FALSE(fs::exists(abandoned));
  living.Commit();
  EXPECT_EQ(MappedFile::Open(folder.path() / "out")->text(), "first");
}

TEST(FileWriter, WritesTheLongestNamesSideBySide) {
  const ScratchFolder folder;
  const std::string stem = folder.path() / std::string(254, 'n');
  FileWriter first(stem + "a");
  WriteFile(stem + "b", AsBytes("second"));
  first.Append(AsBytes("first"));
  first.Commit();
  EXPECT_EQ(MappedFile::Open(stem + "a")->text(), "first");
  EXPECT_EQ(MappedFile::Open(stem + "b")->text(), "second");
  EXPECT_EQ(FilesIn(folder.path()), 2U);
}

TEST(Container, NoticesAnyCutAndAnyChangedByte) {
  const ScratchFolder folder;
  Container container;
  container.Keep("large", std::string(200000, 'x'));
  container.Keep("small", std::string("abc"));
  container.Save(folder.path() / "whole");
  EXPECT_EQ(Container::Map(folder.path() / "whole").Text("small"), "abc");

  const std::string whole(MappedFile::Open(folder.path() / "whole")->text());
  for (const size_t at : {size_t{0}, size_t{17}, size_t{75}, whole.size() / 2, whole.size() - 1}) {
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_THROW(Container::Map(folder.Write("changed", changed)), Error) << at;
    EXPECT_THROW(Container::Map(folder.Write("cut", whole.substr(0, at))), Error) << at;
  }
}

class Cache : public testing::Test {
 protected:
  Cache() { setenv("INGOT_CACHE", (folder_.path() / "cache").c_str(), 1); }

  Container Store(const std::string& version) {
    Container container;
    container.Keep("body", std::string("compiled"));
    return CacheEntry("model", version).Store(container, {{source_, FileIdentity(source_)}});
  }

  ScratchFolder folder_;
  fs::path source_ = folder_.Write("weights", "1");
};

TEST_F(Cache, OpensOnlyWhatIsCurrent) {
  Store("a");
  EXPECT_EQ(CacheEntry("model", "a").Open().value().Text("body"), "compiled");
  EXPECT_FALSE(CacheEntry("model", "b").Open());
  EXPECT_FALSE(CacheEntry("other", "a").Open());
  folder_.Write("weights", "22");
  EXPECT_FALSE(CacheEntry("model", "a").Open());
}

TEST_F(Cache, ReplacesASupersededFile) {
  Store("a");
  Store("b");
  EXPECT_EQ(FilesIn(CacheFolder() / "compiled"), 1U);
}

TEST_F(Cache, ServesFromMemoryWhenItCannotWrite) {
  folder_.Write("cache", "a file is in the way");
  EXPECT_EQ(Store("a").Text("body"), "compiled");
}

}  // namespace
}  // namespace ingot
