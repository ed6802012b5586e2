#include "graph/dim.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>

#include "base/error.h"

namespace ingot {
namespace {

Dim OrUnknown(const std::optional<Dim>& exact, const Dim& a, const Dim& b) {
  if (exact) return *exact;
  if (a.is_concrete() && b.is_concrete()) {
    throw DataError("a size overflows, made from {} and {}", a.value(), b.value());
  }
  return Dim::Unknown();
}

}  // namespace

Dim Dim::Unknown() { return UpTo(0); }

Dim Dim::UpTo(uint32_t most) {
  static std::atomic<Symbol> last = 0;
  Dim dim;
  dim.scale_ = 1;
  while (dim.symbols_[0] == 0) dim.symbols_[0] = ++last;
  dim.most_ = most;
  return dim;
}

Dim Dim::Capped(const Dim& size) {
  Dim dim = Unknown();
  if (size.is_symbol()) dim.capped_ = size.symbols_[0];
  return dim;
}

double Dim::Least() const {
  if (is_concrete()) return static_cast<double>(offset_);
  const double low = most_ == 0 ? 0 : 1;
  const double high = most_ == 0 ? std::numeric_limits<double>::infinity() : most_;
  return static_cast<double>(offset_) + static_cast<double>(scale_) * (scale_ > 0 ? low : high);
}

double Dim::Most() const {
  if (is_concrete()) return Least();
  const std::optional<Dim> negated = Product(*this, -1);
  return negated ? -negated->Least() : std::numeric_limits<double>::infinity();
}

std::optional<Dim> Dim::Sum(const Dim& a, const Dim& b) {
  if (!a.is_concrete() && !b.is_concrete() && a.symbols_ != b.symbols_) return std::nullopt;
  Dim sum = a.is_concrete() ? b : a;
  if (__builtin_add_overflow(a.offset_, b.offset_, &sum.offset_) ||
      __builtin_add_overflow(a.scale_, b.scale_, &sum.scale_)) {
    return std::nullopt;
  }
  return sum.is_concrete() ? Dim(sum.offset_) : sum;
}

std::optional<Dim> Dim::Difference(const Dim& a, const Dim& b) {
  const std::optional<Dim> negated = Product(b, -1);
  return negated ? Sum(a, *negated) : std::nullopt;
}

std::optional<Dim> Dim::Product(const Dim& a, const Dim& b) {
  if (a.is_concrete() && !b.is_concrete()) return Product(b, a);
  Dim product = a;
  if (b.is_concrete()) {
    if (__builtin_mul_overflow(a.offset_, b.offset_, &product.offset_) ||
        __builtin_mul_overflow(a.scale_, b.offset_, &product.scale_)) {
      return std::nullopt;
    }
    return product.is_concrete() ? Dim(product.offset_) : product;
  }
  std::array<Symbol, 2 * std::tuple_size_v<Symbols>> merged{};
  std::ranges::merge(a.symbols_, b.symbols_, merged.begin(), std::greater());
  if (a.offset_ != 0 || b.offset_ != 0 || merged[product.symbols_.size()] != 0 ||
      __builtin_mul_overflow(a.scale_, b.scale_, &product.scale_)) {
    return std::nullopt;
  }
  std::copy_n(merged.begin(), product.symbols_.size(), product.symbols_.begin());
  product.most_ = 0;
  return product;
}

std::optional<Dim> Dim::Quotient(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return Product(a, -1);
  if (a == b) return 1;
  Dim quotient = a;
  if (b.is_concrete()) {
    if (a.offset_ % b.offset_ != 0 || a.scale_ % b.offset_ != 0) return std::nullopt;
    quotient.offset_ /= b.offset_;
    quotient.scale_ /= b.offset_;
    return quotient;
  }
  if (a.offset_ != 0 || b.offset_ != 0 || b.scale_ < 0 || a.scale_ % b.scale_ != 0) {
    return std::nullopt;
  }
  for (const Symbol symbol : b.symbols_) {
    if (symbol == 0) break;
    auto* const found = std::ranges::find(quotient.symbols_, symbol);
    if (found == quotient.symbols_.end()) return std::nullopt;
    *std::shift_left(found, quotient.symbols_.end(), 1) = 0;
  }
  quotient.scale_ /= b.scale_;
  return quotient.symbols_[0] == 0 ? Dim(quotient.scale_) : quotient;
}

Dim operator+(const Dim& a, const Dim& b) { return OrUnknown(Dim::Sum(a, b), a, b); }

Dim operator*(const Dim& a, const Dim& b) {
  int64_t product = 0;
  if (a.is_concrete() && b.is_concrete() &&
      !__builtin_mul_overflow(a.value(), b.value(), &product)) {
    return product;
  }
  return OrUnknown(Dim::Product(a, b), a, b);
}

bool ProvablyAtMost(const Dim& a, const Dim& b) {
  const std::optional<Dim> slack = Dim::Difference(b, a);
  return slack ? slack->Least() >= 0 : a.Most() <= b.Least();
}

Dim Count(std::span<const Dim> dims) {
  Dim count = 1;
  for (const Dim& dim : dims) count = count * dim;
  return count;
}

std::optional<Sizes> Concrete(const Shape& shape) {
  Sizes sizes;
  for (const Dim& dim : shape) {
    if (!dim.is_concrete()) return std::nullopt;
    sizes.push_back(dim.value());
  }
  return sizes;
}

std::string format_as(const Dim& dim) {
  if (dim.is_concrete()) return std::to_string(dim.value());
  std::string text = dim.scale() == 1 ? "" : fmt::format("{}*", dim.scale());
  for (const Dim::Symbol symbol : dim.symbols()) {
    if (symbol != 0) text += fmt::format("n{}*", symbol);
  }
  text.pop_back();
  return dim.offset() == 0 ? text : fmt::format("{}{:+}", text, dim.offset());
}

}  // namespace ingot
