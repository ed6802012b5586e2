#pragma once

#include "toolchain/dataset.h"

namespace ingot::toolchain {

// The right results in a data set, as people spell them.

// With a decimal point or a decimal comma.
std::vector<double> ScoresOf(const Dataset& data);

// A number that is no label's name is a label's index. Any label is known if none are listed.
Strings LabelsOf(const Dataset& data, const Strings& known);
Error UnknownLabel(const Dataset& data, size_t row, const std::string& label, const Strings& known);

// One answer, a list of them, or SQuAD's {"text": [...]}. No answer is the empty one.
Strings AnswersIn(const std::string& field);

}  // namespace ingot::toolchain
