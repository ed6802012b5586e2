#include "tasks/samples.h"

#include <array>

namespace ingot {

std::span<const std::string_view> SampleTexts() {
  static constexpr auto kTexts = std::to_array<std::string_view>({
      "Hello",
      "how long should rice soak before cooking?",
      "A grey heron is standing in the shallow water.",
      "The film drags badly in its second half, and no amount of charm can save it.",
      "Order #48213 shipped on 2024-03-09; the refund of $1,249.50 is still pending!",
      "for (int i = 0; i < n; ++i) { total += price[i]; }",
      "Der Zug nach Hamburg fährt heute zwanzig Minuten später ab.",
      "Завтра утром ожидается сильный снег.",
      "图书馆周末也开门吗？",
      "The harbour at Lisbon grew rich in the sixteenth century, when ships returned from India "
      "with pepper and cloth. After the earthquake of 1755 the lower town was rebuilt on a grid, "
      "with timber frames that were meant to sway rather than break. Engineers still study them, "
      "because they show how much can be learned by trial before any theory exists.",
  });
  return kTexts;
}

}  // namespace ingot
