#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>

#include "image/preprocessor.h"
#include "ingot/model.h"
#include "runtime/plan.h"
#include "runtime/profile.h"
#include "tasks/recipe.h"
#include "text/tokenizer.h"

namespace ingot {

// A compiled model, and what all tasks do with it. Callbacks come from any thread.
class Engine {
 public:
  // The elements of one output of one sequence, which are finite and of the task's shape.
  using Collect = absl::FunctionRef<void(size_t sequence, const Encoding&, size_t output,
                                         std::span<const float>)>;
  using InputOf = absl::FunctionRef<size_t(size_t sequence)>;

  Engine(Container compiled, std::shared_ptr<Threads> threads, bool keeps_profile);

  const Container& compiled() const { return container_; }
  const Recipe& recipe() const { return recipe_; }
  // Refuses a model of images.
  const Tokenizer& tokenizer() const;
  const Preprocessor& preprocessor() const { return preprocessor_.value(); }
  const Plan& plan() const { return plan_; }
  Threads& threads() const { return *threads_; }
  size_t thread_count() const { return threads_->count(); }
  const Profile* profile() const { return profile_.get(); }
  // For a Call of the plan.
  std::function<void(const StepEvent&)> Observer() const {
    return profile_ ? profile_->Observer(plan_) : nullptr;
  }

  // Refuses texts for a model of images, and the reverse.
  void RequireInputs(bool are_images) const;
  // Refuses a method that is not the one for the model's task.
  void RequireTask(Task task) const;
  // An Error from `work` becomes an InputError.
  void ForEachInput(size_t first, size_t end, absl::FunctionRef<void(size_t)> work) const;
  // Encodes and runs any number of sequences, a bounded number at a time. A failure is an
  // InputError for the input that its sequence belongs to.
  void Run(size_t sequences, absl::FunctionRef<Encoding(size_t)> encode, Collect collect,
           InputOf input_of = std::identity()) const;

  // The prompt of that name, else the default one, else nothing.
  std::string_view Prompt(const std::optional<std::string>& name) const;
  // The text as the tokenizer must see it, which is kept in `storage` if it differs.
  std::string_view Prepared(std::string_view prompt, std::string_view text,
                            std::string& storage) const;

 private:
  void RunRound(size_t first, std::span<const Encoding> round, Collect collect,
                InputOf input_of) const;

  Container container_;
  Recipe recipe_;
  // A model has one of these.
  std::optional<Tokenizer> tokenizer_;
  std::optional<Preprocessor> preprocessor_;
  Plan plan_;
  std::shared_ptr<Threads> threads_;
  std::unique_ptr<Profile> profile_;
};

struct Model::State : Engine {
  using Engine::Engine;
  ModelInfo info;
};

// Refuses an output that the recipe's task could not read.
void RequireReadable(const Recipe& recipe, const Encoding& input, size_t output,
                     const Operand& result);

// Refuses a count of 0.
void RequirePositive(std::string_view option, std::optional<size_t> count);

}  // namespace ingot
