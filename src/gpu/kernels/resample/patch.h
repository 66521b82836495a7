// The source pixels under a tile. Where neighbouring threads read far apart, their loads would
// share no cache line. The kernel is then STAGED: the work-group first copies the rows of each
// dense operand to local memory.

// A staged pixel lies at origin + row * pitch + column * its size, which is its address modulo 16.
STRUCT(Patch) {
  LOCAL_POINTER u8* arena;
  Region region;
  u32 origins[OPERANDS];
  u32 pitches[OPERANDS];
};

INLINE bool is_staged(int format) { return STAGED && stepping_of(format) == DENSE; }

INLINE u32 column_in(View view, int format, int x) {
  return shift_x_of(format) ? (u32)(x + view.phase_x) >> 1 : x;
}

INLINE u32 row_in(View view, int format, int y) {
  return shift_y_of(format) ? (u32)(y + view.phase_y) >> 1 : y;
}

INLINE u32 staged_at(const Patch* patch, int i, View view, int format, int x, int y) {
  return patch->origins[i] + row_in(view, format, y) * patch->pitches[i] +
         column_in(view, format, x) * pixel_size(format);
}

INLINE u32 row_bytes(Region region, View view, int format) {
  return (column_in(view, format, region.right - 1) + 1 - column_in(view, format, region.left)) *
         pixel_size(format);
}

// Finds room for operand `i` from byte `used` of the arena on, and gives where that ends.
INLINE u32 place_operand(Patch* patch, int i, View view, int format, u32 used) {
  const Region region = patch->region;
  const u32 apart = row_bytes(region, view, format) + 15;
  const u32 top = row_in(view, format, region.top);
  const u32 first = used + ((u32)(size_t)pixel_at(view, format, region.left, region.top) & 15);
  patch->pitches[i] = apart + (((u32)view.row - apart) & 15);
  patch->origins[i] =
      first - top * patch->pitches[i] - column_in(view, format, region.left) * pixel_size(format);
  return (first + (row_in(view, format, region.bottom - 1) + 1 - top) * patch->pitches[i]) & ~15u;
}

#define PLACE_OPERAND(i, buffer, format) \
  if (is_staged(format)) used = place_operand(&patch, i, frame->views[i], format, used);

INLINE Patch open_patch(const Frame* frame, LOCAL_POINTER u8* arena, u32 used, Region region) {
  Patch patch;
  patch.arena = arena;
  patch.region = region;
  EACH_SOURCE(PLACE_OPERAND)
  return patch;
}

// It reads only aligned quads that hold a wanted byte.
INLINE void copy_rows(const Patch* patch, int i, View view, int format) {
  const Region region = patch->region;
  const int team = (u32)THREAD / LANES;
  const u32 lane_start = (u32)THREAD % LANES * 16;
  const int rows = row_in(view, format, region.bottom - 1) + 1 - row_in(view, format, region.top);
  const u32 bytes = row_bytes(region, view, format);
  u32 to = staged_at(patch, i, view, format, region.left, region.top) + team * patch->pitches[i];
  GLOBAL const u8* from = pixel_at(view, format, region.left, region.top) + team * view.row;
  NO_UNROLL
  for (int row = team; row < rows; row += THREADS / LANES) {
    NO_UNROLL
    for (int at = lane_start - (to & 15); at < (int)bytes; at += LANES * 16)
      start_copy(copy_target(patch->arena + (to + at)), from + at);
    to += THREADS / LANES * patch->pitches[i];
    from += THREADS / LANES * view.row;
  }
}

#define COPY_ROWS(i, buffer, format) \
  if (is_staged(format)) copy_rows(patch, i, frame->views[i], format);

// A barrier must follow.
INLINE void stage_rows(const Frame* frame, const Patch* patch) {
  EACH_SOURCE(COPY_ROWS)
  await_copies();
}

// The packed words of `count` adjacent pixels from (x, y). Staged ones may pass the row's end.
INLINE void load_run(u32* words, const Patch* patch, int i, View view, int format, int x, int y,
                     int count) {
  const int bytes = count * pixel_size(format);
  const int unit = unit_of(pixel_size(format), alignment_of(format));
  if (!is_staged(format)) {
    load_bytes(words, pixel_at(view, format, x, y), bytes, unit);
    return;
  }
  const u32 at = staged_at(patch, i, view, format, x, y);
  LOCAL_POINTER const u8* from = patch->arena + (unit >= 4 || unit == bytes ? at : at & ~3u);
  if (unit == bytes && unit < 4) {
    words[0] = unit == 1 ? *from : *(LOCAL_POINTER const u16*)from;
    return;
  }
  u32 raw[SPAN_WORDS + 1];
  UNROLL
  for (int k = 0; 4 * k < bytes + (unit >= 4 ? 0 : 4 - unit); k += max(unit / 4, 1)) {
    if (unit == 16) {
      const Quad quad = *(LOCAL_POINTER const Quad*)(from + 4 * k);
      raw[k] = quad.x, raw[k + 1] = quad.y, raw[k + 2] = quad.z, raw[k + 3] = quad.w;
    } else if (unit == 8) {
      const Pair pair = *(LOCAL_POINTER const Pair*)(from + 4 * k);
      raw[k] = pair.x, raw[k + 1] = pair.y;
    } else {
      raw[k] = *(LOCAL_POINTER const u32*)(from + 4 * k);
      raw[k + 1] = 0;
    }
  }
  UNROLL
  for (int k = 0; 4 * k < bytes; ++k)
    words[k] = unit >= 4 ? raw[k] : shift_bytes(raw[k], raw[k + 1], at);
}

INLINE void load_tap(u32* pixel, const Patch* patch, int i, View view, int format, int x, int y) {
  if (!is_staged(format)) {
    read_pixel(pixel, view, format, x, y);
  } else if (pixel_size(format) == 1) {
    pixel[0] = patch->arena[staged_at(patch, i, view, format, x, y)];
  } else {
    u32 words[4];
    load_run(words, patch, i, view, format, x, y, 1);
    get_pixel(pixel, words, 0, format);
  }
}
