// Video frames: where their samples lie (frames.cpp), and what they mean (video.cpp).
#pragma once

#include <string_view>

#include "ops/color/spaces.hpp"

namespace foveal::ops {

inline bool is_video(Color color) { return color >= Color::nv12 && color <= Color::uyvy; }
inline bool is_packed_video(Color color) { return color == Color::yuyv || color == Color::uyvy; }

struct Coding {
  Matrix matrix;
  Range range;
};

/// As the caller gave it: one image, or Planes.
struct Frame {
  NodeRef first;
  NodeRef second;
  NodeRef third;
};

/// The y, u and v planes, all at full size. `name` is the format's.
Channels video_planes(const Frame& frame, Color format, std::string_view name);

/// The inverse, from rgb_to_yuv()'s planes: the frame as one image.
NodeRef pack_frame(Channels planes, Color format, std::string_view name);

/// The y, u and v planes at full size, in the form that the packing of `format` takes.
Channels rgb_to_yuv(const Channels& rgb, Color format, const Coding& coding);
/// The red, green and blue planes.
Channels yuv_to_rgb(Channels planes, const Coding& coding);

}  // namespace foveal::ops
