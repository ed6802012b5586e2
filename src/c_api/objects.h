#pragma once

// What the C interface hands out: a plain struct, with the owner of all it points to just before
// it.

#include <absl/functional/function_ref.h>

#include <memory>

#include "ingot/ingot.h"

namespace ingot::c {

const void* PublishBytes(const void* view, size_t size, std::shared_ptr<const void> owner);

template <class View>
const View* Publish(const View& view, std::shared_ptr<const void> owner) {
  static_assert(std::is_trivially_copyable_v<View>);
  return static_cast<const View*>(PublishBytes(&view, sizeof view, std::move(owner)));
}

// Turns whatever `work` throws into an error. First refuses any of the pointers that is null.
const ingot_error* Guarded(std::initializer_list<const void*> needed,
                           absl::FunctionRef<void()> work);

}  // namespace ingot::c
