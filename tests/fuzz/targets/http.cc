// A request to a server of every model in the folder that FUZZ_MODELS names. An input is a head as
// LocalServer takes it, a zero, a body, and perhaps another zero and bytes to follow the body.

#include <absl/strings/str_split.h>

#include "base/environment.h"
#include "json_mutator.h"
#include "local_server.h"

namespace ingot::fuzz {
namespace {

std::array<std::string, 3> PartsOf(std::string_view input) {
  const std::vector<std::string> found = absl::StrSplit(input, absl::MaxSplits('\0', 2));
  std::array<std::string, 3> parts;
  std::ranges::copy(found, parts.begin());
  return parts;
}

const LocalServer& Server() {
  static const LocalServer* const kServer = [] {
    ServerOptions options{.accepts_token_ids = true};
    for (const auto& model : std::filesystem::directory_iterator(Variable("FUZZ_MODELS").value()))
      options.models.push_back(model.path());
    std::ranges::sort(options.models);
    return new LocalServer(options, {.compute = Compute::kFp32, .threads = 1});
  }();
  return *kServer;
}

}  // namespace

void Take(std::string_view input) {
  auto [head, body, rest] = PartsOf(input);
  if (head.find("\r\n\r\n") != std::string::npos || head.ends_with("\r\n")) return;
  if (!body.empty() && !rest.empty())
    head += fmt::format("\r\ninference-header-content-length: {}", body.size());
  const auto [status, reply] = Server().Ask(head, body + rest);
  if (status >= 500 ||
      (reply.starts_with('{') && head.find("infer") == std::string::npos && !Json::accept(reply))) {
    throw std::logic_error(fmt::format("the server answers {} {}", status, reply));
  }
}

std::string Mutated(std::string_view input, Chance& chance) {
  auto [head, body, rest] = PartsOf(input);
  if (chance.OneIn(12)) {
    head = MutatedBytes(head);
  } else if (!rest.empty() && chance.OneIn(3)) {
    rest = MutatedBytes(rest);
  } else {
    body = MutatedJson(body, chance);
  }
  return head + '\0' + body + '\0' + rest;
}

}  // namespace ingot::fuzz
