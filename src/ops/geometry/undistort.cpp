// undistort_maps. Maps are made once for each camera, so the host computes them for every device.
#include <algorithm>
#include <cmath>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "cpu/threads.hpp"
#include "cpu/warp/lens.hpp"
#include "foveal/warp.hpp"
#include "gpu/kernels/warp/matrices.h"
#include "ops/geometry/warping.hpp"

namespace foveal {
namespace ops::undistort {
namespace {

using warping::kIdentity;
using warping::Matrix;
constexpr std::int64_t kTaskPixels = 1 << 15;

/// An argument, as one run of numbers for all cameras or one for each.
class PerCamera {
 public:
  /// `rank` is that of one camera's numbers.
  PerCamera(std::string_view name, const Values& given, int rank) : name_(name) {
    if (given.tensor()) fail("{} must be numbers on the host, got a tensor", name);
    for (const Number number : given.numbers()) {
      if (!std::isfinite(numbers_.emplace_back(number.value())))
        fail("{} must be finite, got {}", name, number.value());
    }
    shape_ = given.shape() ? *given.shape() : Dims{std::ssize(numbers_)};
    // OpenCV gives one camera's coefficients as a row or as a column.
    if (rank == 1 && shape_.size() == 2 && (shape_[0] == 1 || shape_[1] == 1))
      shape_ = {shape_.product()};
    batch_ = shape_.size() == rank + 1;
    one_ = Dims(std::span(shape_.begin() + (batch_ ? 1 : 0), shape_.end()));
  }

  bool is_batch() const { return batch_; }
  std::int64_t cameras() const { return batch_ ? shape_[0] : 1; }

  /// The shape (0) among `allowed` lets the argument be absent.
  void require(std::initializer_list<Dims> allowed, std::string_view in_words,
               std::int64_t count) const {
    if (std::find(allowed.begin(), allowed.end(), one_) == allowed.end()) {
      fail("{} must be {}, perhaps after an axis of cameras, got the shape {}", name_, in_words,
           shape_);
    }
    if (cameras() != 1 && cameras() != count)
      fail("{} must be for one camera or for all {}, got {}", name_, count, cameras());
  }

  std::span<const double> of(std::int64_t camera) const {
    return std::span(numbers_).subspan(cameras() == 1 ? 0 : camera * one_.product(),
                                       one_.product());
  }

  /// The first three columns.
  Matrix matrix(std::int64_t camera, Matrix if_absent) const {
    for (int i = 0; i < 9 && !numbers_.empty(); ++i)
      if_absent[i] = of(camera)[i / 3 * one_[1] + i % 3];
    return if_absent;
  }

 private:
  std::string_view name_;
  std::vector<double> numbers_;
  Dims shape_;
  Dims one_;
  bool batch_;
};

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result{};
  for (int i = 0; i < 9; ++i) {
    for (int k = 0; k < 3; ++k) result[i] += a[i / 3 * 3 + k] * b[3 * k + i % 3];
  }
  return result;
}

/// The homography onto a sensor that is turned by these angles, in radians.
Matrix tilt(double x, double y) {
  const Matrix turn = product({std::cos(y), 0, -std::sin(y), 0, 1, 0, std::sin(y), 0, std::cos(y)},
                              {1, 0, 0, 0, std::cos(x), std::sin(x), 0, -std::sin(x), std::cos(x)});
  return product({turn[8], 0, -turn[2], 0, turn[8], -turn[5], 0, 0, 1}, turn);
}

cpu::warp::Camera camera_of(const Matrix& own, std::span<const double> distortion,
                            const Matrix& ideal, Lens model) {
  if (own[0] == 0 || own[4] == 0) fail("the focal lengths of camera_matrix must not be 0");
  if (warping::is_singular(ideal)) fail("new_camera_matrix times rotation must not be singular");
  cpu::warp::Camera camera{
      {}, {own[0], 0, own[2], 0, own[4], own[5], 0, 0, 1}, model == Lens::fisheye, {}};
  dialect::invert_matrix(ideal.data(), camera.rays.data());
  std::copy_n(distortion.begin(), std::min(distortion.size(), camera.coefficients.size()),
              camera.coefficients.begin());
  if (distortion.size() == 14)
    camera.sensor = product(camera.sensor, tilt(distortion[12], distortion[13]));
  return camera;
}

std::array<Tensor, 2> make_maps(const Values& camera_matrix, const Values& distortion,
                                const UndistortOptions& options) {
  const std::int64_t width = options.width;
  const std::int64_t height = options.height;
  if (std::min(width, height) < 1 || std::max(width, height) > kMaxImageSide)
    fail("width and height must be 1 to {}, got {}x{}", kMaxImageSide, width, height);
  const PerCamera own("camera_matrix", camera_matrix, 2);
  const PerCamera lens("distortion", distortion, 1);
  const PerCamera rotation("rotation", options.rotation, 2);
  const PerCamera ideal("new_camera_matrix", options.new_camera_matrix, 2);
  const std::int64_t count =
      std::max({own.cameras(), lens.cameras(), rotation.cameras(), ideal.cameras()});
  own.require({{3, 3}}, "(3, 3)", count);
  rotation.require({{0}, {3, 3}}, "(3, 3)", count);
  ideal.require({{0}, {3, 3}, {3, 4}}, "(3, 3) or (3, 4)", count);
  if (options.model == Lens::fisheye) {
    lens.require({{0}, {4}}, "4 numbers for a fisheye", count);
  } else {
    lens.require({{0}, {4}, {5}, {8}, {12}, {14}}, "4, 5, 8, 12 or 14 numbers", count);
  }
  std::vector<cpu::warp::Camera> cameras;
  for (std::int64_t i = 0; i < count; ++i) {
    const Matrix matrix = own.matrix(i, kIdentity);
    cameras.push_back(camera_of(matrix, lens.of(i),
                                product(ideal.matrix(i, matrix), rotation.matrix(i, kIdentity)),
                                options.model));
  }

  const bool batch = own.is_batch() || lens.is_batch() || rotation.is_batch() || ideal.is_batch();
  const Dims shape = batch ? Dims{count, height, width} : Dims{height, width};
  const std::array maps{Tensor::empty(shape, DType::float32), Tensor::empty(shape, DType::float32)};
  const std::int64_t task_rows = divide_up(kTaskPixels, width);
  cpu::run_tasks(divide_up(count * height, task_rows), [&](cpu::Tasks& tasks) {
    for (std::int64_t task = 0; tasks.next(task);) {
      const std::int64_t end = std::min((task + 1) * task_rows, count * height);
      for (std::int64_t row = task * task_rows; row < end; ++row) {
        cpu::warp::trace_rays(cameras[row / height], row % height, width,
                              static_cast<float*>(maps[0].data()) + row * width,
                              static_cast<float*>(maps[1].data()) + row * width);
      }
    }
  });
  return {maps[0].to(options.device), maps[1].to(options.device)};
}

}  // namespace
}  // namespace ops::undistort

std::array<Tensor, 2> undistort_maps(const Values& camera_matrix, const Values& distortion,
                                     const UndistortOptions& options) {
  try {
    return ops::undistort::make_maps(camera_matrix, distortion, options);
  } catch (const InvalidArgument& error) {
    fail("undistort_maps: {}", error.what());
  }
}

}  // namespace foveal
