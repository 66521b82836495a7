// Reads a scan, and draws its pillars and boxes from above. A few rules stand in for the network.
#include <algorithm>
#include <array>
#include <cmath>
#include <foveal/foveal.hpp>
#include <foveal/io.hpp>
#include <iostream>
#include <vector>

namespace fv = foveal;
namespace lidar = foveal::lidar;

namespace {

constexpr int kSide = 320;
constexpr int kCells = kSide * kSide;
constexpr int kZoom = 3;
constexpr int kPlaces = 32;
constexpr float kCell = 0.32F;
constexpr float kReach = kSide * kCell / 2;
constexpr lidar::Grid kGrid{{-kReach, -kReach, -4}, {kReach, kReach, 6}, {kCell, kCell, 10}};

template <class T = float>
T* numbers(const fv::Tensor& on_host) {
  return static_cast<T*>(on_host.data());
}

/// The encoder: how tall each pillar's points stand, plus a little so that all pillars show.
fv::Tensor encode(const lidar::Voxels& voxels) {
  const fv::Tensor features = lidar::pillar_features(voxels, kGrid, {.features = 9});
  const fv::Tensor above_mean = features.at(2, 6).reshape({-1, 1, kPlaces, 1});
  const fv::MinMax range = fv::min_max(above_mean);
  return range.max - range.min + 0.01;
}

/// The backbone and heads: a box around each clump of pillars as tall as a person or a car.
/// Its channels are the heatmap, offset (2), z, dim (3) and rot (2).
fv::Tensor predict(const fv::Tensor& canvas) {
  constexpr int kWindow = 7;
  std::vector<float> heads(9 * kCells);
  const float* heights = numbers(canvas);
  for (int cell = 0; cell < kCells; ++cell) {
    const auto channel = [&](int k) -> float& { return heads[k * kCells + cell]; };
    channel(0) = -10;
    const int x = cell % kSide, y = cell / kSide;
    if (heights[cell] < 0.6F || std::min(x, y) < kWindow || std::max(x, y) >= kSide - kWindow)
      continue;
    float n = 0, sx = 0, sy = 0, xx = 0, xy = 0, yy = 0, tallest = 0;
    for (int dy = -kWindow; dy <= kWindow; ++dy) {
      for (int dx = -kWindow; dx <= kWindow; ++dx) {
        const float height = heights[cell + dy * kSide + dx];
        tallest = std::max(tallest, height);
        if (height > 0.4F) n += 1, sx += dx, sy += dy, xx += dx * dx, xy += dx * dy, yy += dy * dy;
      }
    }
    sx /= n, sy /= n, xx = xx / n - sx * sx, xy = xy / n - sx * sy, yy = yy / n - sy * sy;
    const float yaw = std::atan2(2 * xy, xx - yy) / 2, lean = std::hypot(xx - yy, 2 * xy);
    channel(0) = tallest < 2.2F ? std::log(2 * n) : -10;
    channel(1) = sx + 0.5F, channel(2) = sy + 0.5F;
    channel(4) = std::log(kCell * std::sqrt(6 * (xx + yy + lean) + 4));
    channel(5) = std::log(kCell * std::sqrt(6 * (xx + yy - lean) + 4));
    channel(6) = std::log(tallest);
    channel(7) = std::sin(yaw), channel(8) = std::cos(yaw);
  }
  const fv::Tensor result = fv::Tensor::empty({9, kSide, kSide}, fv::DType::float32);
  std::copy(heads.begin(), heads.end(), numbers(result));
  return result;
}

void draw_box(const fv::Tensor& picture, const float* box) {
  const float c = std::cos(box[6]), s = std::sin(box[6]);
  const auto dot = [&](float along, float across) {
    const float x = box[0] + c * along * box[3] - s * across * box[4];
    const float y = box[1] + s * along * box[3] + c * across * box[4];
    const auto pixel = [](float at) {
      return std::clamp(static_cast<int>((at + kReach) / kCell * kZoom), 0, kSide * kZoom - 1);
    };
    const std::array<std::uint8_t, 3> colour{255, 140, 0};
    const int at = 3 * (pixel(y) * kSide * kZoom + pixel(x));
    std::copy(colour.begin(), colour.end(), numbers<std::uint8_t>(picture) + at);
  };
  for (int step = -100; step <= 100; ++step) {
    for (const float side : {-0.5F, 0.5F}) dot(step / 200.0F, side), dot(side, step / 200.0F);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: birds_eye SCAN PICTURE\n";
    return 1;
  }
  const fv::Device device = fv::fastest_device();
  const fv::Tensor scan = fv::read_points(argv[1], {.device = device});
  // A fourth column of any kind, as the features expect.
  const fv::Tensor points =
      scan.shape()[1] > 3 ? scan.slice(1, {.stop = 4}) : fv::pad(scan, 0, 0, 0, 1);
  const lidar::Voxels voxels = lidar::voxelize(
      points, kGrid,
      {.max_points = kPlaces, .max_voxels = 40'000, .sample = lidar::Sample::spread});
  const fv::Tensor canvas = lidar::scatter_to_bev(encode(voxels), voxels.coords, kGrid).to("cpu");

  const fv::Tensor heads = predict(canvas).to(device);
  const auto head = [&](int first, int end) { return heads.slice(0, {first, end}); };
  const lidar::Detections found =
      lidar::decode_centerpoint(head(0, 1), head(1, 3), head(3, 4), head(4, 7), head(7, 9), {},
                                {.grid = kGrid,
                                 .convention = lidar::Convention::mmdet3d,
                                 .score_threshold = 0.5,
                                 .iou_threshold = 0,
                                 .max_candidates = 10'000})
          .trim();

  const fv::Tensor shades =
      fv::convert(fv::pow(canvas.at(0, 0), 0.25), fv::DType::uint8, {.scale = 200});
  const fv::Tensor picture =
      fv::convert_color(fv::resize(shades, {.width = kSide * kZoom,
                                            .height = kSide * kZoom,
                                            .interpolation = fv::Interpolation::nearest}),
                        fv::Color::gray, fv::Color::rgb);
  const fv::Tensor boxes = found.boxes.to("cpu");
  for (int i = 0; i < boxes.shape()[0]; ++i) draw_box(picture, numbers(boxes) + 7 * i);
  // With y going up.
  fv::write_image(argv[2], picture.slice(0, {.step = -1}));
  std::cout << scan.shape()[0] << " points, " << voxels.trim().counts.shape()[0] << " pillars, "
            << boxes.shape()[0] << " boxes\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
