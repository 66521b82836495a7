// Where the planes of video frames lie.
#include "core/arithmetic.hpp"
#include "gpu/kernels/packing.h"
#include "ops/color/video.hpp"
#include "ops/moves.hpp"

namespace foveal::ops {
namespace frames {
namespace {

bool has_pairs(Color format) { return format <= Color::p010; }

/// Channel `c`, with each sample serving 2^across by 2^down pixels.
ViewOp spread(int across, int down, int c) {
  ViewOp map = identity_view(4);
  map.axes[1].shift = down;
  map.axes[2].shift = across;
  map.axes[3].follows = -1;
  map.starts[0][3] = c;
  return map;
}

/// `map`, starting in each image at `eighths` eighths of its `shapes` entry's height.
ViewOp from_row(ViewOp map, const std::vector<Dims>& shapes, int eighths) {
  const Dims start = map.starts[0];
  map.starts.clear();
  for (const Dims& shape : shapes) map.starts.emplace_back(start)[1] = shape[1] * eighths / 8;
  return map;
}

/// u or v, from rows in which they alternate.
ViewOp alternating(int component, int down, int c) {
  ViewOp map = spread(1, down, c);
  map.axes[2].step = 2;
  map.starts[0][2] = component;
  return map;
}

Channels split_packed(const NodeRef& given, Color format, std::string_view name) {
  const NodeRef pixels = Images("x", given).node();
  for (const Dims& shape : pixels->shapes) {
    if (shape[2] % 2 != 0) fail("a {} image has an even width, got {}", name, shape[2]);
  }
  const int luma = format == Color::yuyv ? 0 : 1;
  Channels planes{channel(pixels, luma)};
  const std::vector<Dims> shapes = planes[0]->shapes;
  // As pixels of four bytes, the pairs load in whole vectors. Lists cannot be reshaped.
  const Dims& shape = pixels->shape();
  const NodeRef pairs =
      given->list ? nullptr : reshape(given, {shape[0], shape[1], shape[2] / 2, 4}, given->dtype);
  for (const int component : {0, 1}) {
    planes.push_back(pairs ? view(pairs, spread(1, 0, 2 * component + 1 - luma), shapes)
                           : view(pixels, alternating(component, 0, 1 - luma), shapes));
  }
  return planes;
}

Channels split_stacked(const NodeRef& given, Color format, std::string_view name) {
  const NodeRef frames = Images("x", given).node();
  const bool whole = format == Color::yuv444;
  std::vector<Dims> shapes = frames->shapes;
  for (Dims& shape : shapes) {
    if (whole && shape[1] % 3 != 0) {
      fail("a yuv444 frame in one image has H * 3 rows, got {}", shape[1]);
    }
    if (!whole && (shape[1] % 3 != 0 || shape[2] % 2 != 0)) {
      fail(
          "one image of {} has H * 3 / 2 rows, with H and W even, got {} rows of {}; "
          "pass odd sizes as Planes",
          name, shape[1], shape[2]);
    }
    shape[1] = shape[1] / 3 * (whole ? 1 : 2);
  }
  NodeRef chroma = frames;
  if (format == Color::i420) {
    // Each row holds two rows of chroma. Without the luma, a frame with a pitch packs only those.
    std::vector<Dims> rows = shapes;
    std::vector<Dims> halves = shapes;
    for (Dims& shape : rows) shape[1] /= 2;
    for (Dims& shape : halves) shape[2] /= 2;
    chroma = make_node({ReshapeOp{},
                        {view(frames, from_row(identity_view(4), shapes, 8), std::move(rows))},
                        given->dtype,
                        std::move(halves),
                        given->list});
  }
  Channels planes{view(frames, identity_view(4), shapes)};
  for (const int component : {0, 1}) {
    const ViewOp map = has_pairs(format) ? from_row(alternating(component, 1, 0), shapes, 8)
                       : whole           ? from_row(spread(0, 0, 0), shapes, 8 + 8 * component)
                                         : from_row(spread(1, 1, 0), shapes, 4 * component);
    planes.push_back(view(chroma, map, shapes));
  }
  return planes;
}

/// `given` as images, which have `count` samples for each 2^shift by 2^shift pixels of `luma`.
NodeRef chroma_plane(std::string_view name, const NodeRef& given, const Node& luma, int count,
                     int shift) {
  require_type(fmt::format("the type of {}", name), given->dtype, std::array{luma.dtype});
  NodeRef chroma = Images(name, given).node();
  const std::int64_t channels = chroma->shape()[3];
  bool fits =
      channels <= count && chroma->list == luma.list && chroma->shape()[0] == luma.shape()[0];
  for (std::size_t i = 0; fits && i < luma.shapes.size(); ++i) {
    const Dims& shape = luma.shapes[i];
    fits = chroma->shapes[i][1] == divide_up(shape[1], 1 << shift) &&
           chroma->shapes[i][2] * channels == divide_up(shape[2], 1 << shift) * count;
  }
  if (fits) return chroma;
  const Dims& shape = luma.shape();
  fail("{} must be {} for each y plane: ({}, {}, {}) for {} of {}x{}, got {}", name,
       shift == 0 ? "as large" : "half as wide and high, rounded up,",
       divide_up(shape[1], 1 << shift), divide_up(shape[2], 1 << shift), count, shape[0], shape[2],
       shape[1], describe(*given));
}

Channels gather(const Frame& frame, Color format, std::string_view name) {
  if (is_packed_video(format)) fail("a {} frame is one (H, W, 2) image, not Planes", name);
  if (!frame.second || has_pairs(format) == (frame.third != nullptr)) {
    fail("the planes of {} are Planes({})", name, has_pairs(format) ? "y, uv" : "y, u, v");
  }
  const NodeRef luma = Images("x", frame.first).node();
  const int shift = format == Color::yuv444 ? 0 : 1;
  Channels planes{luma};
  if (has_pairs(format)) {
    // Decoders hand out chroma as plain rows just as often as in pairs.
    const NodeRef uv = chroma_plane("the uv plane", frame.second, *luma, 2, 1);
    for (const int c : {0, 1}) {
      planes.push_back(
          view(uv, uv->shape()[3] == 2 ? spread(1, 1, c) : alternating(c, 1, 0), luma->shapes));
    }
    return planes;
  }
  for (const NodeRef& plane : {chroma_plane("the u plane", frame.second, *luma, 1, shift),
                               chroma_plane("the v plane", frame.third, *luma, 1, shift)}) {
    planes.push_back(view(plane, spread(shift, shift, 0), luma->shapes));
  }
  return planes;
}

}  // namespace
}  // namespace frames

Channels video_planes(const Frame& frame, Color format, std::string_view name) {
  Channels planes = frame.second || frame.third ? frames::gather(frame, format, name)
                    : is_packed_video(format)   ? frames::split_packed(frame.first, format, name)
                                                : frames::split_stacked(frame.first, format, name);
  if (format == Color::nv21) std::swap(planes[1], planes[2]);
  return planes;
}

NodeRef pack_frame(Channels planes, Color format, std::string_view name) {
  const int packing = format == Color::yuyv     ? PACK_FIRST_EVEN
                      : format == Color::uyvy   ? PACK_FIRST_ODD
                      : format == Color::yuv444 ? PACK_WHOLE
                      : format == Color::i420   ? PACK_QUARTERS
                                                : PACK_PAIRS;
  const bool packed = is_packed_video(format);
  std::vector<Dims> shapes = planes[0]->shapes;
  for (Dims& shape : shapes) {
    if (packing != PACK_WHOLE && (shape[2] % 2 != 0 || (!packed && shape[1] % 2 != 0))) {
      fail("{} needs an even width{}, got {}x{}; pad or crop the image", name,
           packed ? "" : " and height", shape[2], shape[1]);
    }
    if (shape[1] > kMaxImageSide)
      fail("a frame has at most {} rows, got {}", kMaxImageSide, shape[1]);
    if (!packed) shape[1] = shape[1] * 3 / (packing == PACK_WHOLE ? 1 : 2);
    shape[3] = packed ? 2 : 1;
  }
  if (format == Color::nv21) std::swap(planes[1], planes[2]);
  return moves::apply(moves::Subsample{packing}, planes, std::move(shapes));
}

}  // namespace foveal::ops
