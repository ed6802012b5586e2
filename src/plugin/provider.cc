#include "plugin/provider.h"

#include "base/error.h"
#include "mlir/module.h"
#include "onnx/writer.h"
#include "plugin/claims.h"
#include "plugin/context_node.h"
#include "plugin/payload.h"
#include "plugin/view.h"

namespace ingot::plugin {
namespace {

Provider& Own(OrtEp* self) { return *static_cast<Provider*>(self); }

std::string CompatibilityInfo(Compute compute) {
  return fmt::format("{}; {:x}", kPayloadFormat, std::hash<std::string>()(Stamp(compute)));
}

}  // namespace

Provider::Provider(Settings settings, const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION},
      settings_(std::move(settings)),
      logger_(logger),
      compatibility_(CompatibilityInfo(settings_.compute.value_or(Compute::kFp32))) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return Guarded(ORT_INVALID_GRAPH, [&] { Own(self).Claim(Ort::ConstGraph(graph), support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** partitions, OrtNode** context_nodes) noexcept {
    return Guarded(ORT_INVALID_GRAPH, [&] {
      for (size_t i = 0; i < count; ++i) {
        partitions[i] =
            Own(self)
                .CompileOne(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]), context_nodes + i)
                .release();
      }
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** partitions, size_t count) noexcept {
    for (OrtNodeComputeInfo* partition : std::span(partitions, count)) {
      delete static_cast<Partition*>(partition);
    }
  };
  GetCompiledModelCompatibilityInfo = [](OrtEp* self, const OrtGraph*) noexcept {
    return Own(self).compatibility_.c_str();
  };
}

OrtCompiledModelCompatibility Provider::Compatibility(std::string_view info) {
  for (const Compute compute : {Compute::kFp32, Compute::kInt16, Compute::kInt8}) {
    if (info == CompatibilityInfo(compute))
      return OrtCompiledModelCompatibility_EP_SUPPORTED_OPTIMAL;
  }
  return info.starts_with(fmt::format("{};", kPayloadFormat))
             ? OrtCompiledModelCompatibility_EP_SUPPORTED_PREFER_RECOMPILATION
             : OrtCompiledModelCompatibility_EP_UNSUPPORTED;
}

void Provider::Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) const {
  for (const std::vector<const OrtNode*>& nodes : Claims(graph, Ort::Logger(logger_))) {
    // A partition keeps its own constants. Those that a context node reads are its inputs.
    const OrtNodeFusionOptions options{ORT_API_VERSION, !IsOurContext(Ort::ConstNode(nodes[0]))};
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(),
                                                                        nodes.size(), &options));
  }
}

std::unique_ptr<Partition> Provider::CompileOne(Ort::ConstGraph graph, Ort::ConstNode fused,
                                                OrtNode** context_node) {
  if (const Ort::ConstNode first = graph.GetNodes()[0]; IsOurContext(first)) {
    return std::make_unique<Partition>(Restore(graph, first), first, fused);
  }
  OnnxModel model = ReadPartition(graph, fused);
  if (!settings_.mlir_folder.empty()) DumpMlir(graph, model);
  Container payload = CompiledPayload(std::move(model), settings_.compute.value_or(Compute::kFp32),
                                      graph.GetModelPath());
  if (settings_.context.is_wanted) {
    *context_node =
        MakeContextNode(fused, payload, settings_.context, graph.GetModelPath()).release();
  }
  return std::make_unique<Partition>(std::move(payload), fused, fused);
}

Container Provider::Restore(Ort::ConstGraph graph, Ort::ConstNode context) const {
  if (settings_.context.is_wanted) throw DataError("the model is compiled already");
  Container payload = ReadContextNode(context, settings_.context, graph.GetModelPath());
  const Compute compute = settings_.compute.value_or(ParseCompute(payload.Text("compute")));
  if (payload.Has("stamp") && payload.Text("stamp") == Stamp(compute)) return payload;
  return CompiledPayload(SourceOf(payload), compute, graph.GetModelPath());
}

void Provider::DumpMlir(Ort::ConstGraph graph, OnnxModel model) {
  // Torch-MLIR lowers many operators only from this opset on.
  constexpr int kOldestLowered = 17;
  CopyTypes(graph, model.graph);
  OnnxDocument document = WriteOnnx(model);
  std::vector<std::string> notes;
  try {
    if (document.opset() < kOldestLowered) document.ConvertOpset(kOldestLowered);
  } catch (const Error& error) {
    notes.emplace_back(error.what());
  }
  const auto path = settings_.mlir_folder / fmt::format("partition_{}.mlir", dumped_++);
  std::ranges::move(mlir::WriteModule(document, path), std::back_inserter(notes));
  for (const std::string& note : notes) {
    const std::string message = fmt::format("{}: {}", path.string(), note);
    ORT_CXX_LOG(Ort::Logger(logger_), ORT_LOGGING_LEVEL_WARNING, message.c_str());
  }
}

}  // namespace ingot::plugin
