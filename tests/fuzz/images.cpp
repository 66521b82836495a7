#include <cstdint>

#include "foveal/io.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    foveal::read_image(std::as_bytes(std::span(bytes, size)));
  } catch (const foveal::FileError&) {
  }
  return 0;
}
