#pragma once

#include <memory>
#include <string>

#include "serve/job.h"

namespace ingot::serve {

// Prometheus metrics, under the names that Text Embeddings Inference's dashboards read. Any thread
// may count.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountAccepted(const Job& job);
  void CountSuccess(const Job& job);
  void CountFailure(int status);
  void CountBatch(Items items);
  std::string Text(size_t queue_size);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::serve
