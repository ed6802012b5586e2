#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingot/error.h"

namespace ingot {

// Which values leave the text of a module, for IREE to load from "<stem>_params.safetensors".
struct ParameterOptions {
  // Constants of the main graph with at least this many elements.
  size_t least_elements = 100;
  // The inputs from this index on too. The file has no data for them.
  std::optional<size_t> first_input;
  std::string scope = "model";
};

struct MlirOptions {
  // Lets shape inference follow the elements of shapes through the nodes.
  bool propagate_data = true;
  // Writes every operator that ONNX defines by others as a call, not only the one that must be.
  bool expand_functions = false;
  std::optional<ParameterOptions> parameters;
};

struct ExportOptions {
  // These three are as in LoadOptions, but "auto" prefers the checkpoint to an ONNX file.
  std::string task;
  std::string runtime = "auto";
  std::string revision;
  // A checkpoint is written at this opset, or at 17. An ONNX file is raised to it, if it is older.
  std::optional<int> opset;
  // Sizes for symbolic axes, such as "batch_size" and "sequence_length".
  std::map<std::string, int64_t> sizes;
  // Where an ONNX file's external data is, if not beside it.
  std::filesystem::path data_folder;
  // Whether a file that ingot did not write may be replaced.
  bool overwrite = false;
  // Of an .onnx output: from this many bytes of weights, they go to a file beside it.
  size_t external_data_from = size_t{100} << 20;
  MlirOptions mlir;
};

struct Exported {
  // The path of the ONNX file in the model, or "checkpoint".
  std::string source;
  // Of a checkpoint.
  std::optional<std::string> task;
  int opset;
  // The output first.
  std::vector<std::filesystem::path> files;
  std::vector<std::string> notes;
};

// Writes a hub model, a folder or an ONNX file as standard ONNX, or as Torch-MLIR's ONNX form, as
// `output` ends in ".onnx" or ".mlir".
Exported Export(const std::string& model, const std::filesystem::path& output,
                const ExportOptions& options = {});

}  // namespace ingot
