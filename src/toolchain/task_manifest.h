#pragma once

#include "toolchain/source.h"

namespace ingot::toolchain {

// The artifact_manifest.json of a built model: what a load could not tell from the copied files
// alone. Null if there is nothing.
Json TaskManifest(const Source& source);

}  // namespace ingot::toolchain
