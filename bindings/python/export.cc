#include "ingot/export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace ingot::python {

void BindExport(nb::module_& module) {
  using Path = std::filesystem::path;
  using Text = std::string;
  nb::class_<ParameterOptions>(module, "ParameterOptions")
      .def(nb::init<size_t, std::optional<size_t>, Text>());
  nb::class_<MlirOptions>(module, "MlirOptions")
      .def(nb::init<bool, bool, std::optional<ParameterOptions>>());
  nb::class_<ExportOptions>(module, "ExportOptions")
      .def(nb::init<Text, Text, Text, std::optional<int>, std::map<Text, int64_t>, Path, bool,
                    size_t, MlirOptions>());
  module.def("export", [](const Text& model, const Path& output, const ExportOptions& options) {
    Exported result = WithoutGil([&] { return Export(model, output, options); });
    return nb::make_tuple(result.source, result.task, result.opset, result.files, result.notes);
  });
}

}  // namespace ingot::python
