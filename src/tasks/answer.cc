// Extractive question answering. The windows and scores are those of transformers 4's pipeline.

#include <algorithm>
#include <map>

#include "tasks/characters.h"
#include "tasks/document.h"
#include "tasks/engine.h"
#include "tasks/task_list.h"
#include "text/aligned_text.h"

namespace ingot {
namespace {

// The windows that SQuAD models are trained on.
constexpr size_t kUsualWindow = 384;
constexpr size_t kUsualStride = 128;

struct Candidate {
  size_t first;
  size_t end;
  float score;
};

struct WindowResult {
  Window window;
  std::vector<Candidate> candidates;  // Best first.
  float no_answer = 0;
};

struct Problem {
  std::vector<int32_t> question;
  Document context;
  size_t room = 0;
  size_t stride = 0;
  size_t first_window = 0;
  size_t end_window = 0;
};

Problem Pose(const Engine& engine, const Question& asked, const AnswerOptions& options) {
  const Tokenizer& tokenizer = engine.tokenizer();
  Problem problem{At("the question", [&] { return tokenizer.Split(asked.question).ids; }),
                  At("the context", [&] { return Document(tokenizer, asked.context); })};
  if (problem.question.empty()) throw DataError("the question is empty");
  const size_t window = std::min(kUsualWindow, engine.recipe().most_tokens);
  const size_t taken = problem.question.size() + tokenizer.SpecialCount(true);
  if (taken + options.stride.value_or(0) >= window) {
    throw DataError("a question of {} tokens leaves the context no room in a window of {}",
                    problem.question.size(), window);
  }
  problem.room = window - taken;
  problem.stride =
      options.stride.value_or(std::min({kUsualStride, window / 2, problem.room * 3 / 4}));
  return problem;
}

// The chances of the context's tokens, and last that of the leading special token, which stands for
// no answer.
std::vector<float> Chances(std::span<const float> logits, const Encoding& encoding, size_t length) {
  const auto context = logits.subspan(encoding.second_start, length);
  std::vector<float> eligible(context.begin(), context.end());
  if (encoding.first_start > 0) eligible.push_back(logits[0]);
  eligible = Scores(Scoring::kSoftmax, eligible);
  eligible.resize(length + 1);
  return eligible;
}

WindowResult ReadWindow(const Window& window, const Encoding& encoding,
                        std::span<const float> logits, size_t longest, size_t top_k) {
  const size_t most = 2 * std::min(top_k, kUsualWindow * kUsualWindow) + 10;
  const size_t length = window.end - window.first;
  const std::vector<float> starts = Chances(logits, encoding, length);
  const std::vector<float> ends = Chances(logits.subspan(encoding.ids.size()), encoding, length);
  WindowResult result{.window = window, .no_answer = starts.back() * ends.back()};
  std::vector<Candidate>& best = result.candidates;
  for (size_t first = 0; first < length; ++first) {
    for (size_t last = first; last < length && last - first < longest; ++last) {
      const float score = starts[first] * ends[last];
      if (best.size() == most) {
        if (score <= best.back().score) continue;
        best.pop_back();
      }
      best.insert(std::ranges::upper_bound(best, score, std::greater(), &Candidate::score),
                  {window.first + first, window.first + last + 1, score});
    }
  }
  return result;
}

// Candidates grow to whole words, and those that then read alike pool their scores.
std::vector<AnswerSpan> Choose(std::string_view text, const Document& context,
                               std::span<const WindowResult> windows, size_t top_k,
                               const AnswerOptions& options) {
  std::vector<ByteRange> ranges;
  std::vector<float> scores;
  std::map<std::string, size_t> index_of;
  float no_answer = windows.empty() ? 0 : 1;
  for (const auto& [window, candidates, own_no_answer] : windows) {
    no_answer = std::min(no_answer, own_no_answer);
    for (const auto& [first, end, score] : candidates) {
      const ByteRange range = context.Span(context.WordStart(first, window.first),
                                           context.WordEnd(end - 1, window.end));
      const auto [found, is_new] = index_of.emplace(LowerCase(context.Text(range)), ranges.size());
      if (is_new) ranges.push_back(range);
      scores.resize(ranges.size());
      scores[found->second] += score;
    }
  }
  if (ranges.empty()) return {AnswerSpan()};
  if (options.allow_no_answer) {
    ranges.push_back({0, 0});
    scores.push_back(no_answer);
  }
  std::vector<AnswerSpan> answers;
  for (const size_t i : Best(scores, top_k)) {
    OffsetCounter offsets(text, options.offsets);
    answers.push_back({std::string(Slice(text, ranges[i])), offsets.At(ranges[i].start),
                       offsets.At(ranges[i].end), scores[i]});
  }
  return answers;
}

Plain PlainOf(const AnswerSpan& span) {
  return PlainObject{
      {"answer", span.answer}, {"start", span.start}, {"end", span.end}, {"score", span.score}};
}

TaskCall PrepareAnswer(const Model& model, Keywords& given) {
  return [model, options = Taken<AnswerOptions>(given)](const TaskInputs& inputs) {
    return ResultsOf(model.Answer(PairsOf<Question>(inputs), options), PlainOf);
  };
}

}  // namespace

std::vector<AnswerSpan> Model::Answer(std::span<const Question> questions,
                                      const AnswerOptions& options) const {
  std::vector<AnswerSpan> best;
  for (auto& answers : Answers(questions, 1, options)) best.push_back(std::move(answers[0]));
  return best;
}

std::vector<std::vector<AnswerSpan>> Model::Answers(std::span<const Question> questions,
                                                    size_t top_k,
                                                    const AnswerOptions& options) const {
  const Engine& engine = *state_;
  engine.RequireTask(Task::kAnswer);
  RequirePositive("top_k", top_k);
  RequirePositive("max_answer_length", options.max_answer_length);
  RequireStride(options.stride.value_or(0), std::min(kUsualWindow, engine.recipe().most_tokens) -
                                                engine.tokenizer().SpecialCount(true));

  std::vector<std::vector<AnswerSpan>> answers(questions.size());
  const auto run_group = [&](size_t first, size_t end) {
    std::vector<Problem> problems(end - first);
    engine.ForEachInput(
        first, end, [&](size_t i) { problems[i - first] = Pose(engine, questions[i], options); });
    std::vector<Window> windows;
    for (size_t i = 0; i < problems.size(); ++i) {
      Problem& problem = problems[i];
      problem.first_window = windows.size();
      problem.context.AddWindows(i, problem.room, problem.stride, windows);
      problem.end_window = windows.size();
    }
    std::vector<WindowResult> results(windows.size());
    engine.Run(
        windows.size(),
        [&](size_t i) {
          const Problem& problem = problems[windows[i].document];
          return engine.tokenizer().Wrap(problem.question, problem.context.Ids(windows[i]));
        },
        [&](size_t i, const Encoding& encoding, size_t, std::span<const float> logits) {
          results[i] = ReadWindow(windows[i], encoding, logits, options.max_answer_length, top_k);
        },
        [&](size_t i) { return first + windows[i].document; });
    engine.ForEachInput(first, end, [&](size_t i) {
      const Problem& problem = problems[i - first];
      const auto own = std::span(results).first(problem.end_window).subspan(problem.first_window);
      answers[i] = Choose(questions[i].context, problem.context, own, top_k, options);
    });
  };
  ForEachGroup(questions.size(), [&](size_t i) { return questions[i].context.size(); }, run_group);
  return answers;
}

void TakeKeywords(Keywords& given, AnswerOptions& options) {
  given.Take("offsets", options.offsets);
  given.Take("max_answer_length", options.max_answer_length);
  given.Take("allow_no_answer", options.allow_no_answer);
  given.Take("stride", options.stride);
}

const TaskMethod kAnswerMethod{"answer", "question", "context", "answer", PrepareAnswer};

}  // namespace ingot
