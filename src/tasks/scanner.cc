#include "tasks/scanner.h"

namespace ingot {

TextScan& Scanner::Current() {
  if (!std::exchange(is_inside_text_, true)) scans_.emplace_back(engine_.tokenizer(), tagging_);
  return scans_.back();
}

// In bytes: enough to fill many batches.
size_t Scanner::RoundSize() const { return (size_t{128} << 10) * engine_.thread_count(); }

void Scanner::Count(size_t bytes) {
  waiting_bytes_ += bytes;
  if (waiting_bytes_ >= RoundSize()) Flush();
}

void Scanner::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, RoundSize());
    bytes.remove_prefix(piece.size());
    Current().Append(piece);
    Count(piece.size());
  }
}

void Scanner::EndText() {
  constexpr size_t kOverheadPerText = 16;
  Current().End();
  is_inside_text_ = false;
  Count(kOverheadPerText);
}

void Scanner::Flush() {
  waiting_bytes_ = 0;
  engine_.ForEachInput(first_, first_ + scans_.size(),
                       [&](size_t i) { scans_[i - first_].Tokenize(); });
  for (bool has_run = true; has_run && !scans_.empty();) {
    has_run = RunWindows();
    Report();
  }
}

bool Scanner::RunWindows() {
  std::vector<TextScan::Job> jobs;
  for (size_t i = 0; i < scans_.size(); ++i) scans_[i].AddJobs(i, RoundSize(), jobs);
  const auto scan = [&](size_t job) -> TextScan& { return scans_[jobs[job].window.document]; };
  engine_.Run(
      jobs.size(), [&](size_t i) { return engine_.tokenizer().Wrap(scan(i).Ids(jobs[i])); },
      [&](size_t i, const Encoding& encoding, size_t, std::span<const float> logits) {
        scan(i).SetLogits(jobs[i], logits.subspan(encoding.first_start * tagging_.reading.width));
      },
      [&](size_t i) { return first_ + jobs[i].window.document; });
  return !jobs.empty();
}

void Scanner::Report() {
  // Texts are reported in order, so those after one with windows left must wait.
  size_t count = 0;
  while (count < scans_.size() && scans_[count].is_scored()) ++count;
  count = std::min(count + 1, scans_.size());
  std::vector<Stretch> stretches(count);
  engine_.ForEachInput(first_, first_ + count,
                       [&](size_t i) { stretches[i - first_] = scans_[i - first_].Settle(); });
  for (Stretch& stretch : stretches) {
    const bool is_last = stretch.is_last;
    if (is_last || !stretch.text.empty() || !stretch.entities.empty()) {
      sink_(first_, std::move(stretch));
    }
    if (!is_last) break;
    scans_.pop_front();
    ++first_;
  }
}

}  // namespace ingot
