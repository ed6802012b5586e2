#include "tasks/engine.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "compile/graph_file.h"
#include "ingot/interruption.h"
#include "tasks/characters.h"
#include "tasks/method.h"
#include "tasks/sequence_runner.h"
#include "tasks/stage_times.h"

namespace ingot {
namespace {

constexpr size_t kTextsPerThread = 8;

template <class Work>
void Blaming(size_t input, const Work& work) {
  try {
    work();
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    throw InputError(error.kind(), input, error.what());
  }
}

Shape ExpectedShape(const Recipe& recipe, const Encoding& input, int64_t width) {
  const int64_t length = std::ssize(input.ids);
  switch (recipe.token_states ? Head::kToken : HeadOf(recipe.task)) {
    case Head::kToken:
      return {1, length, width};
    case Head::kSpan:
      return {2, length};
    case Head::kWords:
      return {1, std::ranges::count(input.ids, recipe.mask_id), width};
    default:
      return {1, width};
  }
}

}  // namespace

Engine::Engine(Container compiled, std::shared_ptr<Threads> threads, bool keeps_profile)
    : container_(std::move(compiled)),
      recipe_(Recipe::Load(container_)),
      plan_(LoadGraph(container_)),
      threads_(std::move(threads)),
      profile_(keeps_profile ? std::make_unique<Profile>() : nullptr) {
  if (TakesImages(recipe_.task)) {
    preprocessor_.emplace(ParseJson(recipe_.preprocessor));
  } else {
    tokenizer_.emplace(container_);
  }
}

const Tokenizer& Engine::tokenizer() const {
  RequireInputs(/*are_images=*/false);
  return *tokenizer_;
}

void Engine::RequireInputs(bool are_images) const {
  if (are_images == preprocessor_.has_value()) return;
  throw UsageError("this model takes {}", are_images ? "text, not images" : "images, not text");
}

void Engine::RequireTask(Task task) const {
  RequireInputs(TakesImages(task));
  const std::string_view own = MethodOf(recipe_.task).name;
  if (MethodOf(task).name == own) return;
  throw UsageError(
      "this model is loaded for {}, whose method is {}(). For {}(), load it with the task {}",
      Name(recipe_.task), own, MethodOf(task).name, Name(task));
}

void Engine::ForEachInput(size_t first, size_t end, absl::FunctionRef<void(size_t)> work) const {
  const StageTimer timer(&StageTimes::tokenizing);
  threads_->ParallelRanges(end - first, kTextsPerThread, [&](size_t low, size_t high) {
    for (size_t i = first + low; i < first + high; ++i) {
      Interruption::Point();
      Blaming(i, [&] { work(i); });
    }
  });
}

void Engine::Run(size_t sequences, absl::FunctionRef<Encoding(size_t)> encode, Collect collect,
                 InputOf input_of) const {
  // Enough for sorting by length to fill batches, and for threads to idle little at the end.
  const size_t per_round = std::max<size_t>(4096, 256 * threads_->count());
  std::vector<Encoding> round;
  for (size_t first = 0; first < sequences; first += per_round) {
    round.resize(std::min(per_round, sequences - first));
    std::optional<StageTimer> timer(std::in_place, &StageTimes::tokenizing);
    threads_->ParallelRanges(round.size(), kTextsPerThread, [&](size_t low, size_t high) {
      for (size_t i = low; i < high; ++i) {
        Interruption::Point();
        Blaming(input_of(first + i), [&] {
          round[i] = encode(first + i);
          if (round[i].ids.empty()) throw DataError("the text has no tokens");
        });
      }
    });
    timer.emplace(&StageTimes::running);
    try {
      RunRound(first, round, collect, input_of);
    } catch (const InputError&) {
      throw;
    } catch (const Error&) {
      // A step fails for its whole batch, so the culprit shows only when it runs alone.
      const auto ignore = [](size_t, const Encoding&, size_t, std::span<const float>) {};
      for (size_t i = 0; i < round.size(); ++i) {
        Blaming(input_of(first + i),
                [&] { RunRound(first + i, {&round[i], 1}, ignore, input_of); });
      }
      throw;
    }
  }
}

void Engine::RunRound(size_t first, std::span<const Encoding> round, Collect collect,
                      InputOf input_of) const {
  const auto deliver = [&](size_t i, size_t output, const Operand& result) {
    Blaming(input_of(first + i), [&] {
      RequireReadable(recipe_, round[i], output, result);
      collect(first + i, round[i], output, result.elements<const float>());
    });
  };
  RunSequences(plan_, *threads_, round, deliver, profile_.get());
}

std::string_view Engine::Prompt(const std::optional<std::string>& name) const {
  const std::optional<std::string>& chosen = name ? name : recipe_.default_prompt;
  if (!chosen) return "";
  const auto found = recipe_.prompts.find(*chosen);
  if (found == recipe_.prompts.end()) {
    throw UsageError("the model has no prompt {:?}; it has {}", *chosen,
                     fmt::join(std::views::keys(recipe_.prompts), ", "));
  }
  return found->second;
}

std::string_view Engine::Prepared(std::string_view prompt, std::string_view text,
                                  std::string& storage) const {
  if (prompt.empty() && !recipe_.lower_case) return text;
  storage.assign(prompt).append(text);
  if (recipe_.lower_case) storage = LowerCase(storage);
  return storage;
}

void RequireReadable(const Recipe& recipe, const Encoding& input, size_t output,
                     const Operand& result) {
  const Reading& reading = recipe.readings[output];
  const Operand expected{DType::kFloat32,
                         ExpectedShape(recipe, input, static_cast<int64_t>(reading.width))};
  if (result.dtype != expected.dtype || result.shape != expected.shape || reading.width == 0) {
    throw DataError("the output {:?} is {}, but {} needs {}", reading.output, result,
                    Name(recipe.task), expected);
  }
  if (!std::ranges::all_of(result.elements<float>(), [](float x) { return std::isfinite(x); })) {
    throw RunError("the model's output {:?} is not finite", reading.output);
  }
}

void RequirePositive(std::string_view option, std::optional<size_t> count) {
  if (count == 0) throw UsageError("{} must be at least 1", option);
}

}  // namespace ingot
