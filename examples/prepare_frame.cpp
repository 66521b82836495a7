// Turns a camera's NV12 frame into a model's input, on the fastest device present.
#include <cmath>
#include <cstdint>
#include <foveal/foveal.hpp>
#include <iostream>
#include <vector>

namespace fv = foveal;

int main() try {
  const auto prepare = fv::fuse([](const fv::Tensor& frame) {
    const auto rgb =
        fv::convert_color(frame, fv::Color::nv12, fv::Color::rgb, {.matrix = fv::Matrix::bt709});
    const auto small = fv::resize(rgb, {.width = 640, .height = 640});
    return fv::to_planar(fv::normalize(small, {.mean = {124, 116, 104}, .std = {58, 57, 57}}));
  });

  // A gray 1080p frame in the caller's own memory: 1080 rows of luma, then 540 of chroma.
  std::vector<std::uint8_t> bytes(std::size_t{1620} * 1920, 128);
  const auto frame =
      fv::Tensor::wrap(bytes.data(), {1620, 1920}, {}, fv::DType::uint8).to(fv::fastest_device());
  std::cout << prepare.plan({frame}).text << '\n';

  const fv::Tensor input = prepare(frame);
  const fv::Mapping mapping = input.map(fv::Access::read);
  const float red = *static_cast<const float*>(mapping.host().data());
  std::cout << fv::to_string(input.shape()) << " on " << input.device().name() << ", starting with "
            << red << '\n';
  // Luma 128 is gray 130.
  return std::abs(red - (130.0 - 124) / 58) < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
