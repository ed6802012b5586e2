#pragma once

#include <filesystem>
#include <vector>

namespace ingot {

// The images in and under a folder, sorted by path. Hidden files and folders, such as the "._a.jpg"
// that macOS leaves beside "a.jpg", are not among them. Fails if there is none.
std::vector<std::filesystem::path> ImagesUnder(const std::filesystem::path& folder);

}  // namespace ingot
