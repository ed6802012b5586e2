#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/runs.h"
#include "tasks/viterbi.h"

namespace ingot {

// The next part of a text whose spans are final. No span crosses its ends.
struct Stretch {
  std::string text;
  // Their offsets count bytes from the start of the whole text.
  std::vector<Entity> entities;
  bool is_last = false;
};

// One text's way from bytes to spans. It holds only the part that is on that way, and its result
// does not depend on the pieces that the text came in.
class TextScan {
 public:
  // The tokens of a window, and those of them that it gives the logits of.
  struct Job {
    Window window;
    size_t first_own;
    size_t end_own;
  };

  TextScan(const Tokenizer& tokenizer, const Tagging& tagging);

  void Append(std::string_view bytes) { document_.Append(bytes); }
  void End() { has_ended_ = true; }
  // Whether the text has ended, and every token of it has been in a job.
  bool is_scored() const { return has_ended_ && scored_ == document_.size(); }

  // A round calls these in order. Each job must be given its logits before the round settles.
  void Tokenize() { document_.Tokenize(has_ended_); }
  void AddJobs(size_t document, size_t most_tokens, std::vector<Job>& jobs);
  std::span<const int32_t> Ids(const Job& job) const { return document_.Ids(job.window); }
  // A row for each token of the window. Different jobs may come from different threads.
  void SetLogits(const Job& job, std::span<const float> logits);
  Stretch Settle();

 private:
  void Predict(bool at_end);
  void Report(const Run& run, Stretch& stretch);
  void Forget();

  const Tagging& tagging_;
  Document document_;
  bool has_ended_ = false;
  std::optional<Viterbi> viterbi_;

  // Each stage has come to a token, and none is ahead of the one above it.
  size_t scored_ = 0;
  size_t searched_ = 0;
  std::vector<Prediction> predictions_;
  size_t grouped_ = 0;
  // For the tokens from predictions_.size() to scored_.
  std::vector<float> logits_;

  uint32_t reported_bytes_ = 0;
  uint64_t forgotten_bytes_ = 0;
};

}  // namespace ingot
