// Measures what all cores together can do at most, with the instructions that it is compiled for.
//
// Usage: peak THREADS fp32|int16|int8    Operations a second; a multiply and an add are two.
//        peak THREADS BYTES              Bytes read a second, again and again from that many.

#include <hwy/highway.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Enough independent sums to hide their latency, and few enough for 16 registers.
constexpr size_t kSums = 12;

// Keeps the compiler from assuming anything about a vector, or dropping it.
template <class V>
HWY_INLINE void Touch(V& vector) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(vector.raw));
#else
  asm volatile("" : "+w"(vector.raw));
#endif
}

// Returns the number of operations.
template <class Sum, class A, class B>
double Multiply(auto multiply_add) {
  constexpr size_t kSteps = 6'000'000;
  auto a = hn::Set(hn::ScalableTag<A>(), 0);
  const auto b = hn::Set(hn::ScalableTag<B>(), 1);
  hn::Vec<hn::ScalableTag<Sum>> sums[kSums] = {};
  for (size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (auto& sum : sums) {
      Touch(a);
      sum = multiply_add(a, b, sum);
      Touch(sum);
    }
  }
  return static_cast<double>(2 * kSteps * kSums * hn::Lanes(hn::ScalableTag<A>()));
}

double MultiplyIn(const std::string& precision) {
  const hn::ScalableTag<int32_t> tag;
  if (precision == "int16") {
    return Multiply<int32_t, int16_t, int16_t>([&](auto a, auto b, auto sum) {
      auto other = hn::Zero(tag);
      sum = hn::ReorderWidenMulAccumulate(tag, a, b, sum, other);
      return hn::RearrangeToOddPlusEven(sum, other);
    });
  }
  if (precision == "int8") {
    return Multiply<int32_t, uint8_t, int8_t>(
        [&](auto a, auto b, auto sum) { return hn::SumOfMulQuadAccumulate(tag, a, b, sum); });
  }
  return Multiply<float, float, float>(
      [](auto a, auto b, auto sum) { return hn::MulAdd(a, b, sum); });
}

// Returns the number of bytes. Several streams keep more reads in flight than one does.
double Read(const uint8_t* bytes, size_t count) {
  constexpr size_t kStreams = 4;
  constexpr size_t kFewestBytes = size_t{1} << 29;
  const hn::ScalableTag<uint8_t> tag;
  const size_t length = count / kStreams / hn::Lanes(tag) * hn::Lanes(tag);
  size_t total = 0;
  for (; total < kFewestBytes; total += kStreams * length) {
    for (size_t at = 0; at < length; at += hn::Lanes(tag)) {
      for (size_t stream = 0; stream < kStreams; ++stream) {
        auto vector = hn::Load(tag, bytes + stream * length + at);
        Touch(vector);
      }
    }
  }
  return static_cast<double>(total);
}

// A trial is too short for the scheduler to spread its threads.
void MoveToAllowedCpu(size_t index) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  size_t seen = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) && seen++ != index) CPU_CLR(cpu, &cpus);
  }
  sched_setaffinity(0, sizeof(cpus), &cpus);
}

// `work(thread)` returns how much it did.
double BestRate(size_t threads, int trials, auto work) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> amounts(threads);
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> pool;
      for (size_t i = 0; i < threads; ++i) {
        pool.emplace_back([&, i] {
          MoveToAllowedCpu(i);
          amounts[i] = work(i);
        });
      }
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(threads) * amounts[0] / time.count());
  }
  return best;
}

double Bandwidth(size_t threads, size_t bytes) {
  constexpr size_t kPage = 4096;
  const size_t part = hwy::RoundUpTo(hwy::DivCeil(bytes, threads), kPage);
  void* memory =
      mmap(nullptr, threads * part, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, threads * part, MADV_HUGEPAGE);
  auto* first = static_cast<uint8_t*>(memory);
  std::fill_n(first, threads * part, 1);
  return BestRate(threads, 15, [&](size_t thread) { return Read(first + thread * part, part); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const size_t threads = std::stoul(argv[1]);
  const std::string what = argv[2];
  std::cout << (std::isdigit(what[0]) != 0
                    ? Bandwidth(threads, std::stoul(what))
                    : BestRate(threads, 100, [&](size_t) { return MultiplyIn(what); }));
}
