#include "plugin/context_node.h"

#include <climits>

#include "base/error.h"
#include "base/file.h"
#include "plugin/payload.h"
#include "plugin/view.h"

namespace ingot::plugin {
namespace fs = std::filesystem;
namespace {

template <class T>
T AttributeOf(Ort::ConstNode node, const char* name, T value = {}) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr) {
    Ort::ThrowOnError(attribute.GetValue(value));
  }
  return value;
}

// Returns its name, which comes from its contents, so that no other model's file is replaced.
std::string SaveBeside(const Container& payload, const ContextSettings& settings,
                       const fs::path& source) {
  if (settings.path.empty() && source.empty()) {
    throw UsageError("a model that is compiled from memory to memory must embed its context");
  }
  const fs::path model = settings.path.empty() ? source : settings.path;
  std::string name =
      fmt::format("{}_ingot_{:016x}.bin", model.stem().string(), payload.Fingerprint());
  payload.Save(model.parent_path() / name);
  return name;
}

Container MapBeside(const std::string& name, const fs::path& model) {
  if (model.empty()) {
    throw UsageError("a model from memory needs ep.context_file_path, to find {:?} beside it",
                     name);
  }
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  const fs::path path = folder / Confined(name);
  RequireBeside(path, model, folder);
  return At(name, [&] { return Container::Map(path); });
}

}  // namespace

bool IsOurContext(Ort::ConstNode node) {
  return node.GetOperatorType() == "EPContext" && node.GetDomain() == "com.microsoft" &&
         AttributeOf<std::string>(node, "source") == kProviderName;
}

Ort::Node MakeContextNode(Ort::ConstNode fused, const Container& payload,
                          const ContextSettings& settings, const fs::path& source) {
  if (settings.embeds && payload.size() >= INT_MAX) {
    throw UsageError("a context of {} bytes is too large to embed in a model", payload.size());
  }
  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* name, const std::string& text) {
    attributes.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const auto add_number = [&](const char* name, int64_t number) {
    attributes.emplace_back(name, &number, 1, ORT_OP_ATTR_INT);
  };
  add_text("ep_cache_context",
           settings.embeds ? payload.Serialize() : SaveBeside(payload, settings, source));
  add_number("embed_mode", settings.embeds ? 1 : 0);
  add_number("main_context", 1);
  add_text("source", kProviderName);
  add_text("partition_name", settings.name_prefix + fused.GetName());
  add_text("ep_sdk_version", INGOT_VERSION);
  return {"EPContext",
          "com.microsoft",
          fused.GetName(),
          NamesOf(fused.GetInputs()),
          NamesOf(fused.GetOutputs()),
          attributes};
}

Container ReadContextNode(Ort::ConstNode node, const ContextSettings& settings,
                          const fs::path& model) {
  return At(fmt::format("the context {:?}", node.GetName()), [&] {
    const auto context = AttributeOf<std::string>(node, "ep_cache_context");
    Container payload = AttributeOf<int64_t>(node, "embed_mode", 1) != 0
                            ? Container::Parse(AsBytes(context))
                            : MapBeside(context, model.empty() ? settings.path : model);
    if (payload.Text("format") != kPayloadFormat) {
      throw DataError("its format is {:?}, which needs a newer release of ingot",
                      payload.Text("format"));
    }
    return payload;
  });
}

}  // namespace ingot::plugin
