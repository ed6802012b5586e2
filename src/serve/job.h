#pragma once

// The one path of all requests: a route turns a request into a Job, the scheduler runs its inputs
// among those of others, and the route's `finish` writes the reply.

#include <chrono>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ingot/plain.h"
#include "ingot/tasks.h"
#include "ingot/tensor.h"
#include "serve/http.h"

namespace ingot::serve {

using Clock = std::chrono::steady_clock;

// One input, which views its request, and then what the operation made of it.
struct Item {
  std::string_view text;    // Or an image's bytes.
  std::string_view second;  // Of a pair; or a question's context.
  bool is_pair = false;
  std::vector<int64_t> ids;

  std::vector<float> values;
  std::vector<ScoredLabel> labels;
  std::vector<Entity> entities;
  std::vector<AnswerSpan> answers;
  FilledMasks masks;
  Plain result;
  std::string json;
  size_t tokens = 0;
  bool truncated = false;
};

using Items = std::span<Item* const>;

struct Operation {
  // The model and all the options. Jobs with equal keys share batches; an empty key shares none.
  std::string key;
  // Throws an InputError if one item is at fault.
  std::function<void(Items)> run;
  // An item costs a row for each token, up to `most_rows`, and that `repeats` times.
  size_t most_rows = SIZE_MAX;
  size_t repeats = 1;
  // For work that has no tokens to count.
  size_t least_rows = 1;
  // Whether batches must be large to pay for reading the weights.
  bool wants_many_rows = false;
  bool embeds = false;
};

// In seconds. The stages are those of the whole batches that the job had a part in.
struct Timings {
  double queued = 0;
  double gathering = 0;
  double tokenizing = 0;
  double running = 0;
  double computing = 0;  // With the three above.
  double total = 0;
  size_t batch_size = 0;
  size_t active_jobs = 0;
};

// Ends a job whose client has gone. It is no Error, which the engine would blame on an input.
struct Abandoned : std::exception {};

struct Job {
  size_t Tokens() const {
    size_t tokens = 0;
    for (const Item& item : items) tokens += item.tokens;
    return tokens;
  }

  Operation operation;
  std::vector<Item> items;
  // Runs on a worker, after all the items. What it throws becomes an error reply.
  std::function<Reply(const Job&)> finish;
  bool may_truncate = true;

  std::function<bool()> is_abandoned;
  // Called once, on a worker.
  std::function<void(const Job&)> done;
  std::exception_ptr error;
  Timings timings;
};

}  // namespace ingot::serve
