// The library that ONNX Runtime loads. The provider itself is in libingot.

#include "plugin/factory.h"

extern "C" {

OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* host,
                             const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t most,
                             size_t* count) {
  return ingot::plugin::CreateFactories(*host, {factories, most}, *count);
}

OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  ingot::plugin::ReleaseFactory(factory);
  return nullptr;
}
}
