#include "serve/scheduler.h"

#include <algorithm>

#include "base/alone.h"
#include "ingot/interruption.h"
#include "serve/fields.h"
#include "tasks/stage_times.h"

namespace ingot::serve {
namespace {

// About what the executor puts in one batch, whose activations stay in cache.
constexpr size_t kBatchRows = 224;
constexpr size_t kManyRows = 2048;
constexpr size_t kLargeItemRows = 2048;
constexpr size_t kOrderOfSize = 8;
// Each item holds its result until the last of its job is done.
constexpr size_t kMostItems = 32768;

// A guess, made before anything is tokenised.
size_t RowsOf(const Operation& operation, const Item& item) {
  const size_t tokens = (item.text.size() + item.second.size()) / 4 + item.ids.size() + 2;
  // Even text that is cut may have to be read to its end.
  constexpr size_t kReadPerRun = 256;
  const size_t rows = std::max(std::min(tokens, operation.most_rows), tokens / kReadPerRun);
  return std::max(rows * operation.repeats, operation.least_rows);
}

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

struct Scheduler::Entry {
  Job job;
  size_t rows_left = 0;
  size_t next = 0;
  size_t running = 0;  // Shares.
  Clock::time_point arrival = Clock::now();
};

// Some of a job's items.
struct Scheduler::Share {
  std::shared_ptr<Entry> entry;
  size_t first;
  size_t end;
  std::exception_ptr error;
};

struct Scheduler::Batch {
  std::vector<Share> shares;
  size_t items = 0;
};

Scheduler::Scheduler(size_t threads, size_t most_jobs, Metrics& metrics)
    : threads_(threads), most_jobs_(most_jobs), metrics_(metrics) {
  for (size_t i = 0; i < threads; ++i) workers_.emplace_back([this] { WorkOnBatches(); });
  for (Queue& queue : large_queues_)
    workers_.emplace_back([this, &queue] { WorkOnLargeItems(queue); });
}

Scheduler::~Scheduler() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_batches_.notify_all();
  has_large_items_.notify_all();
}

size_t Scheduler::jobs() const {
  const std::scoped_lock lock(mutex_);
  return jobs_;
}

void Scheduler::Submit(Job job) {
  auto entry = std::make_shared<Entry>(std::move(job));
  const size_t items = entry->job.items.size();
  size_t largest = 0;
  for (const Item& item : entry->job.items) {
    const size_t rows = RowsOf(entry->job.operation, item);
    entry->rows_left += rows;
    largest = std::max(largest, rows);
  }
  Queue* queue = &queue_;
  for (size_t least = kLargeItemRows; Queue& large : large_queues_) {
    if (largest > least) queue = &large;
    least *= kOrderOfSize;
  }
  const bool is_large = queue != &queue_;

  std::unique_lock lock(mutex_);
  // Large items leave half of the places to the others.
  if (jobs_ >= (is_large ? (most_jobs_ + 1) / 2 : most_jobs_) ||
      (items > 1 && items_ >= kMostItems)) {
    throw Refusal(429, "the queue is full; try again shortly");
  }
  metrics_.CountAccepted(entry->job);
  entry->job.timings.active_jobs = ++jobs_;
  items_ += items;
  if (!is_large) queued_rows_ += entry->rows_left;
  queue->push_back(std::move(entry));
  const bool may_start_batch = !is_large && !has_all_threads_;
  lock.unlock();
  if (may_start_batch) has_batches_.notify_one();
  if (is_large) has_large_items_.notify_all();
}

void Scheduler::WorkOnBatches() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_batches_.wait(lock, [&] { return queue_.empty() ? is_stopping_ : !has_all_threads_; });
    if (queue_.empty()) break;
    const bool wants_many_rows = queue_.front()->job.operation.wants_many_rows;
    const bool is_only_job = queue_.size() == 1 && queued_rows_ <= kBatchRows * threads_;
    const bool is_only_item = queue_.size() == 1 && queue_.front()->job.items.size() == 1;
    has_all_threads_ =
        busy_workers_ == 0 &&
        (wants_many_rows || ((is_only_job || is_only_item) && running_large_items_ == 0));
    const size_t rows = wants_many_rows ? kManyRows
                        : has_all_threads_
                            ? queued_rows_
                            : std::min(kBatchRows, queued_rows_ / (threads_ - busy_workers_));
    Batch batch = Take(queue_, rows);
    std::optional<Alone> alone;
    if (!has_all_threads_) {
      alone.emplace();
      if (!queue_.empty()) has_batches_.notify_one();
    }
    ++busy_workers_;
    RunAndSettle(batch, lock);
    --busy_workers_;
    if (!alone) has_all_threads_ = false;
  }
  has_batches_.notify_all();
}

void Scheduler::WorkOnLargeItems(Queue& queue) {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_large_items_.wait(lock, [&] { return !queue.empty() || is_stopping_; });
    if (queue.empty()) break;
    Batch batch = Take(queue, 0);
    const Interruption interruption([&] {
      if (batch.shares[0].entry->job.is_abandoned()) throw Abandoned();
    });
    ++running_large_items_;
    RunAndSettle(batch, lock);
    --running_large_items_;
  }
}

// At least one item, from the first job and then from those like it. A job with more goes last.
Scheduler::Batch Scheduler::Take(Queue& queue, size_t rows) {
  Batch batch;
  Queue unfinished;
  const std::string& key = queue.front()->job.operation.key;
  size_t taken = 0;
  const auto has_room = [&] { return batch.shares.empty() || (taken < rows && !key.empty()); };
  for (auto at = queue.begin(); at != queue.end() && has_room();) {
    const auto place = at++;
    Entry& entry = **place;
    Job& job = entry.job;
    if (job.operation.key != key) continue;
    if (entry.next == 0) job.timings.queued = SecondsSince(entry.arrival);
    if (!job.error && job.is_abandoned()) job.error = std::make_exception_ptr(Abandoned());
    const size_t first = entry.next;
    const size_t rows_before = entry.rows_left;
    while (entry.next < job.items.size() && !job.error && (taken < rows || entry.next == first)) {
      const size_t item_rows = RowsOf(job.operation, job.items[entry.next++]);
      taken += item_rows;
      entry.rows_left -= item_rows;
    }
    batch.shares.push_back({*place, first, entry.next});
    batch.items += entry.next - first;
    ++entry.running;
    if (job.error) entry.rows_left = 0;
    if (&queue == &queue_) queued_rows_ -= rows_before - entry.rows_left;
    if (entry.rows_left > 0) unfinished.push_back(*place);
    queue.erase(place);
  }
  queue.splice(queue.end(), unfinished);
  return batch;
}

void Scheduler::RunAndSettle(Batch& batch, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  StageTimes& stages = StageTimes::OfThisThread() = {};
  const auto start = Clock::now();
  Run(batch.shares);
  const double seconds = SecondsSince(start);

  std::vector<std::shared_ptr<Entry>> finished;
  lock.lock();
  for (Share& share : batch.shares) {
    Job& job = share.entry->job;
    if (!job.error) job.error = share.error;
    job.timings.gathering += stages.gathering;
    job.timings.tokenizing += stages.tokenizing;
    job.timings.running += stages.running;
    job.timings.computing += seconds;
    job.timings.batch_size = std::max(job.timings.batch_size, batch.items);
    if (--share.entry->running > 0 || share.entry->rows_left > 0) continue;
    --jobs_;
    items_ -= job.items.size();
    finished.push_back(std::move(share.entry));
  }
  lock.unlock();
  for (const std::shared_ptr<Entry>& entry : finished) {
    entry->job.timings.total = SecondsSince(entry->arrival);
    entry->job.done(entry->job);
  }
  finished.clear();
  batch.shares.clear();
  lock.lock();
}

// If a batch fails, each job's share runs alone, so that only those at fault fail.
void Scheduler::Run(std::span<Share> shares) {
  try {
    std::vector<Item*> items;
    {
      const StageTimer timer(&StageTimes::gathering);
      for (const Share& share : shares) {
        for (size_t i = share.first; i < share.end; ++i)
          items.push_back(&share.entry->job.items[i]);
      }
    }
    if (items.empty()) return;
    shares[0].entry->job.operation.run(items);
    metrics_.CountBatch(items);
    return;
  } catch (const InputError& error) {
    shares[0].error = std::make_exception_ptr(
        InputError(error.kind(), shares[0].first + error.index(), error.reason()));
  } catch (...) {
    shares[0].error = std::current_exception();
  }
  if (shares.size() == 1) return;
  shares[0].error = nullptr;
  for (Share& share : shares) Run({&share, 1});
}

}  // namespace ingot::serve
