#include "models/families.h"

namespace ingot {

Family FamilyOf(const Json& config) {
  const auto type = Require<std::string>(config, "model_type");
  if (type == "bert") return Bert;
  throw DataError("checkpoints of the family {:?} are not supported; its ONNX export may work",
                  type);
}

}  // namespace ingot
