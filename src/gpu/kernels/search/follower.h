// The Follower of follow.h: a team of LANES threads, each of which walks down columns of the
// window. Where a team is a warp, it goes at its own pace. Elsewhere the teams of a group share
// barriers.
#define IN_WARPS (PTX_ARCH >= 80)
// The tables are the points, their guesses, the counts, and each level of both pyramids in turn.
#define FIRST_LEVEL (FIRST_INPUT + 3)

STRUCT(Follower) {
  const Frame* frame;
  FollowParameters how;
  // The old window. Each thread reads only what it wrote.
  LOCAL_POINTER u32* slopes;
  LOCAL_POINTER u16* pixels;
  LOCAL_POINTER i64* room;
  LevelSize size;
  View old_image;
  View new_image;
};

INLINE bool anyone(Follower* follower, bool active) {
#if IN_WARPS
  return active;
#else
  follower->room[THREAD] = active;
  BARRIER();
  bool any = false;
  for (int lead = 0; lead < THREADS; lead += LANES) any = any || follower->room[lead] != 0;
  BARRIER();
  return any;
#endif
}

INLINE i64 team_sum(Follower* follower, i64 value) {
#if IN_WARPS
  int low = (int)value & 0xffff;
  int high = (int)(value >> 16);
  OF_ALL_LANES("add.s32", low);
  OF_ALL_LANES("add.s32", high);
  return (i64)high * 65536 + low;
#else
  follower->room[THREAD] = value;
  BARRIER();
  i64 sum = 0;
  for (int lane = 0; lane < LANES; ++lane) sum += follower->room[THREAD / LANES * LANES + lane];
  BARRIER();
  return sum;
#endif
}

INLINE LevelSize open_level(Follower* follower, int level) {
  const Frame* frame = follower->frame;
  UNROLL
  for (int k = 0; k < LEVELS; ++k) {
    if (k != level) continue;
    follower->old_image = frame->views[FIRST_LEVEL + 2 * k];
    follower->new_image = frame->views[FIRST_LEVEL + 2 * k + 1];
  }
  follower->size = level_size(frame->tiling.width, frame->tiling.height, level);
  return follower->size;
}

// `count` adjacent pixels of row `y`, whose columns are `offsets`.
INLINE void read_pixels(View image, int height, const i64* offsets, int count, int y, int* pixels) {
  GLOBAL const u8* row = image.start + mirrored(y, height) * image.row;
  UNROLL
  for (int i = 0; i < count; ++i) pixels[i] = row[offsets[i]];
}

INLINE void take_column(Follower* follower, WindowSampling at, int column, int* sums) {
  const LevelSize size = follower->size;
  const int x = at.x + column;
  i64 offsets[4];
  UNROLL
  for (int i = 0; i < 4; ++i)
    offsets[i] = mirrored(x - 1 + i, size.width) * follower->old_image.step;
  int above[4], middle[4], below[4];
  read_pixels(follower->old_image, size.height, offsets, 4, at.y - 1, above);
  read_pixels(follower->old_image, size.height, offsets, 4, at.y, middle);
  int upper_dx[2], upper_dy[2];
#pragma unroll 4
  for (int row = 0; row <= follower->how.height; ++row) {
    read_pixels(follower->old_image, size.height, offsets, 4, at.y + row + 1, below);
    int dx[2], dy[2];
    UNROLL
    for (int i = 0; i < 2; ++i) {
      const bool inside = (u32)(x + i) < (u32)size.width && (u32)(at.y + row) < (u32)size.height;
      dx[i] = scharr_sum(above[i + 2], middle[i + 2], below[i + 2]) -
              scharr_sum(above[i], middle[i], below[i]);
      dy[i] =
          scharr_sum(below[i] - above[i], below[i + 1] - above[i + 1], below[i + 2] - above[i + 2]);
      if (!inside) dx[i] = dy[i] = 0;
    }
    if (row > 0) {
      const int across = between(at, upper_dx, dx, 0);
      const int down = between(at, upper_dy, dy, 0);
      const int slot = (row - 1) * follower->how.width + column;
      follower->slopes[slot] = pick_bytes(across, down, 0x5410);
      follower->pixels[slot] = (u16)between(at, above + 1, middle + 1, PIXEL_FRACTION_BITS);
      sums[0] += across * across, sums[1] += across * down, sums[2] += down * down;
    }
    UNROLL
    for (int i = 0; i < 4; ++i) {
      above[i] = middle[i], middle[i] = below[i];
      upper_dx[i / 2] = dx[i / 2], upper_dy[i / 2] = dy[i / 2];
    }
  }
}

INLINE WindowSums take_window(Follower* follower, WindowSampling at, bool active) {
  WindowSums total = {{0, 0, 0}};
  NO_UNROLL
  for (int column = THREAD % LANES; active && column < follower->how.width; column += LANES) {
    int sums[3] = {0, 0, 0};
    take_column(follower, at, column, sums);
    UNROLL
    for (int i = 0; i < 3; ++i) total.sums[i] += sums[i];
  }
  UNROLL
  for (int i = 0; i < 3; ++i) total.sums[i] = team_sum(follower, total.sums[i]);
  return total;
}

INLINE WindowSums compare_window(Follower* follower, WindowSampling at, bool active,
                                 bool absolute) {
  const LevelSize size = follower->size;
  WindowSums total = {{0, 0, 0}};
  NO_UNROLL
  for (int column = THREAD % LANES; active && column < follower->how.width; column += LANES) {
    const i64 offsets[2] = {mirrored(at.x + column, size.width) * follower->new_image.step,
                            mirrored(at.x + column + 1, size.width) * follower->new_image.step};
    int upper[2], lower[2];
    read_pixels(follower->new_image, size.height, offsets, 2, at.y, upper);
    int across = 0;
    int down = 0;
#pragma unroll 7
    for (int row = 0; row < follower->how.height; ++row) {
      read_pixels(follower->new_image, size.height, offsets, 2, at.y + row + 1, lower);
      const int slot = row * follower->how.width + column;
      const int difference =
          between(at, upper, lower, PIXEL_FRACTION_BITS) - follower->pixels[slot];
      const u32 slopes = follower->slopes[slot];
      across += absolute ? (int)abs(difference) : difference * to_int(slopes, INT16);
      down += difference * ((int)slopes >> 16);
      upper[0] = lower[0], upper[1] = lower[1];
    }
    total.sums[0] += across, total.sums[1] += down;
  }
  total.sums[0] = team_sum(follower, total.sums[0]);
  if (!absolute) total.sums[1] = team_sum(follower, total.sums[1]);
  return total;
}
