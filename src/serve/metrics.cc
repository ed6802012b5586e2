#include "serve/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace ingot::serve {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Registry;

prometheus::Family<Counter>& Counters(Registry& registry, const std::string& name,
                                      const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

// With buckets that double.
Histogram& Spread(Registry& registry, const std::string& name, const char* help, double least) {
  constexpr size_t kBuckets = 20;
  Histogram::BucketBoundaries bounds{least};
  while (bounds.size() < kBuckets) bounds.push_back(2 * bounds.back());
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, bounds);
}

class Durations {
 public:
  Durations(Registry& registry, const std::string& prefix)
      : total_(Spread(registry, prefix + "_duration", "Seconds in all", kLeast)),
        tokenizing_(
            Spread(registry, prefix + "_tokenization_duration", "Seconds tokenising", kLeast)),
        queued_(Spread(registry, prefix + "_queue_duration", "Seconds waiting", kLeast)),
        running_(Spread(registry, prefix + "_inference_duration", "Seconds in the model", kLeast)) {
  }

  void Observe(const Timings& timings) {
    total_.Observe(timings.total);
    tokenizing_.Observe(timings.tokenizing);
    queued_.Observe(timings.queued);
    running_.Observe(timings.computing - timings.tokenizing);
  }

 private:
  static constexpr double kLeast = 1e-4;
  Histogram& total_;
  Histogram& tokenizing_;
  Histogram& queued_;
  Histogram& running_;
};

// A way to divide requests.
struct Tally {
  Tally(Registry& registry, const std::string& prefix, const prometheus::Labels& labels = {})
      : accepted(Counters(registry, prefix + "_count", "Requests accepted").Add(labels)),
        succeeded(Counters(registry, prefix + "_success", "Requests answered").Add(labels)) {}

  Counter& accepted;
  Counter& succeeded;
};

const char* CauseOf(int status) {
  switch (status) {
    case 401:
    case 403:
      return "unauthorized";
    case 404:
      return "not_found";
    case 424:
      return "model_type";
    case 429:
      return "overloaded";
    case 499:
      return "abandoned";
    default:
      return status >= 500 ? "internal" : "validation";
  }
}

}  // namespace

struct Metrics::State {
  Registry registry;
  Tally single{registry, "te_request", {{"method", "single"}}};
  Tally batch{registry, "te_request", {{"method", "batch"}}};
  Tally embed{registry, "te_embed"};
  Tally predict{registry, "te_predict"};
  prometheus::Family<Counter>& failures =
      Counters(registry, "te_request_failure", "Requests failed");
  prometheus::Gauge& queue_size = prometheus::BuildGauge()
                                      .Name("te_queue_size")
                                      .Help("Requests in hand")
                                      .Register(registry)
                                      .Add({});
  Histogram& input_length = Spread(registry, "te_request_input_length", "Tokens of an input", 1);
  Histogram& batch_size = Spread(registry, "te_batch_next_size", "Inputs in a batch", 1);
  Histogram& batch_tokens = Spread(registry, "te_batch_next_tokens", "Tokens in a batch", 1);
  Durations request_times{registry, "te_request"};
  Durations embed_times{registry, "te_embed"};
  Durations predict_times{registry, "te_predict"};
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

void Metrics::CountAccepted(const Job& job) {
  (job.items.size() == 1 ? state_->single : state_->batch).accepted.Increment();
  (job.operation.embeds ? state_->embed : state_->predict).accepted.Increment();
}

void Metrics::CountSuccess(const Job& job) {
  (job.items.size() == 1 ? state_->single : state_->batch).succeeded.Increment();
  (job.operation.embeds ? state_->embed : state_->predict).succeeded.Increment();
  state_->request_times.Observe(job.timings);
  (job.operation.embeds ? state_->embed_times : state_->predict_times).Observe(job.timings);
}

void Metrics::CountFailure(int status) {
  state_->failures.Add({{"err", CauseOf(status)}}).Increment();
}

void Metrics::CountBatch(Items items) {
  size_t tokens = 0;
  for (const Item* item : items) {
    if (item->tokens > 0) state_->input_length.Observe(static_cast<double>(item->tokens));
    tokens += item->tokens;
  }
  state_->batch_size.Observe(static_cast<double>(items.size()));
  if (tokens > 0) state_->batch_tokens.Observe(static_cast<double>(tokens));
}

std::string Metrics::Text(size_t queue_size) {
  state_->queue_size.Set(static_cast<double>(queue_size));
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace ingot::serve
