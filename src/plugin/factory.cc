#include "plugin/factory.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/error.h"
#include "plugin/provider.h"

namespace ingot::plugin {
namespace {

// The minor number of a release is the version of its API. Asking an older host for ours would
// have it print a complaint and give null.
bool IsNewEnough(std::string_view release) {
  const std::vector<std::string_view> parts = absl::StrSplit(release, '.');
  std::pair version(0, 0);
  return parts.size() > 1 && absl::SimpleAtoi(parts[0], &version.first) &&
         absl::SimpleAtoi(parts[1], &version.second) && version >= std::pair(1, ORT_API_VERSION);
}

// Without an allocator of its own, the provider gets plain host memory and no copy nodes.
OrtStatus* ListDevices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                       OrtEpDevice** listed, size_t most, size_t* listed_count) noexcept {
  *listed_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (most == 0 || Ort::ConstHardwareDevice(device).Type() != OrtHardwareDeviceType_CPU) continue;
    *listed_count = 1;
    return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, listed);
  }
  return nullptr;
}

OrtStatus* CreateProvider(OrtEpFactory*, const OrtHardwareDevice* const*,
                          const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                          const OrtLogger* logger, OrtEp** provider) noexcept {
  return Guarded(ORT_INVALID_ARGUMENT, [&] {
    *provider = std::make_unique<Provider>(Settings::From(options), logger).release();
  });
}

OrtStatus* Validate(OrtEpFactory*, const OrtHardwareDevice* const*, size_t, const char* info,
                    OrtCompiledModelCompatibility* answer) noexcept {
  return Guarded(ORT_INVALID_ARGUMENT, [&] { *answer = Provider::Compatibility(info); });
}

// The host calls these without asking whether they are set.
template <class Made, class... Arguments>
OrtStatus* MakeNothing(OrtEpFactory*, Arguments..., Made** made) noexcept {
  *made = nullptr;
  return nullptr;
}

OrtEpFactory NewFactory() {
  OrtEpFactory factory{ORT_API_VERSION};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "ingot"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return INGOT_VERSION; };
  factory.GetSupportedDevices = ListDevices;
  factory.CreateEp = CreateProvider;
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.ValidateCompiledModelCompatibilityInfo = Validate;
  factory.CreateAllocator =
      MakeNothing<OrtAllocator, const OrtMemoryInfo*, const OrtKeyValuePairs*>;
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = MakeNothing<OrtDataTransferImpl>;
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateSyncStreamForDevice =
      MakeNothing<OrtSyncStreamImpl, const OrtMemoryDevice*, const OrtKeyValuePairs*>;
  return factory;
}

}  // namespace

OrtStatus* CreateFactories(const OrtApiBase& host, std::span<OrtEpFactory*> factories,
                           size_t& count) noexcept {
  count = 0;
  const OrtApi* api = IsNewEnough(host.GetVersionString()) ? host.GetApi(ORT_API_VERSION) : nullptr;
  if (api == nullptr) {
    std::array<char, 128> message{};
    fmt::format_to_n(message.data(), message.size() - 1,
                     "ingot needs ONNX Runtime 1.{} or newer, not {}", ORT_API_VERSION,
                     host.GetVersionString());
    return host.GetApi(1)->CreateStatus(ORT_FAIL, message.data());
  }
  Ort::InitApi(api);
  return Guarded(ORT_FAIL, [&] {
    if (factories.empty()) throw UsageError("the host has no room for a factory");
    factories[count++] = std::make_unique<OrtEpFactory>(NewFactory()).release();
  });
}

void ReleaseFactory(OrtEpFactory* factory) noexcept { delete factory; }

}  // namespace ingot::plugin
