#include "hub/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <fstream>

#include "base/environment.h"
#include "base/error.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

bool IsOn(const char* name) {
  const std::string value = absl::AsciiStrToUpper(Variable(name).value_or(""));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

fs::path PathIn(const char* name, const fs::path& fallback) {
  const auto value = Variable(name);
  const auto home = Variable("HOME");
  if (value && home && value->starts_with("~/")) return *home + value->substr(1);
  if (!value) return fallback;
  std::error_code error;
  fs::path path = fs::absolute(*value, error);
  if (error) throw Located(name, ReadError(*value, error.value()));
  return path;
}

std::string Token(const fs::path& home) {
  if (IsOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token =
      Variable("HF_TOKEN").value_or(Variable("HUGGING_FACE_HUB_TOKEN").value_or(""));
  if (token.empty()) std::ifstream(PathIn("HF_TOKEN_PATH", home / "token")) >> token;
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
