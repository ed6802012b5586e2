#include "toolchain/settings.h"

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "toolchain/config.h"
#include "toolchain/optimize.h"
#include "toolchain/report.h"

namespace ingot::toolchain {

namespace fs = std::filesystem;

namespace {

using Pointer = Json::json_pointer;

enum class Kind { kFlag, kCount, kText, kPath, kTexts, kTextMap, kSizes, kAxes, kTensors, kDrop };

struct Setting {
  std::string path;
  Kind kind;
  Json fallback = {};
  std::string_view choices = {};
  // The modes of quantisation in which it takes effect; all, if there are none.
  std::string_view modes = {};
};

std::vector<Setting> Settings() {
  using enum Kind;
  std::vector<Setting> all{
      {"/format_version", kCount, kFormatVersion},
      {"/precision", kText, {}, "fp32 fp16 dynamic int8 w8a8 w8a16 int4 w4a32"},
      {"/external_data_from", kCount, 100 << 20},
      {"/auto", kFlag, false},
      {"/loader/task", kText},
      {"/loader/model_type", kText},
      {"/loader/revision", kText},
      {"/loader/runtime", kText},
      {"/export/opset_version", kCount},
      {"/export/shapes", kSizes, Json::object()},
      {"/export/dynamic_axes", kAxes, Json::object()},
      {"/export/input_tensors", kTensors, Json::array()},
      {"/quant/mode", kText, {}, "static dynamic rtn fp16"},
      {"/quant/weight_type", kText, {}, "int8 uint8 int4 float16"},
      {"/quant/activation_type", kText, {}, "uint8 int8 uint16 float16 float32"},
      {"/quant/per_channel", kFlag, true, {}, "static dynamic"},
      {"/quant/weight_symmetric", kFlag, true, {}, "static dynamic rtn"},
      {"/quant/activation_symmetric", kFlag, false, {}, "static"},
      {"/quant/reduce_range", kFlag, false, {}, "static dynamic"},
      {"/quant/balance", kFlag, true, {}, "dynamic"},
      {"/quant/block_size", kCount, 128, {}, "rtn"},
      {"/quant/op_types_to_quantize", kTexts},
      {"/quant/nodes_to_exclude", kTexts, Json::array()},
      {"/quant/max_drop", kDrop},
      {"/quant/search_seconds", kCount, 900},
      {"/quant/calibration_method", kText, "minmax", "minmax percentile", "static"},
      {"/quant/calibration_data", kPath, {}, {}, "static"},
      {"/quant/samples", kCount, 128, {}, "static"},
      {"/quant/seed", kCount, 42, {}, "static"},
      {"/quant/calibration_save_path", kPath, {}, {}, "static"},
      {"/quant/calibration_load_path", kPath, {}, {}, "static"},
      {"/compile/isa", kText},
      {"/compile/compute", kText, "int16", "fp32 int16 int8"},
      {"/compile/validate", kFlag, true},
      {"/eval/metric", kText},
      {"/eval/dataset/path", kPath},
      {"/eval/dataset/columns", kTextMap, Json::object()},
      {"/eval/dataset/label_mapping", kTextMap, Json::object()},
      {"/eval/dataset/samples", kCount, 100},
      {"/eval/dataset/shuffle", kFlag, true},
      {"/eval/dataset/seed", kCount, 42}};
  for (const Pass& pass : Passes()) all.push_back({"/optim/" + pass.name, kFlag});
  return all;
}

bool IsCount(const Json& value) { return value.is_number_integer() && value >= 0; }
bool IsText(const Json& value) { return value.is_string(); }
bool IsMapOf(const Json& value, bool (*test)(const Json&)) {
  return value.is_object() && std::ranges::all_of(value, test);
}

bool IsTensor(const Json& tensor) {
  if (!tensor.is_object() || !tensor.contains("name")) return false;
  return std::ranges::all_of(tensor.get_ref<const Json::object_t&>(), [](const auto& member) {
    const auto& [key, value] = member;
    if (key == "name" || key == "dtype") return IsText(value);
    if (!value.is_array()) return false;
    if (key == "shape") {
      return std::ranges::all_of(value, [](const Json& x) { return IsCount(x) || IsText(x); });
    }
    return key == "value_range" && value.size() == 2 && value[0].is_number() &&
           value[1].is_number() && value[0] < value[1];
  });
}

// What the value should have been; empty if it is right.
std::string Expected(const Setting& setting, const Json& value) {
  const auto unless = [](bool fits, const char* what) { return fits ? "" : what; };
  switch (setting.kind) {
    case Kind::kFlag:
      return unless(value.is_boolean(), "true or false");
    case Kind::kCount:
      return unless(IsCount(value), "a whole number, at least 0");
    case Kind::kTexts:
      return unless(value.is_array() && std::ranges::all_of(value, IsText), "a list of strings");
    case Kind::kTextMap:
      return unless(IsMapOf(value, IsText), "an object of strings");
    case Kind::kSizes:
      return unless(IsMapOf(value, IsCount), "an object of sizes");
    case Kind::kAxes:
      return unless(IsMapOf(value, [](const Json& axes) { return IsMapOf(axes, IsText); }),
                    R"(an object such as {"input_ids": {"0": "batch"}})");
    case Kind::kTensors:
      return unless(value.is_array() && std::ranges::all_of(value, IsTensor),
                    "a list of objects with a name, and any of dtype, shape and value_range");
    case Kind::kDrop:
      return unless(DropLimit::Parse(value).has_value(), R"(a number such as 0.01, or "1%")");
    default:
      if (setting.choices.empty()) return unless(IsText(value), "a string");
      if (IsText(value) && Lists(setting.choices, value.get<std::string>())) return "";
      return fmt::format("one of {}", fmt::join(absl::StrSplit(setting.choices, ' '), ", "));
  }
}

std::string Spelled(std::string path) {
  std::ranges::replace(path, '/', '.');
  return "$" + path;
}

}  // namespace

bool Lists(std::string_view words, std::string_view word) {
  return std::ranges::count(std::vector<std::string_view>(absl::StrSplit(words, ' ')), word) > 0;
}

void Overlay(const Json& given, const std::string& path, const fs::path& base, Json& merged,
             Problems& problems) {
  static const std::vector<Setting> kSettings = Settings();
  if (const auto setting = std::ranges::find(kSettings, path, &Setting::path);
      setting != kSettings.end()) {
    if (given.is_null()) return;
    if (const std::string expected = Expected(*setting, given); !expected.empty()) {
      problems.push_back(
          fmt::format("{}: expected {}, found {}", Spelled(path), expected, TextOf(given)));
    } else if (setting->kind == Kind::kPath && given != "random") {
      merged[Pointer(path)] = fs::absolute(base / given.get<std::string>()).lexically_normal();
    } else {
      merged[Pointer(path)] = given;
    }
    return;
  }
  const auto is_inside = [&](const Setting& setting) {
    return setting.path.starts_with(path + "/");
  };
  if (std::ranges::none_of(kSettings, is_inside)) {
    problems.push_back(Spelled(path) + ": there is no such setting");
  } else if (given.is_null() && !path.empty()) {
    merged[Pointer(path)] = nullptr;
  } else if (!given.is_object()) {
    problems.push_back(Spelled(path) + ": expected an object");
  } else {
    if (merged[Pointer(path)].is_null()) merged[Pointer(path)] = Json::object();
    for (const auto& [key, value] : given.items()) {
      Overlay(value, path + (Pointer() / key).to_string(), base, merged, problems);
    }
  }
}

Json WithDefaults(const Json& given, Problems& problems) {
  Json config = Json::object();
  for (const Setting& setting : Settings()) {
    const Pointer pointer(setting.path);
    const std::string section = setting.path.substr(1, setting.path.find('/', 1) - 1);
    if (given.contains(section) && given[section].is_null()) {
      config[section] = nullptr;
      continue;
    }
    const Json& value = given.contains(pointer) ? given[pointer] : setting.fallback;
    if (setting.modes.empty() || Lists(setting.modes, given["quant"]["mode"].get<std::string>())) {
      config[pointer] = value;
    } else if (value != setting.fallback) {
      problems.push_back(fmt::format("{}: it has no effect at the precision {}",
                                     Spelled(setting.path), TextOf(given["precision"])));
    }
  }
  return config;
}

}  // namespace ingot::toolchain
