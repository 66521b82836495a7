#include <cstdint>

#include "foveal/io.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  // Without the pool, tensors have their exact sizes, so the sanitizer sees small overruns.
  foveal::set_memory_cache_limit({}, 0);
  try {
    foveal::read_image(std::as_bytes(std::span(bytes, size)));
  } catch (const foveal::FileError&) {
  }
  return 0;
}
