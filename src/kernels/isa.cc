#include "kernels/isa.h"

#include <fmt/ranges.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/error.h"

namespace ingot::kernels {
namespace {

#if defined(__aarch64__)
constexpr std::array<std::string_view, 2> kNames = {"neon", "neon-dot"};

bool CpuRuns(Isa isa) { return isa == Isa::kNeon || (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#else
constexpr std::array<std::string_view, 6> kNames = {"portable", "avx2",        "avx2-vnni",
                                                    "avx512",   "avx512-vnni", "avx512-zen"};

bool CpuRuns(Isa isa) {
  const bool avx2 = __builtin_cpu_supports("x86-64-v3");
  const bool avx512 = __builtin_cpu_supports("x86-64-v4");
  const bool avx512_vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  switch (isa) {
    case Isa::kPortable:
      return true;
    case Isa::kAvx2:
      return avx2;
    case Isa::kAvx2Vnni:
      return avx2 && __builtin_cpu_supports("avxvnni");
    case Isa::kAvx512:
      return avx512;
    case Isa::kAvx512Vnni:
      return avx512_vnni;
    // No feature bit counts pipes. The tile is right on any CPU, but only faster on these.
    case Isa::kAvx512Zen:
      return avx512_vnni && __builtin_cpu_is("amd");
  }
  return false;
}
#endif

Isa Detect() {
  const auto cap = Variable("INGOT_ISA").value_or(std::string(kNames.back()));
  auto level = static_cast<size_t>(std::ranges::find(kNames, cap) - kNames.begin());
  if (level == kNames.size()) {
    throw UsageError("INGOT_ISA is {:?}: choose one of {}", cap, fmt::join(kNames, ", "));
  }
  while (!CpuRuns(static_cast<Isa>(level))) --level;
  return static_cast<Isa>(level);
}

}  // namespace

std::string_view Name(Isa isa) { return kNames.at(static_cast<size_t>(isa)); }

Isa ActiveIsa() {
  static const Isa kActive = Detect();
  return kActive;
}

}  // namespace ingot::kernels
