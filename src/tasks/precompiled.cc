#include "tasks/precompiled.h"

#include <xxhash.h>

#include <algorithm>

#include "base/file.h"
#include "base/packed_json.h"
#include "compile/cache.h"
#include "compile/graph_file.h"
#include "tasks/description.h"
#include "tasks/start.h"

namespace ingot {
namespace {

using Hashes = std::map<std::string, uint64_t>;

// The hash of a file that is absent.
constexpr uint64_t kAbsent = 0;

std::string Stamp(Compute compute) { return CacheEntry(std::string(Name(compute)), "").key(); }

uint64_t HashOf(const std::filesystem::path& path) {
  const auto file = MappedFile::Open(path);
  return XXH3_64bits(file->bytes().data(), file->bytes().size());
}

// What the tasks take for granted of a recipe that Start() made.
bool IsSound(const Recipe& recipe, const Graph& graph) {
  if (std::ranges::count(AllTasks(), recipe.task) == 0) return false;
  const Head head = HeadOf(recipe.task);
  const auto fits = [&](const Reading& reading) {
    const bool has_labels = head == Head::kSequence || head == Head::kToken;
    return has_labels ? reading.labels.size() == reading.width : reading.width <= INT32_MAX;
  };
  const size_t outputs = graph.outputs.size();
  return recipe.readings.size() == outputs && std::ranges::all_of(recipe.readings, fits) &&
         (outputs == 1 || (outputs > 1 && head == Head::kSequence)) && !recipe.token_states &&
         recipe.most_tokens <= INT32_MAX && recipe.reach <= INT32_MAX;
}

}  // namespace

void StampPrecompiled(const ModelFiles& files, Compute compute, Container& compiled) {
  Hashes hashes;
  for (const std::string& path : files.absent()) hashes[path] = kAbsent;
  for (const std::string& path : files.fetched()) hashes[path] = HashOf(files.folder() / path);
  compiled.Keep("stamp", Stamp(compute));
  compiled.Keep("hashes", PackJson(hashes));
}

std::optional<Container> OpenPrecompiled(ModelFiles& files, std::optional<Task> task,
                                         Compute compute) {
  if (!files.commit().empty() || !files.named_file().empty()) return std::nullopt;
  if (!files.Has(kPrecompiledFile)) return std::nullopt;
  try {
    // Only files of the cache stay mapped. The user may write this one again.
    Container compiled = Container::Map(files.folder() / kPrecompiledFile).Copied();
    if (compiled.Text("stamp") != Stamp(compute)) return std::nullopt;
    const Recipe recipe = Recipe::Load(compiled);
    if (!IsSound(recipe, LoadGraph(compiled)) || (task && *task != recipe.task))
      return std::nullopt;
    for (const auto& [path, hash] : Unpacked<Hashes>(compiled.Text("hashes"))) {
      if ((files.Has(path) ? HashOf(files.folder() / path) : kAbsent) != hash) return std::nullopt;
    }
    // Anyone may have written the file. A graph is checked as it runs, but a tokenizer trusts its
    // tables, and only making them again would show that they are sound.
    if (!TakesImages(recipe.task)) {
      Tokenizer::Compile(FetchTokenizer(files, recipe.tokenizer_folder), compiled);
      RequireRoomForText(recipe, Tokenizer(compiled));
    }
    SetSources(compiled, files.sources());
    return compiled;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace ingot
