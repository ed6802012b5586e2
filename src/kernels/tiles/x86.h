#pragma once

// The arithmetics of x86, at the widest vector that the including file is compiled for. They are
// assembly because GCC copies or spills the sums when given the intrinsics.

#include <cstdint>

#include "kernels/tiles/loop.h"

#if defined(__AVX512F__)
#define INGOT_VECTOR_BYTES 64
#define INGOT_VNNI(instruction) instruction
#else
#define INGOT_VECTOR_BYTES 32
#define INGOT_VNNI(instruction) "%{vex%} " instruction
#endif

namespace ingot::kernels {
namespace {

struct X86 {
  using Vector [[gnu::vector_size(INGOT_VECTOR_BYTES)]] = int32_t;

  static Vector Broadcast(const std::byte* lane) { return Vector{} + LoadVector<int32_t>(lane); }
};

struct Float : X86 {
  static void Add(Vector& sum, Vector a, Vector b) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
};

struct Int16 : X86 {
  static void Add(Vector& sum, Vector a, Vector b) {
    Vector products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
  }
};

// vpmaddubsw wants one side unsigned, and saturates its pair sums. Moving a's sign onto b gives it
// |a| <= 127 and |b| <= 127, whose pairs fit.
struct Int8 : X86 {
  static void Add(Vector& sum, Vector a, Vector b) {
    using Bytes [[gnu::vector_size(INGOT_VECTOR_BYTES)]] = int8_t;
    const auto a_bytes = reinterpret_cast<Bytes>(a);
    const Bytes magnitude = a_bytes < 0 ? -a_bytes : a_bytes;
    Bytes signed_b;
#if defined(__AVX512F__)
    signed_b = a_bytes < 0 ? -reinterpret_cast<Bytes>(b) : reinterpret_cast<Bytes>(b);
#else
    asm("vpsignb %2, %1, %0" : "=x"(signed_b) : "x"(b), "x"(a));
#endif
    asm("vpmaddubsw %1, %2, %1; vpmaddwd %3, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum), "+&v"(signed_b)
        : "v"(magnitude), "v"(Vector{} + 0x10001));
  }
};

struct Int16Vnni : X86 {
  static void Add(Vector& sum, Vector a, Vector b) {
    asm(INGOT_VNNI("vpdpwssd %2, %1, %0") : "+v"(sum) : "v"(a), "v"(b));
  }
};

struct Int8Vnni : X86 {
  static void Add(Vector& sum, Vector a, Vector b) {
    asm(INGOT_VNNI("vpdpbusd %2, %1, %0") : "+v"(sum) : "v"(a), "v"(b));
  }
};

}  // namespace
}  // namespace ingot::kernels
