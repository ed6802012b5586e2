#include "tasks/sequence_runner.h"

#include <algorithm>
#include <numeric>

#include "tasks/text_graph.h"

namespace ingot {
namespace {

// Enough rows to pay for reading the weights, and few enough that activations stay in cache.
constexpr size_t kRowsPerBatch = 240;
// For a plan whose weights are too many for that: all threads share each step of this many rows.
constexpr size_t kManyRows = 8192;
// With less work than this for each thread, they do better to share every step.
constexpr size_t kLeastBatchesPerThread = 2;

// The longest sequences come first, so that the threads finish together on short ones.
std::vector<std::span<const size_t>> Batches(std::span<const Encoding> sequences,
                                             std::vector<size_t>& order, size_t most_rows) {
  const auto length = [&](size_t index) { return sequences[index].ids.size(); };
  std::ranges::stable_sort(order, std::greater(), length);
  std::vector<std::span<const size_t>> batches;
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    size_t rows = length(order[end++]);
    while (end < order.size() && rows + length(order[end]) / 2 <= most_rows)
      rows += length(order[end++]);
    batches.push_back(std::span(order).subspan(first, end - first));
  }
  return batches;
}

}  // namespace

void RunSequences(const Plan& plan, Threads& threads, std::span<const Encoding> sequences,
                  SequenceResult collect, Profile* profile) {
  const auto run = [&](Threads& inner, std::span<const size_t> batch) {
    plan.Run(inner, {batch.size(),
                     [&](size_t i, size_t input) {
                       return TokenOperand(plan.graph().inputs[input], sequences[batch[i]]);
                     },
                     [&](size_t i, size_t output, const Operand& result) {
                       collect(batch[i], output, result);
                     },
                     profile != nullptr ? profile->Observer(plan) : nullptr});
  };
  std::vector<size_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  if (plan.wants_many_rows()) {
    for (const auto batch : Batches(sequences, order, kManyRows)) run(threads, batch);
    return;
  }
  const auto batches = Batches(sequences, order, kRowsPerBatch);
  if (batches.size() >= kLeastBatchesPerThread * threads.count()) {
    return threads.ParallelFor(batches.size(), [&](size_t i) { run(CallingThread(), batches[i]); });
  }
  for (const auto batch : Batches(sequences, order, kRowsPerBatch * threads.count()))
    run(threads, batch);
}

}  // namespace ingot
