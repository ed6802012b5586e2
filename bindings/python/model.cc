#include "ingot/model.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace ingot::python {
namespace {

// A tuple, unlike a list, keeps its strings alive while the GIL is released.
std::vector<std::string_view> TextsOf(const nb::tuple& texts) {
  std::vector<std::string_view> views(texts.size());
  for (size_t i = 0; i < views.size(); ++i) {
    if (nb::try_cast(texts[i], views[i])) continue;
    const bool is_text = nb::isinstance<nb::str>(texts[i]);
    throw Error(
        is_text ? ErrorKind::kData : ErrorKind::kUsage,
        "text " + std::to_string(i) + (is_text ? " holds a lone surrogate" : " is not a str"));
  }
  return views;
}

Model Load(const std::string& name, std::string task, std::string runtime, std::string revision,
           std::string_view compute, size_t threads, bool profile) {
  LoadOptions options{std::move(task), std::move(runtime), std::move(revision), {}, threads,
                      profile};
  if (compute != "auto") options.compute = ParseCompute(compute);
  return WithoutGil([&] { return Model(name, options); });
}

auto Embed(const Model& model, const nb::tuple& texts, std::optional<std::string> prompt_name,
           std::optional<size_t> dimensions, std::optional<bool> normalize) {
  const auto views = TextsOf(texts);
  const auto [result, owner] = Owned(WithoutGil(
      [&] { return model.Embed(views, {std::move(prompt_name), dimensions, normalize}); }));
  return nb::ndarray<nb::numpy, float>(result->values.data(), {views.size(), result->dimensions},
                                       owner);
}

auto Tokenize(const Model& model, const nb::tuple& texts) {
  const auto views = TextsOf(texts);
  return WithoutGil([&] { return model.Tokenize(views); });
}

}  // namespace

void BindModel(nb::module_& module) {
  const auto optional = nb::arg().none();
  module.def("load", Load);
  nb::class_<Model>(module, "Model")
      .def("info", [](const Model& model) { return model.info().ToJson(); })
      .def("embed", Embed, nb::arg(), optional, optional, optional)
      .def("tokenize", Tokenize)
      .def("plan", &Model::PlanText)
      .def("profile", &Model::ProfileTable);
}

}  // namespace ingot::python
