// Usage: similarity MODEL TEXT TEXT. Prints the cosine of the two texts' embeddings.

#include <ingot/model.h>

#include <iostream>
#include <numeric>

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: similarity MODEL TEXT TEXT\n";
    return 2;
  }
  try {
    const ingot::Model model(arguments[1]);
    const std::string_view texts[] = {arguments[2], arguments[3]};
    const ingot::Embeddings vectors = model.Embed(texts, {.normalize = true});
    const auto second = vectors.values.begin() + vectors.dimensions;
    std::cout << std::inner_product(vectors.values.begin(), second, second, 0.0) << '\n';
  } catch (const ingot::Error& error) {
    std::cerr << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
