// Counts, levels and looks up bytes whose tiles are small, all in local memory. A work-group takes
// a block of tiles, whose last row and column are the next ones' first, and writes the cells
// between them. The parameters are the tiles across and down, those of a block, and the clip limit.

// A table has 16 bits for each count of one channel of a tile, and later for each level.
#define TABLE_WORDS (BYTE_LEVELS / 2)
// A thread levels a segment of a table.
#define SEGMENTS 16
#define SEGMENT_LEVELS (BYTE_LEVELS / SEGMENTS)
#define MOST_TABLES (ARENA_WORDS / (TABLE_WORDS + SEGMENTS / 2))
#define TEAMS (THREADS / LANES)
// Rows that a thread loads before it uses any.
#define ROWS 4

// A block's tiles along one axis.
STRUCT(Side) {
  Tiles tiles;
  int first;
  int end;
};

STRUCT(Block) {
  Side across;
  Side down;
  LOCAL_POINTER u32* tables;
};

INLINE Side side_of(Tiles tiles, int block, int most) {
  const Side side = {tiles, block * (most - 1), min(block * (most - 1) + most, tiles.count)};
  return side;
}

INLINE bool has_cell(Side side, int cell) {
  return (side.first == 0 || cell > side.first) &&
         (side.end == side.tiles.count || cell < side.end);
}

INLINE LOCAL_POINTER u32* table_of(const Block* block, int x, int y, int c) {
  const Side across = block->across;
  const int tile = (y - block->down.first) * (across.end - across.first) + x - across.first;
  return block->tables + (tile * SAMPLES + c) * TABLE_WORDS;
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

// Over the block's pixels and padding: a team has LANES columns of ROWS rows at a time.
#define FOR_EACH_STRIP(x, top, right, bottom)                                                      \
  NO_UNROLL                                                                                        \
  for (int x = block->across.first * block->across.tiles.side + THREAD % LANES; x < right;         \
       x += LANES)                                                                                 \
    NO_UNROLL                                                                                      \
  for (int top = block->down.first * block->down.tiles.side + THREAD / LANES * ROWS; top < bottom; \
       top += TEAMS * ROWS)

INLINE void count_block(const Frame* frame, const Block* block) {
  const int right = block->across.end * block->across.tiles.side;
  const int bottom = block->down.end * block->down.tiles.side;
  FOR_EACH_STRIP(x, top, right, bottom) {
    u32 pixels[ROWS][4];
    read_rows(frame, x, top, pixels);
    UNROLL
    for (int i = 0; i < ROWS * SAMPLES; ++i) {
      const int y = top + i / SAMPLES;
      const u32 value = pixels[i / SAMPLES][i % SAMPLES];
      if (y >= bottom) continue;
      LOCAL_POINTER u32* table = table_of(block, tile_at(x, block->across.tiles),
                                          tile_at(y, block->down.tiles), i % SAMPLES);
      atomic_add(table + value / 2, 1u << value % 2 * 16);
    }
  }
}

// Leaves what each segment keeps under the limit in `kept`.
INLINE void clip_segments(const Block* block, int segments, u32 limit, LOCAL_POINTER u16* kept) {
  NO_UNROLL
  for (int at = THREAD; at < segments; at += THREADS) {
    u32 counts[8];
    load_local(counts, (Local)(block->tables + 8 * at), 2 * SEGMENT_LEVELS, 16);
    u32 sum = 0;
    UNROLL
    for (int i = 0; i < SEGMENT_LEVELS; ++i) sum += min(get_element(counts, i, 2), limit);
    kept[at] = (u16)sum;
  }
}

INLINE void level_segments(const Block* block, int segments, u32 limit, LOCAL_POINTER u32* kept) {
  const int total = block->across.tiles.side * block->down.tiles.side;
  const int segment = THREAD % SEGMENTS;
  NO_UNROLL
  for (int at = THREAD; at < segments; at += THREADS) {
    u32 words[8];
    load_local(words, (Local)(kept + (at - segment) / 2), 2 * SEGMENTS, 16);
    u32 all = 0;
    u32 before = 0;
    UNROLL
    for (int i = 0; i < 8; ++i) {
      all += words[i];
      before += words[i] & (2 * i + 1 < segment ? ~0u : 2 * i < segment ? 0xffff : 0);
    }
    const int excess = total - (all * 0x10001 >> 16);
    int upto = before * 0x10001 >> 16;
    load_local(words, (Local)(block->tables + 8 * at), 2 * SEGMENT_LEVELS, 16);
    u32 levels[8];
    UNROLL
    for (int i = 0; i < SEGMENT_LEVELS; ++i) {
      upto += min(get_element(words, i, 2), limit);
      put_element(levels, i, 2,
                  clipped_level(segment * SEGMENT_LEVELS + i, upto, excess, total, BYTE_LEVELS));
    }
    store_local(levels, (Local)(block->tables + 8 * at), 2 * SEGMENT_LEVELS, 16);
  }
}

INLINE void look_up_block(const Frame* frame, const Block* block) {
  const int right = min(block->across.end * block->across.tiles.side, frame->tiling.width);
  const int bottom = min(block->down.end * block->down.tiles.side, frame->tiling.height);
  FOR_EACH_STRIP(x, top, right, bottom) {
    const Between across = between_tiles(x, block->across.tiles);
    if (!has_cell(block->across, across.cell)) continue;
    u32 pixels[ROWS][4];
    read_rows(frame, x, top, pixels);
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      const Between down = between_tiles(top + i, block->down.tiles);
      if (top + i >= bottom || !has_cell(block->down, down.cell)) continue;
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) {
        u32 four[4];
        UNROLL
        for (int k = 0; k < 4; ++k) {
          LOCAL_POINTER const u32* table =
              table_of(block, tile_of_cell(across.cell, k % 2, block->across.tiles.count),
                       tile_of_cell(down.cell, k / 2, block->down.tiles.count), c);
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
  const int columns = WHOLE_ROWS ? tiles_x : arguments.parameters[2];
  const int blocks = WHOLE_ROWS ? 1 : (tiles_x - 2) / (columns - 1) + 1;
  const Block block = {
      side_of(tiles_along(&frame, tiles_x, tiles_y, true), GROUP_X % blocks, columns),
      side_of(tiles_along(&frame, tiles_x, tiles_y, false), GROUP_X / blocks,
              arguments.parameters[3]),
      (LOCAL_POINTER u32*)arena};
  const int segments = (block.down.end - block.down.first) *
                       (block.across.end - block.across.first) * SAMPLES * SEGMENTS;
  for (int at = THREAD; at < 2 * segments; at += THREADS) arena[at] = make_quad(0, 0, 0, 0);
  const u32 limit = clip_count(double_of(arguments.parameters[4], arguments.parameters[5]),
                               block.across.tiles.side * block.down.tiles.side, BYTE_LEVELS);
  LOCAL_POINTER u32* kept = block.tables + MOST_TABLES * TABLE_WORDS;
  BARRIER();
  begin_kernel();
  count_block(&frame, &block);
  BARRIER();
  clip_segments(&block, segments, limit, (LOCAL_POINTER u16*)kept);
  BARRIER();
  level_segments(&block, segments, limit, kept);
  BARRIER();
  look_up_block(&frame, &block);
}
