// The median of bytes in a square of any size. A thread walks down a column with a histogram of its
// window, two counters to a word, and moves the median as rows enter and leave.

STRUCT(Tally) {
  Local counters;  // THREADS words apart, so that no two threads meet in a bank
  int level;       // the even value of the word that has the median
  int below;       // how many values lie in the words before it
};

INLINE LOCAL_POINTER u32* counters_of(const Tally* tally, int even) {
  return (LOCAL_POINTER u32*)(tally->counters + even * 2 * THREADS);
}

// No load may pass a change of the counters, so AHEAD values are loaded at a time.
INLINE void count_row(Tally* tally, Local row, int length, int change) {
  int below = 0;
  NO_UNROLL
  for (; length > 0; length -= AHEAD, row += AHEAD * CHANNELS) {
    int values[AHEAD];
    UNROLL
    for (int i = 0; i < AHEAD; ++i) values[i] = row[i * CHANNELS];
    UNROLL
    for (int i = 0; i < AHEAD; ++i) {
      // The length is odd.
      if (i % 2 == 1 && i == length) break;
      const int odd = values[i] & 1;
      // No other thread has these words, but an atomic need not wait for the one before it.
      atomic_add(counters_of(tally, values[i] - odd), (u32)(change + odd * 0xffff * change));
      below += (u32)(values[i] - tally->level) >> 31;
    }
  }
  tally->below += change * below;
}

// The running totals of a word's counters. Neither passes the size of the window, so none carries.
INLINE u32 totals_of(const Tally* tally) { return *counters_of(tally, tally->level) * 0x10001; }

// The value that has `rank` others before it.
INLINE u32 settle(Tally* tally, int rank) {
  while (tally->below > rank) {
    tally->level -= 2;
    tally->below -= totals_of(tally) >> 16;
  }
  u32 totals = totals_of(tally);
  while (tally->below + (int)(totals >> 16) <= rank) {
    tally->below += totals >> 16;
    tally->level += 2;
    totals = totals_of(tally);
  }
  return tally->level + (tally->below + (int)(totals & 0xffff) <= rank);
}

KERNEL void rank(KERNEL_PARAMETERS) {
  OPEN_TILE
  const Aperture window = window_of(parameters);
  const int pitch = frame.tiling.stage_pitch;
  const int batch = window.piece_height;
  Tally tally = {arena + 4 * THREAD, 0, 0};
  for (int even = 0; even < 256; even += 2) *counters_of(&tally, even) = 0;
  const Local entering = arena + 512 * THREADS;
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
