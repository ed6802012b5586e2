// Stands in for the count that reads cgroups, which needs a library that is not built for Arm here.

#include <cstddef>
#include <thread>

namespace ingot {

size_t UsableCpus() { return std::thread::hardware_concurrency(); }

}  // namespace ingot
