#include <cstdint>

#include "check_pcd.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  foveal::test::check_pcd({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
