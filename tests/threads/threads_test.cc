#include "base/threads.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/cpu_count.h"
#include "scratch_folder.h"

namespace ingot {
namespace {

// Returns only if `count` threads are in tasks at the same moment.
void MeetOnAllThreads(Threads& threads) {
  std::latch everyone(static_cast<ptrdiff_t>(threads.count()));
  threads.ParallelFor(threads.count(), [&](size_t) { everyone.arrive_and_wait(); });
}

TEST(Threads, RunsEachTaskOnceForConcurrentAndNestedCallers) {
  const auto pool = SharedPool(3);
  std::vector<std::atomic<int>> runs(4 * 7 * 5);
  std::vector<std::jthread> callers;
  for (size_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int round = 0; round < 500; ++round) {
        pool->ParallelFor(7, [&](size_t outer) {
          pool->ParallelFor(5, [&](size_t inner) { ++runs[(caller * 7 + outer) * 5 + inner]; });
        });
      }
    });
  }
  callers.clear();
  for (const auto& count : runs) EXPECT_EQ(count, 500);
}

TEST(Threads, RethrowsTheFirstTasksExceptionAndGoesOn) {
  const auto pool = SharedPool(3);
  try {
    pool->ParallelFor(50, [](size_t index) {
      if (index >= 20) throw std::runtime_error(std::to_string(index));
    });
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "20");
  }
  MeetOnAllThreads(*pool);
}

size_t OtherThreadsAwake() {
  size_t awake = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id;
    std::string name;
    std::string state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    awake += state == "R" && id != std::to_string(getpid()) ? 1 : 0;
  }
  return awake;
}

TEST(Threads, SleepWhenIdleAndWakeForWork) {
  const auto pool = SharedPool(4);
  MeetOnAllThreads(*pool);
  for (int i = 0; i < 1000 && OtherThreadsAwake() > 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(OtherThreadsAwake(), 0U);
  MeetOnAllThreads(*pool);
}

TEST(Threads, StartAgainInAForkedChild) {
  auto pool = SharedPool(3);
  MeetOnAllThreads(*pool);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    MeetOnAllThreads(*pool);
    pool.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(UsableCpus, FollowsTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCpus(), 1U);
  }).join();
}

TEST(CpuQuota, ReadsBothVersionsOfCgroups) {
  const struct {
    const char* what;
    const char* memberships;
    std::vector<std::pair<std::string, std::string>> files;
    std::optional<size_t> expected;
  } cases[] = {
      {"no quota", "0::/\n", {{"cpu.max", "max 100000\n"}}, std::nullopt},
      {"a container", "0::/\n", {{"cpu.max", "400000 100000\n"}}, 4},
      {"a fraction of a CPU", "0::/\n", {{"cpu.max", "20000 100000\n"}}, 1},
      {"a parent is tighter",
       "0::/a/b\n",
       {{"a/cpu.max", "250000 100000"}, {"a/b/cpu.max", "800000 100000"}},
       2},
      {"version 1, mounted at the group",
       "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n",
       {{"cpu,cpuacct/cpu.cfs_quota_us", "150000"}, {"cpu,cpuacct/cpu.cfs_period_us", "50000"}},
       3},
      {"version 1, no quota",
       "4:cpu:/\n",
       {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}},
       std::nullopt},
  };
  for (const auto& [what, memberships, files, expected] : cases) {
    const ScratchFolder root;
    root.Write("proc/self/cgroup", memberships);
    for (const auto& [name, text] : files) root.Write("sys/fs/cgroup/" + name, text);
    EXPECT_EQ(CpuQuota(root.path()), expected) << what;
  }
}

}  // namespace
}  // namespace ingot
