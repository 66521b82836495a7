// Looks pixels up in the levels of their tiles. A thread takes a span, or what is left of a row.

// The tiles on each side of a pixel, as offsets into the levels, and the weight of the second.
STRUCT(Between) {
  int first;
  int second;
  float weight;
};

INLINE Between between_tiles(int at, float per_pixel, int tiles, int stride) {
  const float position = among_tiles(at, per_pixel);
  const int tile = (int)floor(position);
  const Between between = {min(max(tile, 0), tiles - 1) * stride, min(tile + 1, tiles - 1) * stride,
                           position - floor(position)};
  return between;
}

// Quicker than a conversion.
INLINE float level_in(GLOBAL const u8* levels, int at) {
  return bits_float(0x4b000000u | levels[(u32)at]) - 0x1p23f;
}

INLINE void blend_pixel(u32* pixel, GLOBAL const u8* levels, Between across, Between down) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    const int at = c * BYTE_LEVELS + pixel[c];
    const float upper =
        blend_levels(level_in(levels, at + down.first + across.first),
                     level_in(levels, at + down.first + across.second), across.weight);
    const float lower =
        blend_levels(level_in(levels, at + down.second + across.first),
                     level_in(levels, at + down.second + across.second), across.weight);
    pixel[c] = round_to_byte(blend_levels(upper, lower, down.weight));
  }
}

INLINE void look_up_span(const Frame* frame, int tiles_x, int tiles_y) {
  const int width = frame->tiling.width;
  const int height = frame->tiling.height;
  const u32 columns = (width + SPAN - 1) / SPAN;
  const u32 index = GROUP_X * THREADS + THREAD;
  const int x = index % columns * SPAN;
  const int y = index / columns;
  if (y >= height) return;
  const bool padded = pads_tiles(width, height, tiles_x, tiles_y);
  const float per_column = 1.0f / (float)tile_side(width, tiles_x, padded);
  const int stride = SAMPLES * BYTE_LEVELS;
  const Between down =
      between_tiles(y, 1.0f / (float)tile_side(height, tiles_y, padded), tiles_y, tiles_x * stride);
  GLOBAL const u8* levels = frame->views[FIRST_INPUT].start;
  const View output = frame->views[FIRST_OUTPUT];
  if (x + SPAN > width) {
    NO_UNROLL
    for (int k = x; k < width; ++k) {
      u32 pixel[4];
      read_source(frame, k, y, pixel);
      blend_pixel(pixel, levels, between_tiles(k, per_column, tiles_x, stride), down);
      store_pixel(pixel, pixel_at(output, OUTPUT_FORMAT_0, k, y), OUTPUT_FORMAT_0);
    }
    return;
  }
  u32 words[OPERANDS][SPAN_WORDS];
  u32 samples[SPAN][SAMPLES];
  EACH_SOURCE(LOAD_SPAN)
  run_span(frame, words, samples);
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    blend_pixel(samples[k], levels, between_tiles(x + k, per_column, tiles_x, stride), down);
    put_pixel(words[FIRST_OUTPUT], k, samples[k], OUTPUT_FORMAT_0);
  }
  store_span(words[FIRST_OUTPUT], output, OUTPUT_FORMAT_0, x, y, SPAN);
}

KERNEL void tile_lookup(KERNEL_PARAMETERS) {
  OPEN_FRAME
  look_up_span(&frame, arguments.parameters[0], arguments.parameters[1]);
}
