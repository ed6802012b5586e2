#include <algorithm>

#include "kernels/tiles/x86.h"

namespace ingot::kernels {
namespace {

// Winograd's identity (1968) trades a multiply for two adds:
//
//   a0*b0 + a1*b1 = (a0 + b1) * (a1 + b0) - a0*a1 - b0*b1
//
// The last two terms come ready, with the row and with the panel. Zen has four vector pipes that
// add, of which two multiply; 3 vectors by the identity and 1 plainly fill all four. 5 rows by 4
// vectors take 20 sums, 8 vectors of weights, 2 broadcasts and 2 temporaries.
constexpr size_t kWinogradVectors = 3;

// Exact: values are within +-16383, so their sums fit int16, and a wrap-around in int32 cancels.
struct Int16Pairs : Int16Vnni {
  static constexpr bool kRounds = false;

  static void AddPair(Vector& sum, Vector a0, Vector a1, Vector b0, Vector b1) {
    Vector left;
    Vector right;
    asm("vpaddw %6, %3, %1; vpaddw %5, %4, %2; vpdpwssd %2, %1, %0"
        : "+v"(sum), "=&v"(left), "=&v"(right)
        : "v"(a0), "v"(a1), "v"(b0), "v"(b1));
  }
  static void Subtract(Vector& sum, Vector term) {
    asm("vpsubd %1, %0, %0" : "+v"(sum) : "v"(term));
  }
};

// For operands that pairing.h has scaled.
struct FloatPairs : Float {
  static constexpr bool kRounds = true;

  static void Plus(Vector& sum, Vector term) { asm("vaddps %1, %0, %0" : "+v"(sum) : "vm"(term)); }
  static void AddPair(Vector& sum, Vector a0, Vector a1, Vector b0, Vector b1) {
    Vector left;
    Vector right;
    asm("vaddps %6, %3, %1; vaddps %5, %4, %2; vfmadd231ps %2, %1, %0"
        : "+v"(sum), "=&v"(left), "=&v"(right)
        : "v"(a0), "v"(a1), "v"(b0), "v"(b1));
  }
  static void Subtract(Vector& sum, Vector term) {
    asm("vsubps %1, %0, %0" : "+v"(sum) : "v"(term));
  }
};

template <class Arithmetic, size_t kRows, size_t kUsed>
[[gnu::flatten]] void WinogradTile(const TileOperands& operands) {
  using Vector = Arithmetic::Vector;
  constexpr size_t kVectors = 4;
  constexpr size_t kByIdentity = std::min(kUsed, kWinogradVectors);
  constexpr size_t kStep = kVectors * sizeof(Vector);
  const std::byte* row = operands.rows;
  const std::byte* const end = row + operands.depth * kLaneBytes;
  const size_t row_stride = operands.row_stride;
  const std::byte* panel = operands.weights;
  const std::byte* prefetch = operands.prefetch;
  const size_t prefetch_stride = operands.prefetch_stride;

  // The identity rounds even where a row is zero. Sums that round therefore begin at zero, which
  // keeps them small, and take in the earlier ones last.
  Vector sums[kRows][kUsed] = {};
  const auto subtract_row_terms = [&] {
    // A branch here would make GCC copy the sums.
    static constexpr std::array<std::byte, kLaneBytes> kNoTerm{};
    const std::byte* terms = operands.start != nullptr ? operands.row_terms : kNoTerm.data();
    const size_t term_stride = operands.start != nullptr ? row_stride : 0;
    Unrolled<kRows>([&](auto r) {
      const Vector term = X86::Broadcast(terms);
      Unrolled<kByIdentity>([&](auto v) { Arithmetic::Subtract(sums[r][v], term); });
      Advance(terms, term_stride);
    });
  };
  if constexpr (!Arithmetic::kRounds) {
    LoadSums<kVectors>(operands, sums);
    subtract_row_terms();
  }
  for (; row != end; row += 2 * kLaneBytes, panel += 2 * kStep) {
    __builtin_prefetch(prefetch, 0, 2);
    __builtin_prefetch(prefetch + prefetch_stride, 0, 2);
    prefetch += 2 * prefetch_stride;
    Vector b[2 * kVectors];
    Unrolled<2 * kVectors>([&](auto v) { b[v] = LoadVector<Vector>(panel + v * sizeof(Vector)); });
    Unrolled<kRows>([&](auto r) {
      const Vector a0 = X86::Broadcast(row + r * row_stride);
      const Vector a1 = X86::Broadcast(row + r * row_stride + kLaneBytes);
      if constexpr (kUsed == kVectors) Arithmetic::Add(sums[r][3], a0, b[3]);
      Unrolled<kByIdentity>(
          [&](auto v) { Arithmetic::AddPair(sums[r][v], a0, a1, b[v], b[kVectors + v]); });
      if constexpr (kUsed == kVectors) Arithmetic::Add(sums[r][3], a1, b[kVectors + 3]);
    });
  }
  if constexpr (Arithmetic::kRounds) {
    subtract_row_terms();
    LoadSums<kVectors>(operands, sums,
                       [](Vector& sum, Vector earlier) { Arithmetic::Plus(sum, earlier); });
  }
  StoreSums<kVectors>(operands, sums);
}

template <class Arithmetic, size_t kUsed>
constexpr std::array<Tile, kMostTileRows> kWinogradTiles = {
    WinogradTile<Arithmetic, 1, kUsed>, WinogradTile<Arithmetic, 2, kUsed>,
    WinogradTile<Arithmetic, 3, kUsed>, WinogradTile<Arithmetic, 4, kUsed>,
    WinogradTile<Arithmetic, 5, kUsed>};

template <class Arithmetic>
constexpr TileSet kWinograd = {
    .rows = 5,
    .columns = 64,
    .winograd_columns = kWinogradVectors * 16,
    .unsigned_rows = false,
    .tiles = kWinogradTiles<Arithmetic, 4>,
    .narrow = {kWinogradTiles<Arithmetic, 1>, kWinogradTiles<Arithmetic, 2>,
               kWinogradTiles<Arithmetic, 3>}};

constexpr TileSet kFloat = MakeTiles<Float, 6, 4>();
constexpr TileSet kInt8 = MakeTiles<Int8Vnni, 6, 4>(/*unsigned_rows=*/true);
constexpr TileSet kZenFloat = [] {
  TileSet set = kFloat;
  set.paired = &kWinograd<FloatPairs>;
  return set;
}();

}  // namespace

const TileTable kAvx512VnniTiles = {kFloat, MakeTiles<Int16Vnni, 6, 4>(), kInt8};
const TileTable kAvx512ZenTiles = {kZenFloat, kWinograd<Int16Pairs>, kInt8};

}  // namespace ingot::kernels
