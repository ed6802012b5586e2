#pragma once

#include "harness.h"

namespace ingot::fuzz {

// Mostly changes one thing, and leaves the rest of the model valid.
std::string MutatedOnnx(std::string_view bytes, Chance& chance);

}  // namespace ingot::fuzz
