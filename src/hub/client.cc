#include "hub/client.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/json.h"

namespace ingot {
namespace {

bool MayPass(long status) {
  return status == 0 || status == 408 || status == 429 || status == 500 ||
         (status >= 502 && status <= 504);
}

// The part of `text` after `before`, up to any of the characters `until`.
std::string Between(const std::string& text, std::string_view before, std::string_view until) {
  const size_t found = text.find(before);
  if (found == std::string::npos) return "";
  const size_t first = found + before.size();
  return text.substr(first, text.find_first_of(until, first) - first);
}

std::chrono::seconds Pause(const HttpResponse& response, int failures) {
  constexpr uint32_t kLongest = 300;
  uint32_t asked = 0;
  if (response.status == 429 &&
      (absl::SimpleAtoi(Between(response.Header("ratelimit"), "t=", ";,"), &asked) ||
       absl::SimpleAtoi(response.Header("retry-after"), &asked))) {
    return std::chrono::seconds(std::min(asked, kLongest) + 1);
  }
  return std::chrono::seconds(1 << std::min(failures, 3));
}

std::string NextPage(const HttpResponse& response) {
  for (const auto link : absl::StrSplit(response.Header("link"), ',')) {
    if (link.find("rel=\"next\"") != link.npos) return Between(std::string(link), "<", ">");
  }
  return "";
}

HubFile FileOf(const Json& entry) {
  const Json large = Find<Json>(entry, "lfs").value_or(Json::object());
  return {Require<uint64_t>(entry, "size"), Require<std::string>(entry, "oid"),
          Find<std::string>(large, "oid").value_or("")};
}

std::string MessageOf(const HttpResponse& response) try {
  const std::string header = response.Header("x-error-message");
  return header.empty() ? Find<std::string>(ParseJson(response.body), "error").value_or("")
                        : header;
} catch (const Error&) {
  return "";
}

}  // namespace

HubClient::HubClient(const HubSettings& settings, std::string id)
    : settings_(settings), id_(std::move(id)), http_(settings) {}

Error HubClient::Refusal(const HttpResponse& response) const {
  const std::string code = response.Header("x-error-code");
  if (code == "RevisionNotFound") return DataError("the hub has no such revision of this model");
  if (code == "EntryNotFound" || (response.status == 404 && code.empty() && has_succeeded_))
    return DataError("the hub has no such file");
  if (code == "GatedRepo") {
    return DataError("the model is gated: accept its terms at {}/{}, and set HF_TOKEN",
                     settings_.endpoint, id_);
  }
  if (code == "RepoNotFound" || response.status == 404) {
    return DataError(
        "there is no such model on the hub, and no such file or folder. Check the "
        "name; a private model needs HF_TOKEN");
  }
  if (response.status == 401) {
    return DataError("the model is missing or private (HTTP 401). Check the name, and {}",
                     settings_.token.empty() ? "set HF_TOKEN" : "that your token may read it");
  }
  const std::string message = MessageOf(response);
  return DataError("the hub refused this model (HTTP {}{}). Check the name and your access",
                   response.status, message.empty() ? "" : fmt::format(": {:?}", message));
}

HttpResponse HubClient::Persist(const std::function<HttpResponse()>& attempt, bool retries,
                                const std::function<uint64_t()>& progress) {
  constexpr int kRetries = 5;
  if (settings_.offline) throw HubUnreachable("it is not in the cache, and HF_HUB_OFFLINE is set");
  uint64_t furthest = progress ? progress() : 0;
  for (int failures = 0;; ++failures) {
    HttpResponse response = attempt();
    has_answered_ = has_answered_ || response.status != 0;
    has_succeeded_ = has_succeeded_ || response.status / 100 == 2;
    if (response.status / 100 == 2) return response;
    if (!MayPass(response.status)) throw Refusal(response);
    if (progress && progress() > furthest) {
      furthest = progress();
      has_answered_ = true;
      failures = 0;
    }
    // Someone with no network should hear so at once, not after half a minute of retries.
    if (!retries || failures >= (has_answered_ ? kRetries : 1)) {
      throw HubUnreachable(fmt::format(
          "it is not in the cache, and {} cannot be reached: {}", settings_.endpoint,
          response.status == 0 ? response.failure : fmt::format("HTTP {}", response.status)));
    }
    std::this_thread::sleep_for(Pause(response, failures));
  }
}

std::string HubClient::ResolveCommit(const std::string& revision) {
  const std::string url = fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, id_,
                                      HttpClient::Escape(revision));
  const std::string body = Persist([&] { return http_.Get(url); }).body;
  auto commit =
      At("the hub's answer", [&] { return Require<std::string>(ParseJson(body), "sha"); });
  if (!IsCommit(commit)) throw DataError("the hub named the commit {:?}, which is not one", commit);
  return commit;
}

Listing HubClient::List(const std::string& commit, bool retries) {
  constexpr int kMostPages = 1000;
  Listing listing;
  std::string url =
      fmt::format("{}/api/models/{}/tree/{}?recursive=true", settings_.endpoint, id_, commit);
  for (int page = 0; !url.empty(); ++page) {
    if (page == kMostPages)
      throw DataError("the hub's list of files has over {} pages", kMostPages);
    const HttpResponse response = Persist([&] { return http_.Get(url); }, retries);
    At("the hub's list of files", [&] {
      for (const Json& entry : ParseJson(response.body)) {
        if (Require<std::string>(entry, "type") != "file") continue;
        listing[Confined(Require<std::string>(entry, "path"))] = FileOf(entry);
      }
    });
    url = NextPage(response);
  }
  return listing;
}

void HubClient::Download(const std::string& commit, const std::string& path, uint64_t size,
                         FileWriter& file, const std::function<void()>& progress) {
  const std::string escaped =
      absl::StrJoin(absl::StrSplit(path, '/'), "/",
                    [](std::string* out, auto part) { *out += HttpClient::Escape(part); });
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, id_, commit, escaped);
  const auto attempt = [&] {
    if (file.size() == size) return HttpResponse{.status = 200};
    bool is_first_piece = true;
    return http_.Get(url, file.size(), [&](long status, std::string_view piece) {
      // A server that ignores the range sends the whole file.
      if (std::exchange(is_first_piece, false) && status != 206) file.Truncate(0);
      if (piece.size() > size - file.size()) {
        file.Truncate(0);
        throw DataError("the hub sent more than the {} bytes that it listed", size);
      }
      file.Append(AsBytes(piece));
      progress();
    });
  };
  if (file.size() > size) file.Truncate(0);
  Persist(attempt, true, [&] { return file.size(); });
}

}  // namespace ingot
