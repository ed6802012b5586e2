#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ingot/compute.h"
#include "ingot/error.h"
#include "ingot/signature.h"

namespace ingot {

struct SessionOptions {
  // Unlike a task's, a lower precision is not checked here: there are no inputs to check it on.
  Compute compute = Compute::kFp32;
  // 0 is one for each CPU that the process may use.
  size_t threads = 0;
  // Without, the nodes run as the file has them: slowly, but a way to check the optimiser.
  bool optimize = true;
  // Keeps the time of each operator, for Session::ProfileTable().
  bool profile = false;
  // Keeps the graph as it was read, so that a run which needs another plan reads no file.
  bool in_memory = false;
};

// Runs an ONNX graph on raw tensors. Any number of threads may call one at once.
class Session {
 public:
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {});
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // The inputs that the model has a value for, which a run may replace.
  const std::vector<TensorInfo>& defaulted_inputs() const;
  // Of either kind.
  const TensorInfo& InputNamed(const std::string& name) const;

  // Returns the outputs that are named, or all if none is.
  std::vector<Tensor> Run(const std::vector<std::string>& output_names,
                          const std::map<std::string, Tensor>& inputs) const;

  // The steps that run, a line each.
  std::string PlanText() const;
  std::string ProfileTable() const;
  // How often each of the optimiser's rules changed the graph; 0 for those that did not.
  const std::map<std::string, int>& rewrites() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// A table in Markdown of ONNX's operators, and of the others that ingot runs.
std::string OperatorTable();

}  // namespace ingot
