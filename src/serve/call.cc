#include "serve/call.h"

#include <absl/strings/escaping.h>
#include <unistd.h>

#include "base/json_text.h"
#include "serve/metrics.h"

namespace ingot::serve {
namespace {

const char* TeiType(int status) {
  return status == 429 ? "Overloaded" : status == 424 || status >= 500 ? "Backend" : "Validation";
}

const char* OpenAiType(int status) {
  return status == 429   ? "rate_limit_error"
         : status >= 500 ? "server_error"
                         : "invalid_request_error";
}

Json BodyOf(const Call& call, int status, const std::string& message) {
  switch (call.dialect) {
    case Dialect::kOpenAi:
      return {{"error",
               {{"message", message},
                {"type", OpenAiType(status)},
                {"param", nullptr},
                {"code", status == 404   ? Json("model_not_found")
                         : status == 401 ? Json("invalid_api_key")
                                         : Json()}}}};
    case Dialect::kCohere:
      return {{"id", call.id()}, {"message", message}};
    case Dialect::kKserve:
      return {{"error", message}};
    case Dialect::kEdge:
      return {{"status", "error"}, {"error", message}, {"request_id", call.id()}};
    default:
      const bool is_empty = status == 400 && message.ends_with("is empty");
      return {{"error", message}, {"error_type", is_empty ? "Empty" : TeiType(status)}};
  }
}

}  // namespace

const Served& Call::Choose(unsigned abilities) const {
  if (model_in_path) return server.catalog.Choose(*model_in_path, abilities);
  // Clients must send some name, so a server with no choice to make takes any.
  const bool takes_any = server.catalog.all().size() == 1 && server.options.api_key.empty();
  const std::optional<std::string_view> name = body.Text("model");
  return server.catalog.Choose(takes_any || name == "" ? std::nullopt : name, abilities);
}

const std::string& Call::id() const {
  if (made_id.empty()) {
    std::array<char, 16> random;
    if (getentropy(random.data(), random.size()) != 0) throw std::runtime_error("no randomness");
    made_id = absl::BytesToHexString({random.data(), random.size()});
  }
  return made_id;
}

Reply ErrorReply(const Call& call, int status, const std::string& message) {
  call.server.metrics.CountFailure(status);
  // Only Text Embeddings Inference's clients know these.
  if (call.dialect != Dialect::kTei && (status == 422 || status == 424)) status = 400;
  Reply reply{status, Dump(BodyOf(call, status, message))};
  if (status == 429) reply.headers.emplace_back("retry-after", "1");
  if (status == 401) reply.headers.emplace_back("www-authenticate", "Bearer");
  return reply;
}

Reply ErrorReply(const Call& call, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    return ErrorReply(call, refusal.status(), refusal.what());
  } catch (const Error& fault) {
    // A run fails because of its input, and clients would send that again after a 5xx.
    return ErrorReply(call, fault.kind() == ErrorKind::kRun ? 424 : 422, fault.what());
  } catch (const Abandoned&) {
    return ErrorReply(call, 499, "the client closed the connection");
  } catch (const std::bad_alloc&) {
    return ErrorReply(call, 413, "there is not enough memory for this request");
  } catch (const std::exception& fault) {
    return ErrorReply(call, 500, fault.what());
  }
}

}  // namespace ingot::serve
