// The median of bytes in a square of any size. A thread walks down a column with a histogram of its
// window, of COUNTER_BITS for each value, and moves the median as rows enter and leave.
#define PER_WORD (32 / COUNTER_BITS)

STRUCT(Tally) {
  LOCAL_POINTER u32* counters;  // THREADS words apart, so that no two threads meet in a bank
  int word;                     // of counters, that has the median
  int below;                    // how many values lie in the words before it
};

INLINE void count_row(Tally* tally, Local row, int length, int change) {
  _Pragma("unroll 4") for (int x = 0; x < length; ++x) {
    const u32 value = row[x * CHANNELS];
    // No other thread has these words, but an atomic need not wait for the one before it.
    atomic_add(tally->counters + value / PER_WORD * THREADS,
               (u32)change << value % PER_WORD * COUNTER_BITS);
    if ((int)value < tally->word * PER_WORD) tally->below += change;
  }
}

// The running totals of a word's counters. None passes the size of the window, so none carries.
INLINE u32 totals_of(const Tally* tally) {
  return tally->counters[tally->word * THREADS] * (PER_WORD == 4 ? 0x01010101 : 0x00010001);
}

// The value that has `rank` others before it.
INLINE u32 settle(Tally* tally, int rank) {
  const int top = 32 - COUNTER_BITS;
  while (tally->below > rank) {
    --tally->word;
    tally->below -= totals_of(tally) >> top;
  }
  u32 totals = totals_of(tally);
  while (tally->below + (int)(totals >> top) <= rank) {
    tally->below += totals >> top;
    ++tally->word;
    totals = totals_of(tally);
  }
  u32 value = tally->word * PER_WORD;
  UNROLL
  for (int shift = 0; shift < top; shift += COUNTER_BITS) {
    if (tally->below + (int)(totals >> shift & ((1 << COUNTER_BITS) - 1)) <= rank) ++value;
  }
  return value;
}

KERNEL void rank(KERNEL_PARAMETERS) {
  OPEN_TILE
  const Aperture window = window_of(parameters);
  const int pitch = frame.tiling.stage_pitch;
  const int batch = window.piece_height;
  Tally tally = {(LOCAL_POINTER u32*)arena + THREAD, 0, 0};
  for (int i = 0; i < 256 / PER_WORD; ++i) tally.counters[i * THREADS] = 0;
  const Local entering = arena + 1024 / PER_WORD * THREADS;
  const Local leaving = entering + batch * pitch;
  const Plane results = result_plane(&frame, leaving + batch * pitch);

  // Rows above the tile only fill the histogram.
  NO_UNROLL
  for (int y = -ROUND_UP(window.height - 1, batch); y < tile.height; y += batch) {
    const int rows = min(batch, tile.height - y);
    const int start = stage_piece(&frame, parameters, entering, tile, -window.left, y + window.top,
                                  window.width, rows);
    if (y >= 0) {
      stage_piece(&frame, parameters, leaving, tile, -window.left, y - window.top, window.width,
                  rows);
    }
    NO_UNROLL
    for (int i = max(1 - window.height - y, 0); i < (THREAD < tile.width * CHANNELS ? rows : 0);
         ++i) {
      count_row(&tally, entering + (start + i * pitch + THREAD), window.width, 1);
      if (y < 0) continue;
      *element_at(results, 1, THREAD, i) = (u8)settle(&tally, window.width * window.height / 2);
      count_row(&tally, leaving + (start + i * pitch + THREAD), window.width, -1);
    }
    const Tile done = {tile.x, tile.y + y, tile.width, y < 0 ? 0 : rows};
    write_tile(&frame, done, results);
  }
}
