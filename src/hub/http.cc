#include "hub/http.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include <array>
#include <cmath>
#include <exception>

#include "base/environment.h"
#include "base/error.h"
#include "ingot/interruption.h"

namespace ingot {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string OriginOf(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) {
      throw DataError("{:?} is not a valid address", url);
    }
    origin += absl::AsciiStrToLower(CurlText(text, curl_free).get()) + ' ';
  }
  return origin;
}

// libcurl's built-in path leads into the environment that it was built in.
std::string CertificateFile() {
  for (const char* name : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (const auto path = Variable(name)) return *path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::filesystem::exists(path)) return path;
  }
  return "";
}

struct Transfer {
  CURL* handle;
  const HttpClient::Sink& sink;
  HttpResponse response;
  std::exception_ptr error;  // An exception cannot cross libcurl.
};

size_t Receive(char* data, size_t, size_t size, void* context) {
  constexpr size_t kLargestKeptBody = size_t{64} << 20;
  Transfer& transfer = *static_cast<Transfer*>(context);
  long status = 0;
  curl_easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &status);
  try {
    Interruption::Point();
    if (transfer.sink && status / 100 == 2) {
      transfer.sink(status, {data, size});
    } else if (transfer.response.body.append(data, size).size() > kLargestKeptBody) {
      throw DataError("the hub's answer is larger than {} bytes", kLargestKeptBody);
    }
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

}  // namespace

std::string HttpResponse::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(HubSettings settings)
    : settings_(std::move(settings)), handle_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = handle_.get();
  if (curl == nullptr) throw RunError("libcurl did not start");
  const auto seconds = static_cast<long>(std::ceil(settings_.timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "ingot/" INGOT_VERSION);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receive);
  if (const std::string file = CertificateFile(); !file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
}

HttpResponse HttpClient::GetOnce(const std::string& url, uint64_t from_byte, const Sink& sink) {
  CURL* curl = handle_.get();
  const bool sends_token =
      !settings_.token.empty() && OriginOf(url) == OriginOf(settings_.endpoint);
  const std::string range = fmt::format("{}-", from_byte);
  Transfer transfer{curl, sink};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, sends_token ? settings_.token.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_RANGE, from_byte > 0 ? range.c_str() : nullptr);
  // A range counts the bytes as they are stored, so it must not come back compressed.
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, from_byte > 0 ? "identity" : "gzip");
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = curl_easy_perform(curl);
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) return {.failure = curl_easy_strerror(code)};

  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    transfer.response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
  return transfer.response;
}

HttpResponse HttpClient::Get(std::string url, uint64_t from_byte, const Sink& sink) {
  constexpr int kMostRedirects = 10;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    HttpResponse response = GetOnce(url, from_byte, sink);
    const char* next = nullptr;
    curl_easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &next);
    if (response.status / 100 != 3 || next == nullptr) return response;
    url = next;
  }
  throw DataError("the hub redirected more than {} times", kMostRedirects);
}

std::string HttpClient::Escape(std::string_view text) {
  if (text.empty()) return "";
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free)
      .get();
}

}  // namespace ingot
