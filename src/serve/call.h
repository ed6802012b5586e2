#pragma once

#include <list>
#include <variant>

#include "serve/catalog.h"
#include "serve/fields.h"
#include "serve/job.h"

namespace ingot::serve {

class Metrics;
class Results;
class Scheduler;

// Whose conventions a request's errors follow.
enum class Dialect { kTei, kOpenAi, kCohere, kKserve, kEdge };

// What all requests share.
struct Server {
  const ServerOptions& options;
  const Catalog& catalog;
  Scheduler& scheduler;
  Metrics& metrics;
  Results& results;
  std::chrono::system_clock::time_point start = std::chrono::system_clock::now();
};

// One request. It outlives its job, whose items and callbacks may refer to it.
struct Call {
  // The model that the path or the body names, or else the only one that fits.
  const Served& Choose(unsigned abilities) const;
  // Nobody can guess it.
  const std::string& id() const;

  Server& server;
  Request request;
  Dialect dialect = Dialect::kTei;
  std::optional<std::string> model_in_path;
  simdjson::dom::parser parser{};  // Its constructor is explicit.
  Fields body;
  // What follows the JSON, or stands in its place: tensors, or an image.
  std::string_view bytes;
  // Inputs that are not in the request as they stand.
  mutable std::list<std::string> decoded;
  mutable std::string made_id;
};

using Outcome = std::variant<Reply, Job>;

// Takes any exception.
Reply ErrorReply(const Call& call, const std::exception_ptr& error);
Reply ErrorReply(const Call& call, int status, const std::string& message);

}  // namespace ingot::serve
