// A safetensors file.

#include <array>

#include "json_mutator.h"
#include "models/checkpoint.h"
#include "small_models.h"
#include "trials.h"

namespace ingot::fuzz {
namespace {

std::string_view HeaderOf(std::string_view file) {
  uint64_t length = 0;
  file.remove_prefix(file.copy(reinterpret_cast<char*>(&length), sizeof length));
  return file.substr(0, length);
}

}  // namespace

void Take(std::string_view input) {
  Checkpoint checkpoint;
  checkpoint.AddFile(Scratch().Write("model.safetensors", input));
  const Json header = ParseJson(HeaderOf(input));
  for (const auto& member : header.items())
    Try([&] {
      Read(std::array{checkpoint.Stored(member.key()), checkpoint.Floats(member.key())});
    });
}

std::string Mutated(std::string_view input, Chance& chance) {
  const std::string_view header = HeaderOf(input);
  if (header.empty() || chance.OneIn(4)) return MutatedBytes(input);
  return Safetensors(MutatedJson(header, chance), input.substr(sizeof(uint64_t) + header.size()));
}

}  // namespace ingot::fuzz
