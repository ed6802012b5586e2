#pragma once

#include "text/aligned_text.h"

namespace ingot {

enum class NormalForm { kNfc, kNfd, kNfkc, kNfkd };

// utf8proc has the tables, but its own normaliser cannot say where a character came from.
void ToNormalForm(NormalForm form, AlignedText& text);

}  // namespace ingot
