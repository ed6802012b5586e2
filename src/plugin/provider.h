#pragma once

#include <memory>

#include "onnx/reader.h"
#include "plugin/partition.h"
#include "plugin/settings.h"

namespace ingot::plugin {

// The provider of one of the host's sessions.
class Provider final : public OrtEp {
 public:
  Provider(Settings settings, const OrtLogger* logger);

  // What a compiled model says of the provider that wrote it.
  static OrtCompiledModelCompatibility Compatibility(std::string_view info);

 private:
  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) const;
  std::unique_ptr<Partition> CompileOne(Ort::ConstGraph graph, Ort::ConstNode fused,
                                        OrtNode** context_node);
  Container Restore(Ort::ConstGraph graph, Ort::ConstNode context) const;
  void DumpMlir(Ort::ConstGraph graph, OnnxModel model);

  Settings settings_;
  const OrtLogger* logger_;
  std::string compatibility_;
  size_t dumped_ = 0;
};

}  // namespace ingot::plugin
