#pragma once

#include <onnxruntime_c_api.h>

#include <span>

namespace ingot::plugin {

// Refuses a host that is older than the headers that this was built with.
OrtStatus* CreateFactories(const OrtApiBase& host, std::span<OrtEpFactory*> factories,
                           size_t& count) noexcept;
void ReleaseFactory(OrtEpFactory* factory) noexcept;

}  // namespace ingot::plugin
