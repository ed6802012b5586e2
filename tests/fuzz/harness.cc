#include "harness.h"

#include <sys/time.h>

#include <array>
#include <csignal>
#include <cstring>
#include <limits>

#include "base/environment.h"
#include "ingot/error.h"
#include "ingot/interruption.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

namespace ingot::fuzz {

int64_t Chance::Integer(int64_t old) {
  constexpr auto kEdges = std::to_array<int64_t>(
      {INT64_MIN, INT64_MIN + 1, INT32_MIN, INT32_MAX, int64_t{1} << 31, UINT32_MAX,
       int64_t{1} << 32, (int64_t{1} << 32) + 1, int64_t{1} << 61, int64_t{1} << 62, INT64_MAX});
  if (OneIn(4)) return Pick(kEdges);
  if (OneIn(2)) return static_cast<int64_t>(Below(9)) - 3;
  const auto wrapping = static_cast<uint64_t>(old);
  return static_cast<int64_t>(Pick(std::array{wrapping + 1, wrapping - 1, wrapping * 2, -wrapping,
                                              wrapping / 2, uint64_t{Below(70)}}));
}

double Chance::Real(double old) {
  using Limits = std::numeric_limits<double>;
  return Pick(std::array{0.0, -old, old * 2, 0.5, 1.0, -1.0, 3.7, 1e-40, 3e9, 1e19, -1e30, 1e300,
                         Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
}

std::string MutatedBytes(std::string_view bytes) {
  std::string changed(bytes);
  changed.resize(bytes.size() + 32);
  changed.resize(LLVMFuzzerMutate(changed.data(), bytes.size(), changed.size()));
  return changed;
}

bool Try(absl::FunctionRef<void()> work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

const ScratchFolder& Scratch() {
  static const ScratchFolder kFolder;
  return kFolder;
}

}  // namespace ingot::fuzz

extern "C" {

// The clocks count CPU time, so a busy machine makes neither a finding nor a shorter run.
int LLVMFuzzerInitialize(int*, char***) {
  signal(SIGPROF, [](int) { abort(); });
  setenv("HF_HUB_OFFLINE", "1", 1);
  setenv("INGOT_CACHE", "/dev/null", 1);
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const clock_t kEnd = std::stol(ingot::Variable("FUZZ_SECONDS").value_or("600"));
  if (clock() / CLOCKS_PER_SEC >= kEnd) raise(SIGUSR1);  // libFuzzer then ends the run.
  constexpr itimerval kPatience{.it_value = {.tv_sec = 20}};
  setitimer(ITIMER_PROF, &kPatience, nullptr);
  // A model may loop for long, as long as its caller can stop it.
  const ingot::Interruption stop([end = clock() + CLOCKS_PER_SEC / 2] {
    if (clock() > end) throw ingot::Error(ingot::ErrorKind::kRun, "stopped");
  });
  ingot::fuzz::Try([&] { ingot::fuzz::Take({data, size}); });
  constexpr itimerval kOff{};
  setitimer(ITIMER_PROF, &kOff, nullptr);
  return 0;
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  ingot::fuzz::Chance chance(seed);
  return ingot::fuzz::Mutated({data, size}, chance).copy(data, most);
}

// Memory is scarce, so that a run spends no time on large tensors, and sees allocations fail.
const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32:"
         "malloc_context_size=4:handle_abort=2:detect_container_overflow=0";
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  constexpr size_t kLargestTensor = 4 << 20;
  void* memory = nullptr;
  return size <= kLargestTensor && posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

}  // extern "C"

// AddressSanitizer's own would end the process, in place of throwing.
void* operator new(size_t size) {
  void* memory = malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return malloc(size); }
void* operator new[](size_t size) { return operator new(size); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return malloc(size); }
void operator delete(void* memory) noexcept { free(memory); }
void operator delete(void* memory, size_t) noexcept { free(memory); }
void operator delete[](void* memory) noexcept { free(memory); }
void operator delete[](void* memory, size_t) noexcept { free(memory); }
