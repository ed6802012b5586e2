#pragma once

#include "tables/record.h"

namespace ingot {

// Fills in the fields, or the fault, of a record whose bytes should be one JSON object.
void ParseJsonLine(Record& record);
// The same for any value, on any number of lines. One that is no object is the one field "text".
void ParseJsonValue(Record& record);

}  // namespace ingot
