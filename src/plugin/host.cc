#include "plugin/host.h"

#include <mutex>

#include "base/cpu_count.h"
#include "base/error.h"

namespace ingot::plugin {
namespace {

// Tasks that each of the host's threads draws from, lowest first.
class Job {
 public:
  Job(size_t count, Threads::Task task) : count_(count), task_(task) {}

  void Work() noexcept {
    for (size_t index = next_++; index < count_; index = next_++) {
      try {
        task_(index);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (index > failed_) continue;
        failed_ = index;
        error_ = std::current_exception();
      }
    }
  }

  void Finish() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  size_t count_;
  Threads::Task task_;
  std::atomic<size_t> next_ = 0;
  std::mutex mutex_;
  size_t failed_ = SIZE_MAX;
  std::exception_ptr error_;
};

}  // namespace

// ORT_EP_FAIL is never used: Python would answer it by silently running on the CPU provider.
OrtStatus* Guarded(OrtErrorCode bad_data, absl::FunctionRef<void()> work) noexcept {
  const auto status = [](OrtErrorCode code, const std::exception& error) {
    return Ort::GetApi().CreateStatus(code, error.what());
  };
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUsage) return status(ORT_INVALID_ARGUMENT, error);
    return status(error.kind() == ErrorKind::kData ? bad_data : ORT_FAIL, error);
  } catch (const Ort::Exception& error) {
    return status(error.GetOrtErrorCode(), error);
  } catch (const std::exception& error) {
    return status(ORT_FAIL, error);
  }
}

size_t HostThreads::count() const {
  static const size_t kCpus = UsableCpus();
  return kCpus;
}

// The host's pool cannot be entered from one of its own tasks.
void HostThreads::ParallelFor(size_t tasks, Task task) {
  if (tasks < 2 || is_busy_.load(std::memory_order_relaxed) || is_busy_.exchange(true)) {
    return CallingThread().ParallelFor(tasks, task);
  }
  Job job(tasks, task);
  context_.ParallelFor([](void* shared, size_t) { static_cast<Job*>(shared)->Work(); },
                       std::min(tasks, count()), 0, &job);
  is_busy_ = false;
  job.Finish();
}

}  // namespace ingot::plugin
