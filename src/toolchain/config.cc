#include "toolchain/config.h"

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include "toolchain/report.h"
#include "toolchain/settings.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

using Pointer = Json::json_pointer;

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
