#include "serve/results.h"

#include "serve/fields.h"

namespace ingot::serve {
namespace {

constexpr std::string_view kPending = "pending";
// For the id, the nodes and their allocations.
constexpr size_t kBytesPerResult = 512;
constexpr size_t kMostListed = 1000;

}  // namespace

Results::Results(size_t most_bytes, Clock::duration lifetime)
    : most_bytes_(most_bytes),
      lifetime_(lifetime),
      expirer_(std::bind_front(&Results::Expire, this)) {}

void Results::Add(List& list, Result result) {
  bytes_ += result.bytes;
  const auto added = list.insert(list.end(), std::move(result));
  by_id_[added->id] = added;
}

void Results::Erase(List::iterator result) {
  bytes_ -= result->bytes;
  by_id_.erase(result->id);
  (result->status == kPending ? pending_ : ended_).erase(result);
}

bool Results::MakeRoom(size_t bytes) {
  size_t pending = 0;
  for (const Result& result : pending_) pending += result.bytes;
  if (pending + bytes > most_bytes_) return false;
  while (bytes_ + bytes > most_bytes_) Erase(ended_.begin());
  return true;
}

std::string Results::Begin(const std::string& id, size_t request_bytes) {
  // A result holds the text as it was, redacted and censored.
  constexpr size_t kCopies = 3;
  const size_t bytes = kCopies * request_bytes + kBytesPerResult;
  if (bytes > most_bytes_)
    throw Refusal(413, "the result would be too large to keep; use /predict");
  const std::scoped_lock lock(mutex_);
  if (!MakeRoom(bytes)) throw Refusal(429, "too much text is waiting; try again shortly");
  Add(pending_,
      {id, kPending, fmt::format(R"({{"status":"pending","request_id":"{}"}})", id), bytes});
  return pending_.back().json;
}

void Results::End(const std::string& id, Reply reply) {
  const std::scoped_lock lock(mutex_);
  Erase(by_id_.at(id));
  if (!MakeRoom(reply.body.size() + kBytesPerResult)) {
    reply = {413, fmt::format(R"({{"status":"error","error":"{}","request_id":"{}"}})",
                              "the result was too large to keep; use /predict", id)};
  }
  reply.body.shrink_to_fit();
  const size_t bytes = reply.body.size() + kBytesPerResult;
  Add(ended_, {id, reply.status == 200 ? "completed" : "error", std::move(reply.body), bytes});
  if (ended_.size() == 1) has_ended_.notify_one();
}

void Results::Forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Erase(by_id_.at(id));
}

void Results::Expire(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && has_ended_.wait(lock, stop, [&] { return !ended_.empty(); })) {
    has_ended_.wait_until(lock, stop, ended_.front().since + lifetime_, [] { return false; });
    while (!ended_.empty() && ended_.front().since + lifetime_ <= Clock::now())
      Erase(ended_.begin());
  }
}

std::optional<std::string> Results::Find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return std::nullopt;
  return found->second->json;
}

std::string Results::Listing() const {
  const std::scoped_lock lock(mutex_);
  std::string rows;
  size_t listed = 0;
  for (const List* list : {&pending_, &ended_}) {
    for (auto at = list->rbegin(); at != list->rend() && listed < kMostListed; ++at) {
      rows +=
          fmt::format(R"({}{{"status":"{}","age_s":{:.3f}}})", listed++ > 0 ? "," : "", at->status,
                      std::chrono::duration<double>(Clock::now() - at->since).count());
    }
  }
  return fmt::format(R"({{"count":{},"pending":{},"results":[{}]}})", by_id_.size(),
                     pending_.size(), rows);
}

}  // namespace ingot::serve
