#pragma once

#include <array>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "serve/job.h"
#include "serve/metrics.h"

namespace ingot::serve {

// Runs jobs in batches. Nothing waits for company: a batch is what arrived while the workers were
// busy. Jobs take turns, a batch at a time.
//
// A job that is alone gets all threads for each step. Otherwise each worker takes a batch of its
// own through the model, which needs no barriers. Items that are too large for a batch run on
// further threads, one for each order of size, so that they hold up only their like.
class Scheduler {
 public:
  Scheduler(size_t threads, size_t most_jobs, Metrics& metrics);
  // Finishes all jobs first.
  ~Scheduler();

  // Throws a Refusal if the queue is full.
  void Submit(Job job);
  // Accepted and not finished.
  size_t jobs() const;

 private:
  struct Entry;
  struct Share;
  struct Batch;
  using Queue = std::list<std::shared_ptr<Entry>>;

  void WorkOnBatches();
  void WorkOnLargeItems(Queue& queue);
  Batch Take(Queue& queue, size_t rows);
  void RunAndSettle(Batch& batch, std::unique_lock<std::mutex>& lock);
  void Run(std::span<Share> shares);

  size_t threads_;
  size_t most_jobs_;
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable has_batches_;
  std::condition_variable has_large_items_;
  Queue queue_;
  std::array<Queue, 4> large_queues_;
  size_t jobs_ = 0;
  size_t items_ = 0;
  size_t queued_rows_ = 0;
  size_t busy_workers_ = 0;
  size_t running_large_items_ = 0;
  bool has_all_threads_ = false;  // Whether a running batch does.
  bool is_stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace ingot::serve
