#pragma once

#include <nanobind/nanobind.h>

#include <utility>

#include "ingot/interruption.h"

namespace ingot::python {

namespace nb = nanobind;

void BindErrors();
void BindExport(nb::module_& module);
void BindModel(nb::module_& module);
void BindSession(nb::module_& module);
void BindTokenizer(nb::module_& module);

// Lets other Python threads run during `work`, which must not touch Python objects. A signal
// handler that raises, as that of Ctrl-C does, ends it.
template <class Work>
auto WithoutGil(Work&& work) {
  const Interruption interruption([] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  const nb::gil_scoped_release released;
  return std::forward<Work>(work)();
}

// Keeps `value` alive for as long as the capsule lives, which an array can then hold.
template <class T>
std::pair<T*, nb::capsule> Owned(T value) {
  auto* owned = new T(std::move(value));
  return {owned, nb::capsule(owned, [](void* held) noexcept { delete static_cast<T*>(held); })};
}

}  // namespace ingot::python
