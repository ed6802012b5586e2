#pragma once

#include <optional>
#include <span>
#include <string>

#include "graph/dim.h"
#include "ingot/tensor.h"

namespace ingot {

// What an operator sees of a tensor. While compiling, sizes may be symbolic and the data absent;
// while running, everything is known. One shape rule serves both.
struct Operand {
  DType dtype = DType::kUnknown;  // If unknown, so is the shape.
  Shape shape;
  std::byte* data = nullptr;
  // While compiling: the elements of a small integer tensor that is made from sizes.
  const Shape* symbolic = nullptr;
  // While compiling: what all items of a container have in common, if that is known.
  DType item_dtype = DType::kUnknown;
  int item_rank = 0;

  static Operand Of(const Tensor& tensor);

  bool known() const { return dtype != DType::kUnknown; }
  size_t rank() const { return shape.size(); }
  // The elements of an integer or bool tensor, if they are known.
  std::optional<Shape> Ints() const;
  // The only element, if it is known.
  std::optional<double> Number() const;

  // These need a concrete shape.
  size_t size(size_t axis) const { return static_cast<size_t>(shape[axis].value()); }
  size_t count(size_t first_axis, size_t end_axis) const {
    size_t product = 1;
    for (size_t axis = first_axis; axis < end_axis; ++axis) product *= size(axis);
    return product;
  }
  size_t count() const { return count(0, rank()); }
  size_t bytes() const { return count() * ByteSize(dtype); }
  Sizes sizes() const { return Concrete(shape).value(); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  template <class T>
  std::span<T> elements() const {
    return {as<T>(), count()};
  }

  Tensor Copy() const;
  // Shares the elements, and does not keep them alive.
  Tensor View() const;

  void Set(DType new_dtype, const Shape& new_shape) {
    dtype = new_dtype;
    shape = new_shape;
  }
};

// As in float32[n1,384].
std::string format_as(const Operand& operand);

}  // namespace ingot
