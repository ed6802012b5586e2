#include "bindings.h"
#include "ingot/error.h"

namespace ingot::python {
namespace {

// Paths, which messages quote, need not be UTF-8.
nb::object Decoded(const char* text) { return nb::steal(PyUnicode_DecodeFSDefault(text)); }

}  // namespace

void BindErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object raised =
          nb::module_::import_("ingot._errors")
              .attr("from_native")(static_cast<int>(error.kind()), Decoded(error.what()),
                                   error.os_error(), Decoded(error.path().c_str()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
  });
}

}  // namespace ingot::python
