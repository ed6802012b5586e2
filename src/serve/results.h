#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "serve/job.h"

namespace ingot::serve {

// The results of /predict_async: in memory only, and bounded in bytes and in age. The oldest go
// first. Any thread may call it.
class Results {
 public:
  explicit Results(size_t most_bytes = size_t{64} << 20,
                   Clock::duration lifetime = std::chrono::minutes(10));

  // Gives the JSON that stands for the result until it ends. Throws a Refusal if there is no room
  // for the request's bytes.
  std::string Begin(const std::string& id, size_t request_bytes);
  void End(const std::string& id, Reply reply);
  void Forget(const std::string& id);

  std::optional<std::string> Find(const std::string& id) const;
  // JSON with no text and no id.
  std::string Listing() const;

 private:
  struct Result {
    std::string id;
    std::string_view status;
    std::string json;
    size_t bytes;
    Clock::time_point since = Clock::now();
  };
  using List = std::list<Result>;

  void Add(List& list, Result result);
  void Erase(List::iterator result);
  bool MakeRoom(size_t bytes);
  void Expire(const std::stop_token& stop);

  size_t most_bytes_;
  Clock::duration lifetime_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_ended_;
  List pending_;
  List ended_;  // Oldest first.
  std::unordered_map<std::string, List::iterator> by_id_;
  size_t bytes_ = 0;
  std::jthread expirer_;
};

}  // namespace ingot::serve
