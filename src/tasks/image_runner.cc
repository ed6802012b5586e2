#include "tasks/image_runner.h"

#include "base/file.h"
#include "image/decode.h"
#include "tasks/image_graph.h"

namespace ingot {
namespace {

Picture Read(const Image& image) {
  if (const auto* bytes = std::get_if<Bytes>(&image)) return DecodeImage(*bytes);
  return DecodeImage(MappedFile::Open(std::get<std::filesystem::path>(image))->bytes());
}

}  // namespace

void RunImages(const Engine& engine, Images images, ImageResult collect) {
  const Plan& plan = engine.plan();
  const auto run = [&](Threads& threads, size_t i) {
    try {
      thread_local Buffer buffer;
      Operand pixels = PixelOperand(threads, engine.preprocessor(), Read(images[i]), buffer);
      plan.Run(threads, {1, [&](size_t, size_t) { return pixels; },
                         [&](size_t, size_t output, const Operand& result) {
                           RequireReadable(engine.recipe(), {}, output, result);
                           collect(i, output, result.elements<const float>());
                         },
                         engine.Observer()});
    } catch (const Error& error) {
      throw InputError(error.kind(), i, error.what());
    }
  };
  // Threads take whole images and never meet, until too few are left to go round.
  constexpr size_t kMostShared = 4;  // One image keeps only so many threads busy.
  Threads& threads = engine.threads();
  const size_t rest = images.size() % threads.count();
  const size_t shared = rest <= std::min(threads.count() / 2, kMostShared) ? rest : 0;
  threads.ParallelFor(images.size() - shared, [&](size_t i) { run(CallingThread(), i); });
  for (size_t i = images.size() - shared; i < images.size(); ++i) run(threads, i);
}

}  // namespace ingot
