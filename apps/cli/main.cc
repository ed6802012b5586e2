#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <fstream>

#include "ingot/model.h"

int main(int argc, char** argv) {
  CLI::App app("Runs Hugging Face and ONNX models on a CPU.", "ingot");
  CLI::App& run = *app.add_subcommand("run", "Run a model");
  std::string name;
  std::string compute = "int16";
  std::vector<std::string> texts;
  ingot::LoadOptions options;
  bool shows_plan = false;
  run.add_option("MODEL", name)->required();
  run.add_option("--text", texts);
  run.add_option("--compute", compute);
  run.add_option("--threads", options.threads);
  run.add_flag("--profile", options.profile);
  run.add_flag("--plan", shows_plan);
  CLI11_PARSE(app, argc, argv);
  try {
    options.compute = ingot::ParseCompute(compute);
    const ingot::Model model(name, options);
    if (shows_plan) fmt::print(stderr, "{}", model.PlanText());
    const auto vectors = model.Embed(std::vector<std::string_view>(texts.begin(), texts.end()));
    for (size_t i = 0; i < texts.size(); ++i) {
      fmt::print("{}\n",
                 std::span(vectors.values).subspan(i * vectors.dimensions, vectors.dimensions));
    }
    fmt::print(stderr, "{}", model.ProfileTable());
  } catch (const ingot::Error& error) {
    fmt::print(stderr, "ingot: {}\n", error.what());
    return static_cast<int>(error.kind());
  }
}
