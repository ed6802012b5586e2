#include "ingot/tokenizer.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace ingot::python {
namespace {

std::string_view TextOf(const nb::handle& text) {
  std::string_view view;
  if (nb::try_cast(text, view)) return view;
  if (nb::isinstance<nb::str>(text)) throw Error(ErrorKind::kData, "a text holds a lone surrogate");
  throw Error(ErrorKind::kUsage, "a text is not a str");
}

ModelTokenizer Load(const std::string& name, const std::string& revision) {
  return WithoutGil([&] { return ModelTokenizer(name, revision); });
}

TokenizedText Split(const ModelTokenizer& tokenizer, const nb::handle& text) {
  const std::string_view view = TextOf(text);
  return WithoutGil([&] { return tokenizer.Split(view); });
}

ModelInput Encode(const ModelTokenizer& tokenizer, const nb::handle& text, const nb::handle& pair,
                  std::optional<size_t> max_tokens) {
  const std::string_view first = TextOf(text);
  const auto second = pair.is_none() ? std::nullopt : std::optional(TextOf(pair));
  return WithoutGil([&] { return tokenizer.Encode(first, second, max_tokens.value_or(SIZE_MAX)); });
}

}  // namespace

void BindTokenizer(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("load_tokenizer", Load);
  nb::class_<TokenizedText>(module, "TokenizedText")
      .def_ro("ids", &TokenizedText::ids)
      .def_ro("offsets", &TokenizedText::offsets);
  nb::class_<ModelInput>(module, "ModelInput")
      .def_ro("ids", &ModelInput::ids)
      .def_ro("type_ids", &ModelInput::type_ids)
      .def_ro("truncated", &ModelInput::truncated);
  nb::class_<ModelTokenizer>(module, "Tokenizer")
      .def("split", Split, any)
      .def("encode", Encode, any, any, any)
      .def("decode", &ModelTokenizer::Decode);
}

}  // namespace ingot::python
