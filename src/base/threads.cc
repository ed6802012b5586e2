#include "base/threads.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/alone.h"
#include "base/cpu_count.h"
#include "base/error.h"
#include "base/sizes.h"

namespace ingot {
namespace {

// Long enough to bridge the gaps between a model's operators and between back-to-back calls.
constexpr auto kSpinTime = std::chrono::microseconds(300);

template <class Condition>
bool SpinUntil(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int turn = 0; turn < 256; ++turn) {
      if (holds()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    // If the awaited thread shares this CPU, spinning only keeps it from running.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Worker threads, which help one caller at a time.
class Crew {
 public:
  explicit Crew(size_t workers) {
    // Signals belong to the host's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (size_t i = 0; i < workers; ++i) workers_.emplace_back([this] { Work(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The process is at its limit of threads; those that started do all the tasks.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~Crew() {
    stopping_ = true;
    Wake();
    for (std::thread& worker : workers_) worker.join();
  }

  // Runs the tasks from `first` to `end`, unless the crew is helping another caller.
  bool TryRun(size_t first, size_t end, const Threads::Task& task) {
    if (busy_.load(std::memory_order_relaxed) || busy_.exchange(true)) return false;
    task_ = &task;
    end_ = end;
    unfinished_.store(static_cast<uint32_t>(end - first), std::memory_order_relaxed);
    unclaimed_ = end - first;
    if (sleepers_ > 0) Wake();
    RunTasks();
    if (!SpinUntil([this] { return unfinished_ == 0; })) {
      for (uint32_t left = unfinished_; left != 0; left = unfinished_) unfinished_.wait(left);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    error_index_.store(SIZE_MAX, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  void Wake() {
    ++alarms_;
    alarms_.notify_all();
  }

  void Work() {
    const auto wanted = [this] { return unclaimed_ > 0 || stopping_; };
    while (!stopping_) {
      RunTasks();
      if (SpinUntil(wanted)) continue;
      ++sleepers_;
      const uint32_t alarms = alarms_;
      if (!wanted()) alarms_.wait(alarms);
      --sleepers_;
    }
  }

  // A claim keeps the job alive, so task_ and end_ are read only after one.
  void RunTasks() {
    for (size_t left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const size_t index = end_ - left;
      try {
        if (index < error_index_) (*task_)(index);
      } catch (...) {
        const std::scoped_lock lock(error_mutex_);
        if (index < error_index_) {
          error_ = std::current_exception();
          error_index_ = index;
        }
      }
      if (--unfinished_ == 0) unfinished_.notify_one();
      left = unclaimed_;
    }
  }

  alignas(kCacheLine) std::atomic<size_t> unclaimed_ = 0;
  const Threads::Task* task_ = nullptr;
  size_t end_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLine) std::atomic<uint32_t> unfinished_ = 0;
  alignas(kCacheLine) std::atomic<bool> busy_ = false;
  std::atomic<uint32_t> sleepers_ = 0;
  std::atomic<uint32_t> alarms_ = 0;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::atomic<size_t> error_index_ = SIZE_MAX;  // Later tasks are skipped.
  std::vector<std::thread> workers_;
};

std::atomic<int> forks = 0;
thread_local int alone = 0;

class Pool final : public Threads {
 public:
  explicit Pool(size_t count) : count_(count) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override {
    const Started* started = started_;
    if (started != nullptr && started->generation == forks) delete started;
  }

  size_t count() const override { return alone > 0 ? 1 : count_; }

  // While the crew is taken, the caller works alone, and asks again after each task.
  void ParallelFor(size_t tasks, Task task) override {
    for (size_t next = 0; next < tasks; ++next) {
      if (count() > 1 && tasks - next > 1 && crew().TryRun(next, tasks, task)) return;
      task(next);
    }
  }

 private:
  struct Started {
    Crew crew;
    int generation;
  };

  // A forked child has none of its parent's threads, so it abandons that crew without joining it.
  Crew& crew() {
    Started* started = started_;
    if (started == nullptr || started->generation != forks) {
      std::unique_ptr<Started> fresh(new Started{Crew(count_ - 1), forks});
      if (started_.compare_exchange_strong(started, fresh.get())) started = fresh.release();
    }
    return started->crew;
  }

  size_t count_;
  std::atomic<Started*> started_ = nullptr;
};

}  // namespace

Alone::Alone() { ++alone; }
Alone::~Alone() { --alone; }

void Threads::ParallelRanges(size_t size, size_t grain,
                             absl::FunctionRef<void(size_t, size_t)> range) {
  if (size == 0) return;
  const size_t parts = std::clamp<size_t>(size / std::max<size_t>(grain, 1), 1, count());
  ParallelFor(parts, [&](size_t part) { range(size * part / parts, size * (part + 1) / parts); });
}

Threads& CallingThread() {
  static Pool alone(1);
  return alone;
}

std::shared_ptr<Threads> SharedPool(size_t count) {
  constexpr size_t kMostThreads = 1024;
  if (count > kMostThreads) throw UsageError("at most {} threads, not {}", kMostThreads, count);
  if (count == 0) count = std::min(UsableCpus(), kMostThreads);

  static std::mutex mutex;
  static std::array<std::weak_ptr<Threads>, kMostThreads + 1> pools;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                     [] {
                       ++forks;
                       mutex.unlock();
                     });
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Threads> pool = pools[count].lock();
  if (!pool) pools[count] = pool = std::make_shared<Pool>(count);
  return pool;
}

}  // namespace ingot
