#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace ingot {

// A size, or an integer made from sizes: scale * (a product of symbols) + offset. That covers the
// shape arithmetic of real models, and keeps a concrete Dim as cheap as an integer.
class Dim {
 public:
  using Symbol = uint32_t;
  using Symbols = std::array<Symbol, 3>;  // In falling order; 0 is none.

  constexpr Dim(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)
  // A size that equals no other.
  static Dim Unknown();
  // The same, known to be from 1 to `most`.
  static Dim UpTo(uint32_t most);
  // The smaller of `size` and some positive number: a cut of a table to a sequence's length.
  static Dim Capped(const Dim& size);

  bool IsCapOf(const Dim& size) const {
    return is_symbol() && size.is_symbol() && capped_ == size.symbols_[0];
  }
  bool is_concrete() const { return scale_ == 0; }
  bool is_symbol() const { return scale_ == 1 && offset_ == 0 && symbols_[1] == 0; }
  // Of a concrete Dim.
  int64_t value() const { return offset_; }
  int64_t offset() const { return offset_; }
  int64_t scale() const { return scale_; }
  const Symbols& symbols() const { return symbols_; }

  double Least() const;
  double Most() const;

  // Exact results; nothing where a Dim cannot hold one.
  static std::optional<Dim> Sum(const Dim& a, const Dim& b);
  static std::optional<Dim> Difference(const Dim& a, const Dim& b);
  static std::optional<Dim> Product(const Dim& a, const Dim& b);
  static std::optional<Dim> Quotient(const Dim& a, const Dim& b);

  // Provably equal; two different symbols may yet have the same value.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.offset_ == b.offset_ && a.scale_ == b.scale_ && a.symbols_ == b.symbols_;
  }

 private:
  int64_t offset_ = 0;
  int64_t scale_ = 0;
  Symbols symbols_{};
  uint32_t most_ = 0;  // Of a single symbol; 0 if it has no bound.
  Symbol capped_ = 0;
};

// For shape rules: an unknown size where the result has no exact form, an error on overflow.
Dim operator+(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);

bool ProvablyAtMost(const Dim& a, const Dim& b);
// True only if both are concrete: shape rules refuse what is sure to be wrong.
inline bool Differ(const Dim& a, const Dim& b) {
  return a.is_concrete() && b.is_concrete() && a.value() != b.value();
}

using Shape = absl::InlinedVector<Dim, 4>;
using Sizes = absl::InlinedVector<int64_t, 6>;

Dim Count(std::span<const Dim> dims);
std::optional<Sizes> Concrete(const Shape& shape);

std::string format_as(const Dim& dim);

}  // namespace ingot
