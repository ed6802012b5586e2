#include "ingot/model.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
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
    throw InputError(ErrorKind::kData, i,
                     is_text ? "it holds a lone surrogate" : "it is not a str");
  }
  return views;
}

// Gives call(texts) or call(images), whichever the model takes, with the GIL released.
template <class Call>
auto OnTextsOrImages(const Model& model, const nb::tuple& inputs, const Call& call) {
  if (!model.info().takes_images()) {
    const auto texts = TextsOf(inputs);
    return WithoutGil([&] { return call(texts); });
  }
  std::vector<Image> images(inputs.size());
  for (size_t i = 0; i < images.size(); ++i) {
    if (nb::isinstance<nb::bytes>(inputs[i])) {
      const auto file = nb::borrow<nb::bytes>(inputs[i]);
      images[i] = std::as_bytes(std::span(file.c_str(), file.size()));
    } else if (!nb::try_cast(inputs[i], std::get<std::filesystem::path>(images[i]))) {
      throw InputError(ErrorKind::kData, i, "it is not a path, nor the bytes of an image file");
    }
  }
  return WithoutGil([&] { return call(images); });
}

nb::object ObjectOf(const Plain& plain) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, PlainList>) {
          nb::list list;
          for (const Plain& item : value) list.append(ObjectOf(item));
          return list;
        } else if constexpr (std::is_same_v<T, PlainObject>) {
          nb::dict dict;
          for (const auto& [key, member] : value) dict[nb::cast(key)] = ObjectOf(member);
          return dict;
        } else {
          return nb::cast(value);
        }
      },
      plain);
}

// The results, and the indices of the inputs that were cut.
auto Run(const Model& model, std::string_view method, const nb::tuple& inputs,
         const nb::tuple& seconds, std::string_view options) {
  const auto second_views = TextsOf(seconds);
  auto results = OnTextsOrImages(model, inputs, [&](const auto& given) {
    if constexpr (std::is_convertible_v<decltype(given), Texts>) {
      return model.Run({given, second_views}, options, method);
    } else {
      return model.Run({{}, second_views, given}, options, method);
    }
  });
  nb::list values;
  std::vector<size_t> truncated;
  for (TaskResult& result : results) {
    values.append(ObjectOf(std::exchange(result.value, {})));
    if (result.truncated) truncated.push_back(result.input);
  }
  return std::pair(values, truncated);
}

LoadOptions OptionsOf(std::string task, std::string runtime, std::string revision,
                      std::string_view compute, size_t threads, bool profile) {
  LoadOptions options{std::move(task), std::move(runtime), std::move(revision), {}, threads,
                      profile};
  if (compute != "auto") options.compute = ParseCompute(compute);
  return options;
}

auto Embed(const Model& model, const nb::tuple& texts, std::optional<std::string> prompt_name,
           std::optional<size_t> dimensions, std::optional<bool> normalize) {
  const EmbedOptions options{std::move(prompt_name), dimensions, normalize};
  const auto [result, owner] = Owned(OnTextsOrImages(
      model, texts, [&](const auto& inputs) { return model.Embed(inputs, options); }));
  std::vector<size_t> truncated;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (result->truncated[i]) truncated.push_back(i);
  }
  return std::pair(nb::ndarray<nb::numpy, float>(result->values.data(),
                                                 {texts.size(), result->dimensions}, owner),
                   truncated);
}

nb::dict Details(const Model& model) {
  const ModelInfo& info = model.info();
  nb::dict details;
  details["labels"] = info.labels;
  details["width"] = info.width;
  details["dimensions"] = info.dimensions;
  details["prompts"] = info.prompts;
  details["similarity"] = info.similarity;
  return details;
}

auto Tokenize(const Model& model, const nb::tuple& texts) {
  const auto views = TextsOf(texts);
  return WithoutGil([&] { return model.Tokenize(views); });
}

}  // namespace

void BindModel(nb::module_& module) {
  nb::class_<LoadOptions>(module, "LoadOptions").def(nb::new_(&OptionsOf));
  module.def("load", [](const std::filesystem::path& name, const LoadOptions& options) {
    return WithoutGil([&] { return Model(name, options); });
  });
  module.def("download", [](const std::filesystem::path& name, const LoadOptions& options,
                            const std::filesystem::path& folder) {
    return WithoutGil([&] { return Download(name, options, folder).folder; });
  });
  const auto any = nb::arg().none();
  nb::class_<Model>(module, "Model")
      .def("info", [](const Model& model) { return model.info().ToJson(); })
      .def("embed", Embed, any, any, any, any)
      .def("run", Run)
      .def("details", Details)
      .def("tokenize", Tokenize)
      .def("plan", &Model::PlanText)
      .def("profile", &Model::ProfileTable);
}

}  // namespace ingot::python
