// Where rays land behind a lens, in float64.
#pragma once

#include <array>
#include <cstdint>

namespace foveal::cpu::warp {

struct Camera {
  /// From a pixel (x, y, 1) of the ideal camera to its ray.
  std::array<double, 9> rays;
  /// From a distorted point on the plane z = 1 to a pixel of the sensor, which may be tilted.
  std::array<double, 9> sensor;
  bool fisheye;
  /// In OpenCV's order: k1, k2, p1, p2, k3 to k6 and s1 to s4; or for a fisheye, k1 to k4.
  std::array<double, 12> coefficients;
};

/// The sensor positions of exactly `width` pixels of row `y`.
void trace_rays(const Camera& camera, std::int64_t y, std::int64_t width, float* xs, float* ys);

}  // namespace foveal::cpu::warp
