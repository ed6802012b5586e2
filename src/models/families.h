#pragma once

#include "models/blocks.h"

namespace ingot {

// Each family adds its inputs and returns the last hidden states, as [batch, length, hidden].
using Family = ValueId (*)(Blocks&);

// By the "model_type" of a config.json.
Family FamilyOf(const Json& config);

ValueId Bert(Blocks& blocks);

}  // namespace ingot
