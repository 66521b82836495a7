// Follows one point from coarse levels to fine, by Lucas and Kanade's iteration. The host compiler
// includes this file too.
//
// Each back end defines a Follower, with these functions. Their sums are exact, so all agree.
//   open_level(follower, level)             returns the level's size;
//   take_window(follower, sampling, active) keeps the old image's window, and returns the sums of
//                                           dx², dx dy and dy²;
//   compare_window(follower, sampling, active, absolute) returns the sums of dx and dy times the
//                                           new window's difference from it, or that of its size;
//   anyone(follower, active)                says whether a loop must go on. Where several points
//                                           share barriers, a point that is done keeps calling.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/search/window_sums.h"
namespace foveal::dialect {
#endif

STRUCT(Position) { float x, y; };

STRUCT(Track) {
  Position position;
  bool found;
  float error;
};

INLINE Position moved(Position from, Position step, float times) {
  const Position to = {from.x + multiply32(step.x, times), from.y + multiply32(step.y, times)};
  return to;
}

// Whether a window with this corner still meets the image. NaN does not.
INLINE bool meets(Position corner, FollowParameters how, LevelSize size) {
  return corner.x >= (float)-how.width && corner.x < (float)size.width &&
         corner.y >= (float)-how.height && corner.y < (float)size.height;
}

INLINE int corner_weight(float across, float down) {
  return (int)rint(multiply32(across, down) * (1 << WEIGHT_BITS));
}

INLINE WindowSampling sampling_at(Position corner, bool active) {
  const float x = active ? corner.x : 0;
  const float y = active ? corner.y : 0;
  const float a = x - floor(x);
  const float b = y - floor(y);
  WindowSampling sampling = {(int)floor(x),
                             (int)floor(y),
                             {corner_weight(1 - a, 1 - b), corner_weight(a, 1 - b),
                              corner_weight(1 - a, b), 1 << WEIGHT_BITS}};
  sampling.weights[3] -= sampling.weights[0] + sampling.weights[1] + sampling.weights[2];
  return sampling;
}

INLINE float scaled_sum(i64 sum) { return multiply32((float)sum, 1.0f / (1 << 20)); }

INLINE float cross_product(float a, float b, float c, float d) {
  return multiply32(a, b) - multiply32(c, d);
}

// One level. `track` comes with a first estimate.
FOLLOWER_TEMPLATE
INLINE Track refine(Follower* follower, FollowParameters how, int level, Position start,
                    Track track, bool wanted) {
  const LevelSize size = open_level(follower, level);
  const Position extent = {(float)(how.width - 1), (float)(how.height - 1)};
  const Position origin = moved(start, extent, -0.5f);
  bool active = wanted && meets(origin, how, size);
  const WindowSums shape = take_window(follower, sampling_at(origin, active), active);
  const float xx = scaled_sum(shape.sums[0]);
  const float xy = scaled_sum(shape.sums[1]);
  const float yy = scaled_sum(shape.sums[2]);
  const float determinant = cross_product(xx, yy, xy, xy);
  const float spread = sqrt(cross_product(xx - yy, xx - yy, -4 * xy, xy));
  const float weakest = (yy + xx - spread) / (float)(2 * how.width * how.height);
  active = active && weakest >= bits_float(how.least_eigenvalue) && determinant >= 1.1920929e-7f;
  track.found = active;

  const float inverse = 1 / determinant;
  Position corner = moved(track.position, extent, -0.5f);
  Position last = {0, 0};
  for (int round = 0; round < how.iterations && anyone(follower, active); ++round) {
    if (active && !meets(corner, how, size)) track.found = active = false;
    const WindowSums pull = compare_window(follower, sampling_at(corner, active), active, false);
    if (active) {
      const float x = scaled_sum(pull.sums[0]);
      const float y = scaled_sum(pull.sums[1]);
      const Position step = {multiply32(cross_product(xy, y, yy, x), inverse),
                             multiply32(cross_product(xy, x, xx, y), inverse)};
      corner = moved(corner, step, 1);
      track.position = moved(corner, extent, 0.5f);
      if (cross_product(step.x, step.x, -step.y, step.y) <= bits_float(how.least_step_squared)) {
        active = false;
      } else if (round > 0 && fabs(step.x + last.x) < 0.01f && fabs(step.y + last.y) < 0.01f) {
        // It swings between two places, so the answer lies between them.
        track.position = moved(track.position, step, -0.5f);
        active = false;
      }
      last = step;
    }
  }
  if (level > 0) return track;

  corner = moved(track.position, extent, -0.5f);
  track.found = track.found && meets(corner, how, size);
  const WindowSums rest =
      compare_window(follower, sampling_at(corner, track.found), track.found, true);
  const float pixels = (float)(how.width * how.height << PIXEL_FRACTION_BITS);
  track.error = track.found ? (float)rest.sums[0] / pixels : 0;
  return track;
}

FOLLOWER_TEMPLATE
INLINE Track follow(Follower* follower, FollowParameters how, int levels, Position start,
                    Position guess, bool wanted) {
  const Position zero = {0, 0};
  Track track = {moved(zero, guess, 1.0f / (float)(1 << levels)), false, 0};
  NO_UNROLL
  for (int level = levels - 1; level >= 0; --level) {
    track.position = moved(zero, track.position, 2);
    track =
        refine(follower, how, level, moved(zero, start, 1.0f / (float)(1 << level)), track, wanted);
  }
  if (!wanted) track.position = zero;
  return track;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
