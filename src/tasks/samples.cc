#include "tasks/samples.h"

#include <array>

#include "tasks/method.h"

namespace ingot {
namespace {

constexpr auto kTexts = std::to_array<std::string_view>({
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
    "because they show how much can be learned by trial before any theory exists. "
    "Carpenters tested each design on a wooden model, around which soldiers marched in step to "
    "make the ground shake. The streets were made wide enough for people to flee along, and every "
    "house got a wall against fire that rose above its roof.",
    "Maria Okafor left Siemens in May to open a bakery near Lake Geneva.",
    "Not bad, I suppose, though it is hardly what the poster promised.",
    "slow , strange and only now and then rewarding",
    "It works, mostly, but I would not call it a bargain.",
    "less a story than a mood , for better and worse",
    "Can you tell me whether Jordan is still in Phoenix, or did Amazon move him?",
    "neither as clever as it thinks nor as dull as it sounds",
    "The committee did not rule out a further rise, while denying that one was planned.",
});

struct Pair {
  std::string_view question;
  std::string_view hypothesis;
  size_t text;
};

// Some match their text, some nearly, and some not at all.
constexpr auto kPairs = std::to_array<Pair>({
    {"When was the lower town rebuilt?", "This example is about history.", 9},
    {"why do engineers study old timber buildings", "The town was never damaged.", 9},
    {"best way to cook rice", "This example is cooking.", 1},
    {"What is the bird doing?", "An animal is outdoors.", 2},
    {"Is the film worth seeing?", "This example is positive.", 3},
    {"How much is the refund?", "This example is urgent.", 4},
    {"Wann fährt der Zug ab?", "The train is on time.", 6},
    {"Who opened a bakery?", "This example is business.", 10},
    {"symptoms of iron deficiency", "This example is sports.", 10},
});

}  // namespace

std::vector<Encoding> Samples(const Recipe& recipe, const Tokenizer& tokenizer) {
  std::vector<Encoding> samples;
  const size_t limit = recipe.most_tokens;
  if (MethodOf(recipe.task).reads_pairs()) {
    for (const Pair& pair : kPairs) {
      samples.push_back(tokenizer.EncodePair(pair.question, kTexts[pair.text], limit));
    }
  } else if (recipe.task == Task::kZeroShot) {
    for (const Pair& pair : kPairs) {
      samples.push_back(tokenizer.EncodePair(kTexts[pair.text], pair.hypothesis, limit));
    }
  } else {
    for (const std::string_view text : kTexts) samples.push_back(tokenizer.Encode(text, limit));
  }
  std::erase_if(samples, [](const Encoding& sample) { return sample.ids.empty(); });
  for (Encoding& sample : samples) {
    // No prompt is left out of the pooling.
    if (recipe.task == Task::kEmbed) sample.second_start = 0;
    if (HeadOf(recipe.task) != Head::kWords) continue;
    constexpr size_t kTokensPerMask = 7;
    for (size_t i = std::min(sample.ids.size() / 2, size_t{3}); i < sample.ids.size();
         i += kTokensPerMask) {
      sample.ids[i] = recipe.mask_id;
    }
  }
  return samples;
}

}  // namespace ingot
