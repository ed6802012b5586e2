#include "c_api/objects.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ingot/tasks.h"

namespace ingot::c {
namespace {

using Owner = std::shared_ptr<const void>;

// It takes no memory to give.
constexpr ingot_error kOutOfMemory{static_cast<int>(ErrorKind::kRun), "out of memory", -1, 0};

const ingot_error* Failure(const Error& error, ptrdiff_t input) {
  const auto kept = std::make_shared<Error>(error);
  return Publish(ingot_error{static_cast<int>(error.kind()), kept->what(), input, error.os_error()},
                 kept);
}

}  // namespace

const void* PublishBytes(const void* view, size_t size, Owner owner) {
  auto* block = new (operator new(sizeof(Owner) + size)) Owner(std::move(owner));
  return std::memcpy(static_cast<void*>(block + 1), view, size);
}

const ingot_error* Guarded(std::initializer_list<const void*> needed,
                           absl::FunctionRef<void()> work) try {
  try {
    if (std::ranges::count(needed, nullptr) > 0) throw UsageError("an argument is NULL");
    work();
    return nullptr;
  } catch (const InputError& error) {
    return Failure(error, static_cast<ptrdiff_t>(error.index()));
  } catch (const Error& error) {
    return Failure(error, -1);
  } catch (const std::exception& error) {
    return Failure(RunError("{}", error.what()), -1);
  }
} catch (const std::bad_alloc&) {
  return &kOutOfMemory;
}

}  // namespace ingot::c

void ingot_free(const void* object) {
  if (object == nullptr || object == &ingot::c::kOutOfMemory) return;
  auto* block = static_cast<ingot::c::Owner*>(const_cast<void*>(object)) - 1;
  std::destroy_at(block);
  operator delete(block);
}
