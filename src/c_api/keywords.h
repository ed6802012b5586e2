#pragma once

// Options as a JSON object of Python's keywords.

#include "ingot/loading.h"
#include "ingot/session.h"
#include "ingot/tasks.h"

namespace ingot::c {

// Null gives the defaults. An unknown keyword, or one of the wrong type, is a usage error.
template <class Options>
Options Parsed(const char* json);

}  // namespace ingot::c
