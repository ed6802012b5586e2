#include "tasks/text_scan.h"

#include <algorithm>

#include "tasks/characters.h"

namespace ingot {

TextScan::TextScan(const Tokenizer& tokenizer, const Tagging& tagging)
    : tagging_(tagging), document_(tokenizer, /*special_tokens_are_text=*/true) {
  if (tagging.scheme) viterbi_.emplace(*tagging.scheme, tagging.biases);
}

// A token that two windows share is read from the one that sees more around it.
void TextScan::AddJobs(size_t document, size_t most_tokens, std::vector<Job>& jobs) {
  const size_t before = tagging_.stride / 2;
  const size_t limit = std::min(document_.size(), scored_ + most_tokens);
  while (scored_ < limit) {
    const size_t first = scored_ - std::min(scored_, before);
    const size_t end = std::min(first + tagging_.room, document_.size());
    const bool is_last = end == document_.size();
    if (is_last && !has_ended_) break;
    jobs.push_back(
        {{document, first, end}, scored_, is_last ? end : end - tagging_.stride + before});
    scored_ = jobs.back().end_own;
  }
  logits_.resize((scored_ - predictions_.size()) * tagging_.reading.width);
}

void TextScan::SetLogits(const Job& job, std::span<const float> logits) {
  const size_t width = tagging_.reading.width;
  std::ranges::copy(logits.subspan((job.first_own - job.window.first) * width,
                                   (job.end_own - job.first_own) * width),
                    &logits_[(job.first_own - predictions_.size()) * width]);
}

void TextScan::Predict(bool at_end) {
  const size_t width = tagging_.reading.width;
  const size_t first = predictions_.size();
  const auto row = [&](size_t token) {
    return std::span<const float>(logits_).subspan((token - first) * width, width);
  };
  std::vector<uint32_t> labels;
  for (; searched_ < scored_; ++searched_) {
    const auto logits = row(searched_);
    if (viterbi_) {
      viterbi_->Add(logits);
    } else {
      labels.push_back(std::ranges::max_element(logits) - logits.begin());
    }
  }
  if (viterbi_) labels = viterbi_->Settle(at_end);
  for (const uint32_t label : labels) {
    std::vector<float> scores = Scores(tagging_.reading.scoring, row(predictions_.size()));
    predictions_.push_back({label, scores[label]});
    if (tagging_.aggregation == Aggregation::kAverage)
      predictions_.back().scores = std::move(scores);
  }
  logits_.erase(logits_.begin(), logits_.begin() + labels.size() * width);
}

void TextScan::Report(const Run& run, Stretch& stretch) {
  const std::optional<float>& threshold = tagging_.reading.threshold;
  if (!tagging_.is_wanted[run.label] || (threshold && run.score() < *threshold)) return;
  std::string_view label = tagging_.reading.labels[run.label];
  ByteRange range = document_.tokens().offsets[run.first_token];
  if (tagging_.aggregation != Aggregation::kNone) {
    label = tagging_.tags[run.label].category;
    // Two spans may share a character that their tokens split. The first keeps it.
    range = Trimmed(document_.text(), {std::max(run.range.start, reported_bytes_), run.range.end});
    if (range.start >= range.end) return;
    reported_bytes_ = range.end;
  }
  stretch.entities.push_back({std::string(label), forgotten_bytes_ + range.start,
                              forgotten_bytes_ + range.end, std::string(document_.Text(range)),
                              run.score()});
}

Stretch TextScan::Settle() {
  Stretch stretch{.is_last = is_scored()};
  Predict(stretch.is_last);
  const std::vector<Run> runs = FindRuns(tagging_, document_, predictions_, grouped_);
  // The last run may grow, and its last word may yet get a label that joins it to the run before.
  const size_t held = stretch.is_last ? 0 : 2;
  if (runs.size() < held) return stretch;

  const uint32_t start = reported_bytes_;
  for (const Run& run : std::span(runs).first(runs.size() - held)) Report(run, stretch);
  if (stretch.is_last) {
    stretch.text = document_.text().substr(start);
    return stretch;
  }
  const Run& next = runs[runs.size() - held];
  grouped_ = next.first_token;
  reported_bytes_ = std::max(reported_bytes_, next.range.start);
  stretch.text = document_.Text({start, reported_bytes_});
  Forget();
  return stretch;
}

void TextScan::Forget() {
  const size_t count = std::min(grouped_, scored_ - std::min(scored_, tagging_.stride / 2));
  const size_t bytes = document_.Forget(count, reported_bytes_);
  predictions_.erase(predictions_.begin(), predictions_.begin() + count);
  for (size_t* token : {&scored_, &searched_, &grouped_}) *token -= count;
  reported_bytes_ -= bytes;
  forgotten_bytes_ += bytes;
}

}  // namespace ingot
