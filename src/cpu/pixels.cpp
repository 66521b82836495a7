#include "cpu/pixels.hpp"

#include <algorithm>
#include <cstring>

namespace foveal::cpu {

void copy_pixels(const std::uint8_t* from, std::int64_t from_step, std::uint8_t* to,
                 std::int64_t to_step, std::int64_t count, int bytes) {
  if (from_step == bytes && to_step == bytes) {
    std::memcpy(to, from, count * bytes);
    return;
  }
  with_pixel_bytes(bytes, [=]<std::size_t kBytes>() {
    for (std::int64_t x = 0; x < count; ++x)
      std::memcpy(to + x * to_step, from + x * from_step, kBytes);
  });
}

void repeat_pixel(const std::uint8_t* pixel, std::uint8_t* to, std::int64_t count, int bytes) {
  if (std::equal(pixel + 1, pixel + bytes, pixel))
    return void(std::memset(to, *pixel, count * bytes));
  constexpr std::int64_t kSingly = 32;
  copy_pixels(pixel, 0, to, bytes, std::min(count, kSingly), bytes);
  for (std::int64_t done = kSingly; done < count; done *= 2)
    std::memcpy(to + done * bytes, to, std::min(done, count - done) * bytes);
}

}  // namespace foveal::cpu
