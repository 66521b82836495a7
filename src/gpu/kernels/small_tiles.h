// Counts, levels and looks up bytes whose tiles are small, all in local memory. A work-group takes
// a few rows of tiles, the last of which is the next one's first, and writes the cells between
// them. The parameters are the tiles across and down, those rows, and the clip limit.

// A table has 16 bits for each count of one channel of a tile, and later for each level.
#define TABLE_WORDS (BYTE_LEVELS / 2)
// A thread levels a segment of a table.
#define SEGMENTS 16
#define SEGMENT_LEVELS (BYTE_LEVELS / SEGMENTS)
#define MOST_TABLES (ARENA_WORDS / (TABLE_WORDS + SEGMENTS / 2))
#define TEAMS (THREADS / LANES)
// Rows that a thread loads before it uses any.
#define ROWS 4

STRUCT(Band) {
  Tiles across;
  Tiles down;
  // Its rows of tiles.
  int first;
  int end;
  LOCAL_POINTER u32* tables;
};

INLINE LOCAL_POINTER u32* table_of(const Band* band, int x, int y, int c) {
  return band->tables + (((y - band->first) * band->across.count + x) * SAMPLES + c) * TABLE_WORDS;
}

INLINE int tile_at(int at, Tiles tiles) { return (int)(((float)at + 0.5f) * tiles.per_pixel); }

INLINE void read_rows(const Frame* frame, int x, int top, u32 pixels[][4]) {
  const int column = border_index(x, frame->tiling.width, BORDER_REFLECT101);
  const bool inside = top + ROWS <= frame->tiling.height;
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    const int y = inside ? top + i : border_index(top + i, frame->tiling.height, BORDER_REFLECT101);
    read_source(frame, column, y, pixels[i]);
  }
}

// Over the band's pixels and padding: a team has LANES columns of ROWS rows at a time.
#define FOR_EACH_STRIP(x, top, right, bottom)                                         \
  NO_UNROLL                                                                           \
  for (int x = THREAD % LANES; x < right; x += LANES) NO_UNROLL                       \
  for (int top = band->first * band->down.side + THREAD / LANES * ROWS; top < bottom; \
       top += TEAMS * ROWS)

INLINE void count_band(const Frame* frame, const Band* band) {
  const int right = band->across.count * band->across.side;
  const int bottom = band->end * band->down.side;
  FOR_EACH_STRIP(x, top, right, bottom) {
    u32 pixels[ROWS][4];
    read_rows(frame, x, top, pixels);
    UNROLL
    for (int i = 0; i < ROWS * SAMPLES; ++i) {
      const int y = top + i / SAMPLES;
      const u32 value = pixels[i / SAMPLES][i % SAMPLES];
      if (y >= bottom) continue;
      LOCAL_POINTER u32* table =
          table_of(band, tile_at(x, band->across), tile_at(y, band->down), i % SAMPLES);
      atomic_add(table + value / 2, 1u << value % 2 * 16);
    }
  }
}

// Sixteen numbers of 16 bits.
INLINE void load_sixteen(u32* words, LOCAL_POINTER const u32* from) {
  UNROLL
  for (int i = 0; i < 8; i += 4) {
    const Quad quad = *(LOCAL_POINTER const Quad*)(from + i);
    words[i] = quad.x, words[i + 1] = quad.y, words[i + 2] = quad.z, words[i + 3] = quad.w;
  }
}

// Leaves what each segment keeps under the limit in `kept`.
INLINE void clip_segments(const Band* band, int segments, u32 limit, LOCAL_POINTER u16* kept) {
  NO_UNROLL
  for (int at = THREAD; at < segments; at += THREADS) {
    u32 counts[8];
    load_sixteen(counts, band->tables + 8 * at);
    u32 sum = 0;
    UNROLL
    for (int i = 0; i < SEGMENT_LEVELS; ++i) sum += min(get_element(counts, i, 2), limit);
    kept[at] = (u16)sum;
  }
}

INLINE void level_segments(const Band* band, int segments, u32 limit, LOCAL_POINTER u32* kept) {
  const int total = band->across.side * band->down.side;
  const int segment = THREAD % SEGMENTS;
  NO_UNROLL
  for (int at = THREAD; at < segments; at += THREADS) {
    u32 words[8];
    load_sixteen(words, kept + (at - segment) / 2);
    u32 all = 0;
    u32 before = 0;
    UNROLL
    for (int i = 0; i < 8; ++i) {
      all += words[i];
      before += words[i] & (2 * i + 1 < segment ? ~0u : 2 * i < segment ? 0xffff : 0);
    }
    const int excess = total - (all * 0x10001 >> 16);
    int upto = before * 0x10001 >> 16;
    load_sixteen(words, band->tables + 8 * at);
    u32 levels[8];
    UNROLL
    for (int i = 0; i < SEGMENT_LEVELS; ++i) {
      upto += min(get_element(words, i, 2), limit);
      put_element(levels, i, 2,
                  clipped_level(segment * SEGMENT_LEVELS + i, upto, excess, total, BYTE_LEVELS));
    }
    LOCAL_POINTER Quad* to = (LOCAL_POINTER Quad*)band->tables + 2 * at;
    to[0] = make_quad(levels[0], levels[1], levels[2], levels[3]);
    to[1] = make_quad(levels[4], levels[5], levels[6], levels[7]);
  }
}

INLINE void look_up_band(const Frame* frame, const Band* band) {
  const int bottom = min(band->end * band->down.side, frame->tiling.height);
  const int first_cell = band->first == 0 ? 0 : band->first + 1;
  const int last_cell = band->end == band->down.count ? band->end : band->end - 1;
  FOR_EACH_STRIP(x, top, frame->tiling.width, bottom) {
    const Between across = between_tiles(x, band->across);
    u32 pixels[ROWS][4];
    read_rows(frame, x, top, pixels);
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      const Between down = between_tiles(top + i, band->down);
      if (top + i >= bottom || down.cell < first_cell || down.cell > last_cell) continue;
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) {
        u32 four[4];
        UNROLL
        for (int k = 0; k < 4; ++k) {
          LOCAL_POINTER const u32* table =
              table_of(band, tile_of_cell(across.cell, k % 2, band->across),
                       tile_of_cell(down.cell, k / 2, band->down), c);
          four[k] = ((LOCAL_POINTER const u16*)table)[pixels[i][c]] | LEVEL_BIAS;
        }
        pixels[i][c] = blend_four(four, across, down);
      }
      write_pixel(frame, frame->uniforms, x, top + i, pixels[i]);
    }
  }
}

KERNEL void small_tiles(KERNEL_PARAMETERS) {
  LOCAL Quad arena[ARENA_WORDS / 4];
  OPEN_FRAME_EARLY
  const int tiles_x = arguments.parameters[0];
  const int tiles_y = arguments.parameters[1];
  const int rows = arguments.parameters[2];
  const int first = GROUP_X * (rows - 1);
  const Band band = {tiles_along(&frame, tiles_x, tiles_y, true),
                     tiles_along(&frame, tiles_x, tiles_y, false), first,
                     min(first + rows, tiles_y), (LOCAL_POINTER u32*)arena};
  const int segments = (band.end - first) * tiles_x * SAMPLES * SEGMENTS;
  for (int at = THREAD; at < 2 * segments; at += THREADS) arena[at] = make_quad(0, 0, 0, 0);
  const u32 limit = clip_count(double_of(arguments.parameters[3], arguments.parameters[4]),
                               band.across.side * band.down.side, BYTE_LEVELS);
  LOCAL_POINTER u32* kept = band.tables + MOST_TABLES * TABLE_WORDS;
  BARRIER();
  begin_kernel();
  count_band(&frame, &band);
  BARRIER();
  clip_segments(&band, segments, limit, (LOCAL_POINTER u16*)kept);
  BARRIER();
  level_segments(&band, segments, limit, kept);
  BARRIER();
  look_up_band(&frame, &band);
}
