// Copies between boxes of elements with any strides.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/strips.hpp"
#include "cpu/volume/loops.hpp"

namespace foveal::cpu::volumes {

inline std::int64_t product(const Triple& counts) { return counts[0] * counts[1] * counts[2]; }

/// Memory that grows as needed, starts as zeros, and has room for whole vectors past its end.
class Floats {
 public:
  float* reserve(std::int64_t count);

 private:
  Workspace memory_;
  std::int64_t capacity_ = -1;
};

/// Where a box of elements of `size` bytes lies. Strides are in bytes.
struct Grid {
  std::uint8_t* start;
  Triple strides;
  int size;

  static Grid packed(const void* start, const Triple& counts, int size);
  bool is_packed(const Triple& counts) const;
};

/// Neither this nor a Converter touches a byte outside the boxes.
void copy(const Grid& from, const Grid& to, const Triple& counts);

/// The same, around the caches where that pays.
void stream(Streamer& streamer, const Grid& from, const Grid& to, const Triple& counts);

/// Copies through a stage that changes the type.
class Converter {
 public:
  explicit Converter(Stage stage) : stage_(stage) {}
  void run(const Grid& from, const Grid& to, const Triple& counts);

 private:
  Stage stage_;
  Floats before_;
  Floats after_;
};

}  // namespace foveal::cpu::volumes
