#include "bindings.h"
#include "ingot/tasks.h"

namespace ingot::python {
namespace {

// Paths, which messages quote, need not be UTF-8.
nb::object Decoded(const char* text) { return nb::steal(PyUnicode_DecodeFSDefault(text)); }

template <class... Arguments>
void Raise(const char* maker, const Arguments&... arguments) {
  const nb::object raised = nb::module_::import_("ingot._errors").attr(maker)(arguments...);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace

void BindErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      Raise("InputError", Decoded(error.what()), error.index());
    } catch (const Error& error) {
      Raise("from_native", static_cast<int>(error.kind()), Decoded(error.what()), error.os_error(),
            Decoded(error.path().c_str()));
    }
  });
}

}  // namespace ingot::python
