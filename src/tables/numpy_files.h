#pragma once

// Writes NumPy's files from elements that come a piece at a time.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tables/zip_files.h"

namespace ingot {

// A matrix's is always this long, so that it can be written again once the rows are counted.
inline constexpr size_t kNpyHeaderSize = 128;

// What precedes the elements in a .npy file. `type` is NumPy's, such as "<f4".
std::string NpyHeader(std::string_view type, std::span<const uint64_t> shape);

// An element of the type "<U`width`", from UTF-8 text of at most so many characters.
std::string NpyString(std::string_view text, size_t width);

// One array of an .npz file, for WriteZip().
ZipMember NpzMember(const std::string& name, std::string_view type, std::span<const uint64_t> shape,
                    Pieces elements);

}  // namespace ingot
