// The resample pattern for Pillow's windows on bytes, with both passes on chip.
//
// A work-group walks down a tile, LANES source rows at a time. It stages them as words of four
// neighbours in one channel, weighs those across into a ring of words of four rows, and weighs the
// ring down for every output row that it now covers. In both passes a thread's neighbours share its
// weights and read other banks, as both pitches are odd.

// The sums of `count` words per channel, as bytes. Word k is at words[(first + k & mask) *
// SAMPLES].
INLINE void weigh(LOCAL_POINTER const u32* words, int first, int mask, GLOBAL const Quad* weights,
                  int count, u32* bytes) {
  int sums[SAMPLES][3];
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    sums[c][0] = 1 << (WINDOW_BITS - 1);
    sums[c][1] = sums[c][2] = 0;
  }
  _Pragma("unroll 2") for (int k = 0; k < count; ++k) {
    const Quad parts = weights[k];
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      const u32 pixels = words[((first + k) & mask) * SAMPLES + c];
      sums[c][0] = dot_bytes(pixels, parts.x, false, sums[c][0]);
      sums[c][1] = dot_bytes(pixels, parts.y, false, sums[c][1]);
      sums[c][2] = dot_bytes(pixels, parts.z, true, sums[c][2]);
    }
  }
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    const u32 sum = (u32)sums[c][0] + ((u32)sums[c][1] << 8) + ((u32)sums[c][2] << 16);
    bytes[c] = from_int((int)sum >> WINDOW_BITS, UINT8);
  }
}

INLINE int first_word(GLOBAL const Quad* entry) { return entry->w >> 8; }
INLINE int word_count(GLOBAL const Quad* entry) { return entry->w & 255; }
INLINE int end_word(GLOBAL const Quad* entry) { return first_word(entry) + word_count(entry); }

// Stages source columns `left` up to `right` of `rows` rows from `top` on.
INLINE void stage(const Frame* frame, LOCAL_POINTER u32* staged, int left, int right, int top,
                  int rows) {
  const int pitch = frame->tiling.stage_pitch;
  const int row = THREAD / (THREADS / LANES);
  if (row >= rows) return;
  const int y = top + row;
  const int lane = THREAD % (THREADS / LANES);
  const int whole = min(right, frame->tiling.x.source - SPAN + 1);
  staged += row * pitch;
  NO_UNROLL
  for (int start = left + lane * SPAN; start < whole; start += SPANS * THREADS / LANES * SPAN) {
    u32 spans[SPANS][OPERANDS][SPAN_WORDS];
    UNROLL
    for (int s = 0; s < SPANS; ++s) {
      const int x = start + s * THREADS / LANES * SPAN;
      u32(*words)[SPAN_WORDS] = spans[s];
      if (x < whole) {
        EACH_SOURCE(LOAD_SPAN)
      }
    }
    UNROLL
    for (int s = 0; s < SPANS; ++s) {
      const int x = start + s * THREADS / LANES * SPAN;
      u32(*words)[SPAN_WORDS] = spans[s];
      if (x >= whole) continue;
      u32 planes[SAMPLES][SPAN / 4];
      UNROLL
      for (int k = 0; k < SPAN; ++k) {
        u32 pixels[OPERANDS][4];
        u32 channels[4];
        EACH_SOURCE(GET_SPAN_PIXEL)
        before(pixels, frame->uniforms, channels);
        UNROLL
        for (int c = 0; c < SAMPLES; ++c) put_element(planes[c], k, 1, channels[c]);
      }
      UNROLL
      for (int i = 0; i < SPAN / 4 * SAMPLES; ++i) {
        staged[(x - left) / 4 * SAMPLES + i] = planes[i % SAMPLES][i / SAMPLES];
      }
    }
  }
  // The image's last pixels may fill no span.
  const int source_end = min(right, frame->tiling.x.source);
  NO_UNROLL
  for (int x = frame->tiling.x.source / SPAN * SPAN + lane; x < source_end; x += THREADS / LANES) {
    u32 channels[4];
    read_source(frame, x, y, channels);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      ((LOCAL_POINTER u8*)(staged + (x - left) / 4 * SAMPLES + c))[x % 4] = (u8)channels[c];
    }
  }
}

KERNEL void window(KERNEL_PARAMETERS) {
  LOCAL u32 arena[ARENA_WORDS];
  OPEN_FRAME
  const Tiling tiling = frame.tiling;
  const int tile_row = row_of(&frame, GROUP_X);
  const int x0 = (GROUP_X - tile_row * tiling.columns) * tiling.tile_width;
  const int y0 = tile_row * tiling.tile_height;
  if (y0 >= tiling.height) return;
  const int columns = min(tiling.tile_width, tiling.width - x0);
  const int y_end = min(y0 + tiling.tile_height, tiling.height);

  const int left = 4 * first_word(entry_of(tables, tiling.x, x0)) / SPAN * SPAN;
  const int right = 4 * end_word(entry_of(tables, tiling.x, x0 + columns - 1));
  const int bottom = min(4 * end_word(entry_of(tables, tiling.y, y_end - 1)), tiling.y.source);
  const int ring_mask = tiling.ring_groups - 1;
  const int ring_pitch = tiling.ring_groups * SAMPLES | 1;
  LOCAL_POINTER u32* ring = arena + LANES * tiling.stage_pitch;
  const int lane = THREAD % LANES;
  const int team = THREAD / LANES;

  int y = y0 + team;
  for (int top = 4 * first_word(entry_of(tables, tiling.y, y0)); top < bottom; top += LANES) {
    stage(&frame, arena, left, right, top, bottom - top);
    BARRIER();

    LOCAL_POINTER u8* slot =
        (LOCAL_POINTER u8*)(ring + ((top + lane) / 4 & ring_mask) * SAMPLES) + lane % 4;
    NO_UNROLL
    for (int x = team; x < columns; x += THREADS / LANES) {
      GLOBAL const Quad* entry = entry_of(tables, tiling.x, x0 + x);
      u32 bytes[SAMPLES];
      weigh(arena + lane * tiling.stage_pitch, first_word(entry) - left / 4, -1, entry,
            word_count(entry), bytes);
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) slot[4 * (x * ring_pitch + c)] = (u8)bytes[c];
    }
    BARRIER();

    NO_UNROLL
    for (; y < y_end; y += THREADS / LANES) {
      GLOBAL const Quad* entry = entry_of(tables, tiling.y, y);
      if (4 * end_word(entry) > top + LANES) break;
      NO_UNROLL
      for (int x = lane; x < columns; x += LANES) {
        u32 bytes[SAMPLES];
        weigh(ring + x * ring_pitch, first_word(entry), ring_mask, entry, word_count(entry), bytes);
        write_pixel(&frame, frame.uniforms, x0 + x, y, bytes);
      }
    }
  }
}
