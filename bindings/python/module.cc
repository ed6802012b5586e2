#include "bindings.h"

NB_MODULE(_core, module) {
  // Models that are still alive when the interpreter exits are no fault.
  nanobind::set_leak_warnings(false);
  ingot::python::BindErrors();
  ingot::python::BindExport(module);
  ingot::python::BindModel(module);
  ingot::python::BindSession(module);
  ingot::python::BindTokenizer(module);
}
