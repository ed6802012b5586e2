#include "toolchain/config.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "toolchain/optimize.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

using Pointer = Json::json_pointer;
using Problems = std::vector<std::string>;

enum class Kind { kFlag, kCount, kText, kPath, kTexts, kTextMap, kSizes, kAxes, kTensors, kDrop };

struct Setting {
  std::string path;
  Kind kind;
  Json fallback = {};
  std::string_view choices = {};
  // The modes of quantisation in which it takes effect; all, if there are none.
  std::string_view modes = {};
};

bool Lists(std::string_view words, std::string_view word) {
  return std::ranges::count(std::vector<std::string_view>(absl::StrSplit(words, ' ')), word) > 0;
}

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

struct Precision {
  const char* name;
  const char* alias;
  const char* mode;
  // The first of each is the default.
  std::string_view weight_types;
  std::string_view activation_types;
};

constexpr auto kPrecisions =
    std::to_array<Precision>({{"fp16", "", "fp16", "float16", "float16"},
                              {"dynamic", "", "dynamic", "int8 uint8", "uint8"},
                              {"int8", "w8a8", "static", "int8 uint8", "uint8 int8"},
                              {"w8a16", "", "static", "int8", "uint16"},
                              {"int4", "w4a32", "rtn", "int4", "float32"}});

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

// Copies the good values of `given` over `merged`. A null section stays, to skip its stage.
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

const Precision* FindPrecision(const Json& name, const Json& mode, const Json& activation_type) {
  const auto* found = std::ranges::find_if(kPrecisions, [&](const Precision& precision) {
    if (!name.is_null()) return name == precision.name || name == precision.alias;
    return mode == precision.mode && (mode != "static" || activation_type != "uint16" ||
                                      precision.activation_types == "uint16");
  });
  return found == kPrecisions.end() ? nullptr : found;
}

void CheckCalibration(const Json& quant, Problems& problems) {
  if (quant.contains("calibration_data") == quant.contains("calibration_load_path")) {
    problems.emplace_back(
        "$.quant.calibration_data: static quantisation needs either --calibration-data FILE (or "
        "random) or saved ranges (--calibration-load FILE)");
  }
  if (quant.value("samples", 1) == 0) problems.emplace_back("$.quant.samples: expected at least 1");
  if (quant["activation_type"] == "int8" && quant["weight_type"] == "uint8") {
    problems.emplace_back("$.quant.weight_type: int8 activations need int8 weights");
  }
}

void ResolveQuantisation(Json& config, Problems& problems) {
  if (config.contains("quant") && config["quant"].is_null()) config["precision"] = "fp32";
  Json& name = config["precision"];
  const Json given = config.value("quant", Json::object());
  const auto member = [&](const char* key) { return Find<Json>(given, key).value_or(Json()); };
  const Precision* precision = FindPrecision(name, member("mode"), member("activation_type"));
  name = precision != nullptr ? precision->name : "fp32";
  Json& quant = config["quant"];
  if (precision == nullptr) {
    for (const auto& [key, value] : given.items()) {
      problems.push_back(fmt::format("$.quant.{}: it has no effect at the precision fp32", key));
    }
    quant = nullptr;
    return;
  }
  for (const auto& [key, allowed] :
       {std::pair<const char*, std::string_view>("mode", precision->mode),
        {"weight_type", precision->weight_types},
        {"activation_type", precision->activation_types}}) {
    if (!quant.contains(key)) quant[key] = allowed.substr(0, allowed.find(' '));
    if (Lists(allowed, quant[key].get<std::string>())) continue;
    problems.push_back(fmt::format("$.quant.{}: {} does not fit the precision {}", key,
                                   TextOf(quant[key]), precision->name));
  }
  if (quant["mode"] == "static") CheckCalibration(quant, problems);
  if (const uint64_t block = quant.value("block_size", uint64_t{16});
      block < 16 || block > 256 || !std::has_single_bit(block)) {
    problems.emplace_back("$.quant.block_size: expected 16, 32, 64, 128 or 256");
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

Json ReadConfig(const fs::path& file) {
  try {
    Json config = ReadJson(file);
    RequireKnownFormat(config, file);
    return config;
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
}

}  // namespace

std::optional<DropLimit> DropLimit::Parse(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  DropLimit limit{0, text.ends_with('%')};
  const bool is_number =
      absl::SimpleAtod(text.substr(0, text.size() - limit.is_relative), &limit.amount);
  if (!is_number || !std::isfinite(limit.amount) || limit.amount < 0) return std::nullopt;
  if (limit.is_relative) limit.amount /= 100;
  return limit;
}

void RequireKnownFormat(const Json& stored, const fs::path& file) {
  if (const auto version = Find<int>(stored, "format_version"); version > kFormatVersion) {
    throw DataError("{} has format version {}, from a later ingot; this one reads up to {}",
                    file.string(), *version, kFormatVersion);
  }
}

Json ResolveConfig(const fs::path& file, const Json& flags) {
  Problems problems;
  Json config = {{"compile", nullptr}};
  if (!file.empty()) Overlay(ReadConfig(file), "", file.parent_path(), config, problems);
  const auto drop = [&](const char* key) {
    if (config.contains("quant") && config["quant"].is_object()) config["quant"].erase(key);
  };
  // A typed flag also wins over what the file derives from the setting that it replaces.
  if (flags.contains("precision") && flags["precision"] != config.value("precision", Json())) {
    for (const char* key : {"mode", "weight_type", "activation_type"}) drop(key);
    if (flags["precision"] == "fp32" || config.value("quant", Json()).is_null())
      config.erase("quant");
  }
  if (flags.contains(Pointer("/quant/calibration_data"))) drop("calibration_load_path");
  if (flags.contains(Pointer("/quant/calibration_load_path"))) drop("calibration_data");
  if (flags.contains(Pointer("/eval/dataset/path")) &&
      !config.contains(Pointer("/eval/dataset/path"))) {
    Overlay({{"samples", 0}}, "/eval/dataset", {}, config, problems);
  }
  if (flags.contains("quant") && flags["quant"].is_object() &&
      config.value("quant", Json()).is_null()) {
    config.erase("quant");
  }
  Overlay(flags, "", {}, config, problems);
  if (config.value("auto", false)) problems.emplace_back("$.auto: only false is supported");
  if (config.value("loader", Json()).is_null()) config.erase("loader");
  if (!config.contains(Pointer("/eval/dataset/path"))) {
    if (!config.value("eval", Json()).empty())
      problems.emplace_back("$.eval.dataset.path: it is missing");
    config["eval"] = nullptr;
  }
  if (problems.empty()) ResolveQuantisation(config, problems);
  if (problems.empty()) config = WithDefaults(config, problems);
  if (problems.empty()) return config;
  throw UsageError("{}", fmt::join(problems, "\n"));
}

}  // namespace ingot::toolchain
