// The resample pattern for Pillow's windows on bytes, with both passes on chip.
//
// A work-group walks down a tile, LANES source rows at a time. It stages them as words of four
// neighbours in one channel, weighs those across into a ring of words of four rows, and weighs the
// ring down for every output row that it now covers. In both passes a thread's neighbours share its
// weights and read other banks, as both pitches are odd.

// Pillow's sum for each channel, kept apart by the byte of the weights.
STRUCT(Sums) { int parts[SAMPLES][3]; };

INLINE Sums begin_sums() {
  Sums sums;
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    sums.parts[c][0] = 1 << (WINDOW_BITS - 1);
    sums.parts[c][1] = sums.parts[c][2] = 0;
  }
  return sums;
}

// Adds one word of each channel.
INLINE void weigh(Sums* sums, LOCAL_POINTER const u32* words, Quad weights) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    sums->parts[c][0] = dot_bytes(words[c], weights.x, false, sums->parts[c][0]);
    sums->parts[c][1] = dot_bytes(words[c], weights.y, false, sums->parts[c][1]);
    sums->parts[c][2] = dot_bytes(words[c], weights.z, true, sums->parts[c][2]);
  }
}

INLINE u32 sum_as_byte(const Sums* sums, int c) {
  const u32 sum =
      (u32)sums->parts[c][0] + ((u32)sums->parts[c][1] << 8) + ((u32)sums->parts[c][2] << 16);
  return from_int((int)sum >> WINDOW_BITS, UINT8);
}

INLINE int first_word(Quad entry) { return entry.w >> 8; }
INLINE int word_count(Quad entry) { return entry.w & 255; }
INLINE int end_word(Quad entry) { return first_word(entry) + word_count(entry); }

#define FETCH_SPAN(i, buffer, format) fetch_ahead(pixel_at(frame->views[i], format, x, y + LANES));

// Channel `c` of pixels `first` to `first + 3` of a span of bytes.
INLINE u32 channel_word(const u32* words, int first, int c, int format) {
  const int count = channels_of(format);
  const u32* own = words + first / 4 * count;
  if (has_runs(format) && count == 1) return own[0];
  if (has_runs(format) && count == 2) return pick_bytes(own[0], own[1], 0x6420 + 0x1111 * c);
  if (has_runs(format) && count == 3) {
    return pick_bytes(pick_bytes(own[0], own[1],
                                 c == 0   ? 0x630
                                 : c == 1 ? 0x741
                                          : 0x52),
                      own[2],
                      c == 0   ? 0x5210
                      : c == 1 ? 0x6210
                               : 0x7410);
  }
  u32 word = 0;
  UNROLL
  for (int k = 0; k < 4; ++k) {
    u32 pixel[4];
    get_span_pixel(pixel, words, first + k, format);
    put_element(&word, k, 1, pixel[c]);
  }
  return word;
}

#define GET_CHANNEL_WORDS(i, buffer, format) \
  UNROLL                                     \
  for (int c = 0; c < channels_of(format); ++c) pixels[i][c] = channel_word(words[i], k, c, format);

// Stages source columns `left` up to `right`, of as many of `rows` rows from `top` on as it can.
INLINE void stage(const Frame* frame, LOCAL_POINTER u32* staged, int left, int right, int top,
                  int rows) {
  const int row = THREAD / (THREADS / LANES);
  if (row >= rows) return;
  const int y = top + row;
  const int lane = THREAD % (THREADS / LANES);
  const int width = frame->tiling.x.source;
  staged += row * frame->tiling.stage_pitch;
  NO_UNROLL
  for (int x = left + lane * SPAN; x < min(right, width - SPAN + 1); x += THREADS / LANES * SPAN) {
    u32 words[OPERANDS][SPAN_WORDS];
    EACH_SOURCE(LOAD_SPAN)
    if (row + LANES < rows) {
      EACH_SOURCE(FETCH_SPAN)
    }
    u32 planes[SAMPLES][SPAN / 4];
    UNROLL
    for (int k = 0; k < SPAN; k += SOURCE_STEPS == 0 ? 4 : 1) {
      u32 pixels[OPERANDS][4];
      u32 channels[4];
      // Where `before` only picks channels, four pixels pass through it as one.
      if (SOURCE_STEPS == 0) {
        EACH_SOURCE(GET_CHANNEL_WORDS)
      } else {
        EACH_SOURCE(GET_SPAN_PIXEL)
      }
      before(pixels, frame->uniforms, channels);
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) put_element(planes[c], k, 1, channels[c]);
    }
    UNROLL
    for (int i = 0; i < SPAN / 4 * SAMPLES; ++i) {
      staged[(u32)(x - left) / 4 * SAMPLES + i] = planes[i % SAMPLES][i / SAMPLES];
    }
  }
  // The image's last pixels may fill no span.
  NO_UNROLL
  for (int x = width / SPAN * SPAN + lane; x < min(right, width); x += THREADS / LANES) {
    u32 channels[4];
    read_source(frame, x, y, channels);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      ((LOCAL_POINTER u8*)(staged + (x - left) / 4 * SAMPLES + c))[x % 4] = (u8)channels[c];
    }
  }
}

// Asks for the first rows that a work-group stages, with a thread to each cache line.
#define ASK_FOR_ROW(i, buffer, format)                                                 \
  if (stepping_of(format) == DENSE) {                                                  \
    const int apart = 128 / pixel_size(format);                                        \
    NO_UNROLL                                                                          \
    for (int x = left + lane * apart; x < right + apart; x += THREADS / LANES * apart) \
      fetch_ahead(pixel_at(frame->views[i], format, min(x, right - 1), y));            \
  }

INLINE void ask_for_rows(const Frame* frame, int left, int right, int top, int bottom) {
  const int y = top + (u32)THREAD / (THREADS / LANES);
  const int lane = (u32)THREAD % (THREADS / LANES);
  if (y >= bottom) return;
  EACH_SOURCE(ASK_FOR_ROW)
}

KERNEL void window(KERNEL_PARAMETERS) {
  // The weights across, the staged rows, and the ring.
  LOCAL Quad arena[ARENA_WORDS / 4];
  OPEN_FRAME_EARLY
  const Tiling tiling = frame.tiling;
  const Region tile = tile_of(&frame);
  if (PTX_ARCH && is_empty(tile)) return;
  const int x0 = tile.left;
  const int y0 = tile.top;
  const int columns = tile.right - x0;
  const int y_end = tile.bottom;

  const int left = 4 * first_word(*entry_of(tables, tiling.x, x0)) / SPAN * SPAN;
  const int right = 4 * end_word(*entry_of(tables, tiling.x, x0 + columns - 1));
  const int first_row = 4 * first_word(*entry_of(tables, tiling.y, y0));
  const int bottom = min(4 * end_word(*entry_of(tables, tiling.y, y_end - 1)), tiling.y.source);
  if (PTX_ARCH) ask_for_rows(&frame, left, min(right, tiling.x.source), first_row, bottom);
  NO_UNROLL
  for (int i = THREAD; i < columns * tiling.x.stride; i += THREADS)
    arena[i] = entry_of(tables, tiling.x, x0)[i];

  LOCAL_POINTER u32* staged = (LOCAL_POINTER u32*)(arena + tiling.tile_width * tiling.x.stride);
  LOCAL_POINTER u32* ring = staged + LANES * tiling.stage_pitch;
  const int ring_mask = tiling.ring_groups - 1;
  const int ring_pitch = tiling.ring_groups * SAMPLES | 1;
  const int lane = THREAD % LANES;
  const int team = THREAD / LANES;

  int y = y0 + team;
  Quad down = *entry_of(tables, tiling.y, min(y, y_end - 1));
  begin_kernel();
  for (int top = is_empty(tile) ? bottom : first_row; top < bottom; top += LANES) {
    stage(&frame, staged, left, right, top, bottom - top);
    BARRIER();

    LOCAL_POINTER u8* slot =
        (LOCAL_POINTER u8*)(ring + ((top + lane) / 4 & ring_mask) * SAMPLES) + lane % 4;
    NO_UNROLL
    for (int x = team; x < columns; x += THREADS / LANES) {
      LOCAL_POINTER const Quad* weights = arena + x * tiling.x.stride;
      const Quad entry = weights[0];
      LOCAL_POINTER const u32* words =
          staged + lane * tiling.stage_pitch + (first_word(entry) - left / 4) * SAMPLES;
      Sums sums = begin_sums();
      weigh(&sums, words, entry);
      _Pragma("unroll 4") for (int k = 1; k < word_count(entry); ++k)
          weigh(&sums, words + k * SAMPLES, weights[k]);
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) slot[4 * (x * ring_pitch + c)] = (u8)sum_as_byte(&sums, c);
    }
    BARRIER();

    NO_UNROLL
    while (y < y_end && 4 * end_word(down) <= top + LANES) {
      GLOBAL const Quad* weights = entry_of(tables, tiling.y, y);
      const Quad next = *entry_of(tables, tiling.y, min(y + THREADS / LANES, y_end - 1));
      NO_UNROLL
      for (int x = lane; x < columns; x += LANES) {
        Sums sums = begin_sums();
        _Pragma("unroll 2") for (int k = 0; k < word_count(down); ++k) {
          weigh(&sums, ring + x * ring_pitch + ((first_word(down) + k) & ring_mask) * SAMPLES,
                weights[k]);
        }
        u32 bytes[SAMPLES];
        UNROLL
        for (int c = 0; c < SAMPLES; ++c) bytes[c] = sum_as_byte(&sums, c);
        fill_margin(&frame, arguments.parameters, x0 + x, y, bytes);
        write_pixel(&frame, frame.uniforms, x0 + x, y, bytes);
      }
      y += THREADS / LANES;
      down = next;
    }
  }
}
