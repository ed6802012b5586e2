#include "kernels/experts.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/buffer.h"
#include "base/sizes.h"

namespace ingot::kernels {
namespace {

// Rows are mixed this many at a time, which bounds the memory for the experts' results.
constexpr size_t kMostRows = 8192;
// A popular expert is cut into tasks of at most this many rows.
constexpr size_t kMostRowsPerTask = 384;
constexpr size_t kRowsPerThread = 32;

// Pick p is the choice number p % chosen of row p / chosen.
struct Pick {
  uint32_t expert;
  float weight;
  uint32_t place;  // Among the picks, once they are sorted by expert.
};

// Of equal logits, the lower expert wins.
void Route(const Mixture& mixture, std::span<const float> logits, Pick* picks) {
  const size_t chosen = mixture.chosen;
  for (uint32_t expert = 0; expert < logits.size(); ++expert) {
    const float logit = logits[expert];
    if (expert >= chosen && !(logit > picks[chosen - 1].weight)) continue;
    size_t at = std::min<size_t>(expert, chosen - 1);
    for (; at > 0 && logit > picks[at - 1].weight; --at) picks[at] = picks[at - 1];
    picks[at] = {expert, logit};
  }
  const float largest = picks[0].weight;
  float sum = 0;
  for (size_t i = 0; i < chosen; ++i) sum += picks[i].weight = std::exp(picks[i].weight - largest);
  if (!mixture.renormalise) {
    sum = 0;
    for (const float logit : logits) sum += std::exp(logit - largest);
  }
  for (size_t i = 0; i < chosen; ++i) picks[i].weight /= sum;
}

struct Task {
  size_t expert;
  size_t first;  // A place.
  size_t rows;
};

struct Schedule {
  std::vector<Pick> picks;
  std::vector<uint32_t> row_at;  // For each place.
  std::vector<uint32_t> ends;    // For each expert, a place.
  std::vector<Task> tasks;       // The largest first.

  void SortByExpert(const Mixture& mixture) {
    ends.assign(mixture.experts, 0);
    for (const Pick& pick : picks) ++ends[pick.expert];
    tasks.clear();
    for (size_t expert = 0, first = 0; expert < ends.size(); ++expert) {
      const size_t rows = std::exchange(ends[expert], first);
      for (size_t part = 0, parts = DivideUp(rows, kMostRowsPerTask); part < parts; ++part) {
        tasks.push_back({expert, first, rows * (part + 1) / parts - rows * part / parts});
        first += tasks.back().rows;
      }
    }
    std::ranges::sort(tasks, std::greater(), &Task::rows);
    row_at.resize(picks.size());
    for (size_t p = 0; p < picks.size(); ++p) {
      picks[p].place = ends[picks[p].expert]++;
      row_at[picks[p].place] = p / mixture.chosen;
    }
  }
};

void RunExpert(const Mixture& mixture, const Task& task, const float* in, const uint32_t* row_at,
               float* results) {
  const WeightLayout& up = mixture.up;
  const WeightLayout& down = mixture.down;
  const std::byte* down_weights = mixture.down_weights + task.expert * down.bytes;
  thread_local Buffer wide_buffer;
  float* wide = wide_buffer.Reserve<float>(task.rows * up.columns);
  Multiply(CallingThread(), up,
           {.in = in,
            .rows = task.rows,
            .weights = mixture.up_weights + task.expert * up.bytes,
            .out = wide,
            .row_numbers = row_at + task.first,
            .next_weights = down_weights});
  thread_local Buffer gated_buffer;
  float* gated = gated_buffer.Reserve<float>(task.rows * down.channels);
  for (size_t r = 0; r < task.rows; ++r) {
    ApplyGate(mixture.gate, wide + r * up.columns, down.channels, gated + r * down.channels);
  }
  Multiply(CallingThread(), down,
           {.in = gated,
            .rows = task.rows,
            .weights = down_weights,
            .out = results + task.first * down.columns});
}

void MixSome(Threads& threads, const Mixture& mixture, const float* in, const float* logits,
             size_t rows, float* out) {
  thread_local Schedule kept_schedule;
  thread_local Buffer results_buffer;
  Schedule& schedule = kept_schedule;  // Named in a task, it would be that thread's own.
  const size_t width = mixture.down.columns;
  float* results = results_buffer.Reserve<float>(rows * mixture.chosen * width);

  schedule.picks.resize(rows * mixture.chosen);
  threads.ParallelRanges(rows, kRowsPerThread, [&](size_t first, size_t end) {
    for (size_t r = first; r < end; ++r) {
      Route(mixture, {logits + r * mixture.experts, mixture.experts},
            &schedule.picks[r * mixture.chosen]);
    }
  });
  schedule.SortByExpert(mixture);
  threads.ParallelFor(schedule.tasks.size(), [&](size_t task) {
    RunExpert(mixture, schedule.tasks[task], in, schedule.row_at.data(), results);
  });
  threads.ParallelRanges(rows, kRowsPerThread, [&](size_t first, size_t end) {
    for (size_t r = first; r < end; ++r) {
      float* sum = out + r * width;
      std::fill_n(sum, width, 0.0f);
      for (const Pick pick : std::span(&schedule.picks[r * mixture.chosen], mixture.chosen)) {
        const float* result = results + pick.place * width;
        for (size_t c = 0; c < width; ++c) sum[c] += pick.weight * result[c];
      }
    }
  });
}

}  // namespace

void Mix(Threads& threads, const Mixture& mixture, const float* in, const float* logits,
         size_t rows, float* out) {
  for (size_t part = 0, parts = DivideUp(rows, kMostRows); part < parts; ++part) {
    const size_t first = rows * part / parts;
    MixSome(threads, mixture, in + first * mixture.up.channels, logits + first * mixture.experts,
            rows * (part + 1) / parts - first, out + first * mixture.down.columns);
  }
}

}  // namespace ingot::kernels
