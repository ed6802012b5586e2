#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "runtime/plan.h"
#include "runtime/profile.h"
#include "text/tokenizer.h"

namespace ingot {

// Called once for each output of each sequence, from any thread.
using SequenceResult = absl::FunctionRef<void(size_t sequence, size_t output, const Operand&)>;

// Runs a specialised graph on any number of sequences, in memory that does not grow with them.
// `profile` may be null.
void RunSequences(const Plan& plan, Threads& threads, std::span<const Encoding> sequences,
                  SequenceResult collect, Profile* profile);

}  // namespace ingot
