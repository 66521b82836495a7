#include "cpu/warp/lens.hpp"

#include <algorithm>
#include <limits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/warp/lens.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;

HWY_INLINE Vector all(double value) { return hn::Set(Tag(), value); }

HWY_INLINE Vector times_row(const double* row, Vector x, Vector y) {
  return all(row[0]) * x + (all(row[1]) * y + all(row[2]));
}

/// 1 + terms[0] * x + terms[1] * x^2 + ...
template <std::size_t kCount>
HWY_INLINE Vector series(Vector x, const std::array<double, kCount>& terms) {
  Vector sum = all(terms.back());
#pragma GCC unroll 16
  for (std::size_t i = kCount - 1; i > 0; --i) sum = sum * x + all(terms[i - 1]);
  return sum * x + all(1);
}

/// atan(r) / r from r^2, to 1e-10. Halving the angle twice makes its series short.
HWY_INLINE Vector angle_over_radius(Vector square) {
  const Vector first = all(1) / (all(1) + hn::Sqrt(all(1) + square));
  const Vector both = first / (all(1) + hn::Sqrt(all(1) + square * first * first));
  constexpr std::array kTerms{-1 / 3.0,  1 / 5.0,  -1 / 7.0,  1 / 9.0,  -1 / 11.0, 1 / 13.0,
                              -1 / 15.0, 1 / 17.0, -1 / 19.0, 1 / 21.0, -1 / 23.0};
  return all(4) * both * series(square * both * both, kTerms);
}

}  // namespace

void trace_row(const warp::Camera& given, std::int64_t row, std::int64_t width, float* xs,
               float* ys) {
  constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
  const warp::Camera camera = given;
  const auto& k = camera.coefficients;
  const bool rational = k[5] != 0 || k[6] != 0 || k[7] != 0;
  const bool tilted = camera.sensor[6] != 0 || camera.sensor[7] != 0 || camera.sensor[8] != 1;
  const Vector down = all(static_cast<double>(row));
  Vector across = hn::Iota(Tag(), 0);
  for (std::int64_t at = 0; at < width; at += kLanes, across = across + all(kLanes)) {
    const Vector depth = times_row(&camera.rays[6], across, down);
    const Vector per_depth = all(1) / depth;
    const Vector x = times_row(camera.rays.data(), across, down) * per_depth;
    const Vector y = times_row(&camera.rays[3], across, down) * per_depth;
    const Vector square = x * x + y * y;
    Vector u;
    Vector v;
    if (camera.fisheye) {
      const Vector ratio = angle_over_radius(square);
      const Vector seen = ratio * series<4>(ratio * ratio * square, {k[0], k[1], k[2], k[3]});
      const Vector scale =
          hn::IfThenElse(depth > all(0), seen, all(std::numeric_limits<double>::quiet_NaN()));
      u = x * scale;
      v = y * scale;
    } else {
      Vector scale = series<3>(square, {k[0], k[1], k[4]});
      if (rational) scale = scale / series<3>(square, {k[5], k[6], k[7]});
      scale = scale + all(2 * k[2]) * y + all(2 * k[3]) * x;
      u = x * scale + square * (all(k[3] + k[8]) + all(k[9]) * square);
      v = y * scale + square * (all(k[2] + k[10]) + all(k[11]) * square);
    }
    const Vector zoom = tilted ? all(1) / times_row(&camera.sensor[6], u, v) : all(1);
    const auto store = [&](const double* sensor_row, float* to) HWY_ATTR {
      const hn::Rebind<float, Tag> floats;
      const auto position = hn::DemoteTo(floats, times_row(sensor_row, u, v) * zoom);
      if (at + kLanes <= width) return hn::StoreU(position, floats, to + at);
      std::array<float, kLanes> last;
      hn::StoreU(position, floats, last.data());
      std::copy_n(last.begin(), width - at, to + at);
    };
    store(camera.sensor.data(), xs);
    store(&camera.sensor[3], ys);
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

void warp::trace_rays(const Camera& camera, std::int64_t y, std::int64_t width, float* xs,
                      float* ys) {
  FOVEAL_DISPATCH(trace_row)(camera, y, width, xs, ys);
}

}  // namespace foveal::cpu
#endif
