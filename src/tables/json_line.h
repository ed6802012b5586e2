#pragma once

#include "tables/record.h"

namespace ingot {

// Fills in the fields, or the fault, of a record whose bytes should be one JSON object.
void ParseJsonLine(Record& record);

}  // namespace ingot
