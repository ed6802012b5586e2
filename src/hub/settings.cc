#include "hub/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <boost/property_tree/ini_parser.hpp>
#include <fstream>
#include <regex>

#include "base/environment.h"
#include "base/error.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

bool IsOn(const char* name) {
  const std::string value = absl::AsciiStrToUpper(Variable(name).value_or(""));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

// As Python's expanduser and expandvars: a Dockerfile or a .env file leaves ~ and $NAME as typed.
std::string Expanded(std::string text) {
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, Variable("HOME").value_or("~"));
  if (text.find('$') == std::string::npos) return text;
  const std::regex variable(R"(\$(\w+)|\$\{(\w+)\})");
  std::string expanded;
  for (std::smatch found; std::regex_search(text, found, variable); text = found.suffix()) {
    expanded += found.prefix();
    expanded += Variable((found.str(1) + found.str(2)).c_str()).value_or(found.str());
  }
  return expanded + text;
}

fs::path PathIn(const char* name, const fs::path& fallback) {
  const auto value = Variable(name);
  if (!value) return fallback;
  std::error_code error;
  fs::path path = fs::absolute(Expanded(*value), error);
  if (error) throw Located(name, ReadError(*value, error.value()));
  return path;
}

// Empty if there is no such profile: another account's token must not stand in for it.
std::string TokenOfProfile(const std::string& profile, const fs::path& stored_tokens) {
  boost::property_tree::ptree sections;
  try {
    boost::property_tree::read_ini(stored_tokens.string(), sections);
  } catch (const boost::property_tree::ini_parser_error&) {
    return "";
  }
  const auto found = sections.find("oauth-" + profile);
  return found == sections.not_found() ? "" : found->second.get("hf_token", "");
}

std::string Token(const fs::path& home) {
  if (IsOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const fs::path file = PathIn("HF_TOKEN_PATH", home / "token");
  if (const auto profile = Variable("HF_PROFILE")) {
    return TokenOfProfile(*profile, file.parent_path() / "stored_tokens");
  }
  std::string token =
      Variable("HF_TOKEN").value_or(Variable("HUGGING_FACE_HUB_TOKEN").value_or(""));
  if (token.empty()) std::ifstream(file) >> token;
  // A line break would end the header that the token is sent in.
  std::erase_if(token, [](char c) { return absl::ascii_isspace(c); });
  return token;
}

double Seconds(const char* name) {
  constexpr double kLongest = 3600;
  double seconds = 0;
  if (!absl::SimpleAtod(Variable(name).value_or("10"), &seconds) || !(seconds > 0)) {
    throw UsageError("{} must be a positive number of seconds", name);
  }
  return std::min(seconds, kLongest);
}

}  // namespace

HubSettings HubSettings::FromEnvironment() {
  const fs::path home = PathIn("HF_HOME", UserCacheFolder() / "huggingface");
  std::string endpoint = Variable("HF_ENDPOINT").value_or("https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return {.endpoint = endpoint,
          .token = Token(home),
          .cache = PathIn("HF_HUB_CACHE", PathIn("HUGGINGFACE_HUB_CACHE", home / "hub")),
          .offline = IsOn("HF_HUB_OFFLINE") || IsOn("TRANSFORMERS_OFFLINE"),
          .use_links = !IsOn("HF_HUB_DISABLE_SYMLINKS"),
          .show_progress = !IsOn("HF_HUB_DISABLE_PROGRESS_BARS"),
          .timeout_seconds = Seconds("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace ingot
