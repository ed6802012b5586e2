#pragma once

#include "base/json.h"
#include "harness.h"

namespace ingot::fuzz {

// Changes one value. New keys and strings come from the file that FUZZ_WORDS names, a word a line,
// and from the documents seen before.
void Mutate(Json& document, Chance& chance);
// Mostly as JSON, if it is that.
std::string MutatedJson(std::string_view text, Chance& chance);

}  // namespace ingot::fuzz
