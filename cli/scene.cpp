#include "scene.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace foveal::cli {
namespace {

using Rgb = std::array<float, 3>;

constexpr float kRight = Scene::kWidth;
constexpr float kBottom = Scene::kHeight;
constexpr float kMiddle = kRight / 2;
constexpr float kHorizon = 600;
constexpr Rgb kWhite{246, 244, 236};
constexpr Rgb kDark{30, 32, 38};

Rgb mix(const Rgb& a, const Rgb& b, float t) {
  return {a[0] + (b[0] - a[0]) * t, a[1] + (b[1] - a[1]) * t, a[2] + (b[2] - a[2]) * t};
}

/// Paints shapes with smooth edges, in coordinates that can be moved and scaled.
class Painter {
 public:
  explicit Painter(const Tensor& image) : pixels_(static_cast<std::uint8_t*>(image.data())) {}

  /// For an object that stands `side` road half-widths from the centre line. `nearness` is 0 at
  /// the horizon and 1 at the bottom of the frame, where one unit is one pixel.
  Painter on_ground(float side, float nearness) const {
    Painter moved = *this;
    moved.x_ = kMiddle + side * nearness * 800;
    moved.y_ = kHorizon + nearness * (kBottom - kHorizon);
    moved.scale_ = nearness;
    return moved;
  }

  /// `depth(x, y)` is how far inside the shape a point of the box lies.
  template <class Depth>
  void fill(float left, float top, float right, float bottom, const Rgb& color, Depth depth) const {
    const auto pixel = [](float at, float end) {
      return static_cast<int>(std::clamp(at, 0.F, end));
    };
    const int x_end = pixel(x_ + right * scale_ + 1, kRight);
    const int y_end = pixel(y_ + bottom * scale_ + 1, kBottom);
    for (int y = pixel(y_ + top * scale_, kBottom); y < y_end; ++y) {
      for (int x = pixel(x_ + left * scale_, kRight); x < x_end; ++x) {
        const float inside =
            depth((static_cast<float>(x) - x_) / scale_, (static_cast<float>(y) - y_) / scale_);
        const float cover = std::clamp(inside * scale_ + 0.5F, 0.F, 1.F);
        std::uint8_t* target = pixels_ + 3 * (std::int64_t{y} * Scene::kWidth + x);
        for (int c = 0; c < 3 && cover > 0; ++c) {
          const float old = target[c];
          target[c] = static_cast<std::uint8_t>(old + (color[c] - old) * cover);
        }
      }
    }
  }

  void box(float left, float top, float right, float bottom, float radius, const Rgb& color) const {
    fill(left, top, right, bottom, color, [=](float x, float y) {
      const float dx = std::max({left + radius - x, x - right + radius, 0.F});
      const float dy = std::max({top + radius - y, y - bottom + radius, 0.F});
      return radius - std::sqrt(dx * dx + dy * dy);
    });
  }

  void disc(float x, float y, float radius, const Rgb& color) const {
    box(x - radius, y - radius, x + radius, y + radius, radius, color);
  }

  /// A band of the ground that runs towards the horizon. See on_ground().
  void strip(float side, float half_width, float far, float near, const Rgb& color) const {
    const Painter ground = on_ground(0, 1);
    const float rise = kBottom - kHorizon;
    const float reach = (std::abs(side) + half_width) * near * 800;
    ground.fill(-reach, (far - 1) * rise, reach, (near - 1) * rise, color, [=](float x, float y) {
      const float unit = (1 + y / rise) * 800;
      return (half_width * unit - std::abs(x - side * unit)) / std::hypot(1.F, side * 2);
    });
  }

  void gradient(int top, int bottom, const Rgb& from, const Rgb& to) const {
    for (int y = top; y < bottom; ++y) {
      const Rgb color =
          mix(from, to, static_cast<float>(y - top) / static_cast<float>(bottom - top));
      std::uint8_t* row = pixels_ + std::int64_t{y} * Scene::kWidth * 3;
      for (int i = 0; i < Scene::kWidth * 3; ++i) row[i] = static_cast<std::uint8_t>(color[i % 3]);
    }
  }

 private:
  std::uint8_t* pixels_;
  float x_ = 0;
  float y_ = 0;
  float scale_ = 1;
};

void paint_ridge(const Painter& painter, float height, float period, const Rgb& color) {
  painter.fill(0, kHorizon - 2 * height, kRight, kHorizon, color, [=](float x, float y) {
    const float t = x / period;
    const float peaks = 1.3F - 0.7F * std::abs(std::sin(t)) + 0.25F * std::sin(2.7F * t + 1);
    return (y - kHorizon + height * peaks) * 0.7F;
  });
}

void paint_cloud(const Painter& painter, float x, float y) {
  painter.box(x - 130, y, x + 130, y + 56, 28, kWhite);
  painter.disc(x - 45, y + 5, 44, kWhite);
  painter.disc(x + 25, y - 6, 58, kWhite);
}

void paint_tree(const Painter& painter) {
  painter.box(-22, -260, 22, 0, 6, {96, 66, 44});
  painter.disc(-85, -300, 110, {38, 104, 58});
  painter.disc(85, -310, 110, {46, 120, 62});
  painter.disc(0, -420, 135, {62, 140, 70});
}

void paint_car(const Painter& painter) {
  constexpr Rgb kPaint{208, 44, 40};
  painter.box(-250, -22, 250, 14, 18, {48, 50, 56});
  painter.box(-175, -340, 175, -150, 60, kPaint);
  painter.box(-145, -315, 145, -215, 34, {150, 196, 224});
  for (const float x : {-170.F, 170.F}) painter.box(x - 42, -90, x + 42, 0, 18, kDark);
  painter.box(-230, -215, 230, -52, 42, kPaint);
  painter.box(-234, -92, 234, -48, 18, {66, 68, 76});
  for (const float x : {-165.F, 165.F}) painter.box(x - 44, -180, x + 44, -140, 14, {255, 190, 90});
  painter.box(-62, -150, 62, -108, 6, kWhite);
}

}  // namespace

Scene::Scene() : landscape_(Tensor::empty({kHeight, kWidth, 3}, DType::uint8)) {
  const Painter painter(landscape_);
  const int horizon = static_cast<int>(kHorizon);
  painter.gradient(0, horizon, {58, 124, 208}, {252, 222, 184});
  painter.disc(1430, 220, 92, {255, 226, 120});
  paint_cloud(painter, 380, 150);
  paint_cloud(painter, 960, 220);
  paint_ridge(painter, 190, 210, {126, 142, 184});
  paint_ridge(painter, 80, 300, {84, 124, 128});
  painter.gradient(horizon, kHeight, {156, 184, 104}, {78, 142, 62});
  painter.strip(0, 1, 0, 1, {82, 84, 92});
  for (const float side : {-0.93F, 0.93F}) painter.strip(side, 0.02F, 0, 1, kWhite);
  for (const float nearness : {0.08F, 0.13F, 0.22F, 0.38F, 0.68F}) {
    paint_tree(painter.on_ground(-1.45F, nearness));
    paint_tree(painter.on_ground(1.7F, nearness * 0.85F));
  }
}

Tensor Scene::frame(float time) const {
  Tensor image = Tensor::empty(landscape_.shape(), DType::uint8);
  image.copy_from(landscape_);
  const Painter painter(image);
  for (int dash = 1; dash < 24; ++dash) {
    const float distance = static_cast<float>(dash) - time + 0.1F;
    painter.strip(0, 0.018F, 1 / (distance + 0.45F), 1 / distance, {250, 208, 80});
  }
  paint_car(painter.on_ground(0.46F, 0.75F - 0.35F * time));
  return image;
}

}  // namespace foveal::cli
