// The minimum or maximum over a mask of any size. Level by level, each staged row becomes the
// extreme of up to three times as many rows, so that a vertical chord of the mask costs two taps
// whatever its length.
//
// A thread's column is a word, of COLUMNS in a row. A tap reads an aligned word, whose first bytes,
// as many as its phase, belong to the column before. They are handed over at the end.
//
// For each piece the constants hold the number of levels. Each level but the first starts with its
// span and the one before. Then come, for each phase, a count and so many words with two taps each,
// as offsets in rows of PITCH bytes.
#define PER_WORD (SOURCE_SIZE == 1 ? 2 : 1)
#define SIGNS (SAMPLE_TYPE == INT32 ? 0x80000000 : SAMPLE_TYPE == INT16 ? 0x80008000 : 0)
#define NEUTRAL (KIND == MINIMUM ? ~(u32)SIGNS : (u32)SIGNS)
#define extreme(a, b) extreme_of(a, b, KIND, ARITHMETIC, SAMPLE_TYPE)

// Bytes take two registers, the odd ones and then the even, as the high byte of a half decides.
INLINE u32 lanes_of(u32 word, int k) { return word << 8 * k; }

INLINE u32 word_of(u32 first, u32 second) {
  return PER_WORD == 2 ? pick_bytes(first, second, 0x3715) : first;
}

INLINE u32 extreme_word(u32 a, u32 b, u32 c) {
  return word_of(extreme(extreme(a, b), c),
                 extreme(extreme(lanes_of(a, 1), lanes_of(b, 1)), lanes_of(c, 1)));
}

// Takes the rows `gap` and half that further down into each of the first `rows`.
INLINE void join_rows(Local plane, int rows, int gap) {
  BARRIER();
  NO_UNROLL
  for (int first = 0; first < rows * PITCH; first += 16 * THREADS) {
    const int at = first + 16 * THREAD;
    u32 words[3][4] = {{0}};
    if (at < rows * PITCH) {
      UNROLL
      for (int i = 0; i < 3; ++i) load_local(words[i], plane + (at + i * gap / 2 * PITCH), 16, 16);
      UNROLL
      for (int k = 0; k < 4; ++k) words[0][k] = extreme_word(words[0][k], words[1][k], words[2][k]);
    }
    BARRIER();
    if (at < rows * PITCH) store_local(words[0], plane + at, 16, 16);
  }
  BARRIER();
}

// Each word of the constants is loaded a step early, as nothing else would hide the wait.
STRUCT(Script) {
  GLOBAL const u32* at;
  u32 next;
};

INLINE u32 next_word(Script* script) {
  const u32 word = script->next;
  script->next = *++script->at;
  return word;
}

// Register j of a row's results holds what lies j bytes before register 0.
INLINE void take_taps(u32 results[][5], int phase, Local first, Local second) {
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    const u32 a = load_local_element(first + y * PITCH, 4);
    const u32 b = load_local_element(second + y * PITCH, 4);
    UNROLL
    for (int k = 0; k < PER_WORD; ++k) {
      results[y][phase + k] =
          extreme(extreme(results[y][phase + k], lanes_of(a, k)), lanes_of(b, k));
    }
  }
}

// Of a row's results, the word of the thread's own column, given the next thread's part of it; and
// its own part of the one before.
INLINE u32 own_word(const u32* row, u32 given) {
  return word_of(extreme(extreme(row[0], shift_bytes(row[2], NEUTRAL, 2)), given),
                 extreme(extreme(row[1], shift_bytes(row[3], NEUTRAL, 2)), lanes_of(given, 1)));
}

INLINE u32 word_before(const u32* row) {
  return word_of(extreme(row[4], shift_bytes(NEUTRAL, row[2], 2)), shift_bytes(NEUTRAL, row[3], 2));
}

KERNEL void chords(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const int column = THREAD % COLUMNS;
  const int row = THREAD / COLUMNS * ROWS;
  const int words = (tile.width * RESULT_PIXEL + 3) / 4;
  const bool works = row < tile.height && column < words + (PHASES > 1);
  const Local corner = arena + (row * PITCH + 4 * column);
  Script script = {(GLOBAL const u32*)tables + window.constants, 0};
  script.next = *script.at;
  u32 results[ROWS][5];
  UNROLL
  for (int i = 0; i < 5 * ROWS; ++i) results[i / 5][i % 5] = NEUTRAL;

  EACH_PIECE(window) {
    const int rows = tile.height + open_piece(&frame, parameters, arena, tile, dx, dy).height;
    const int levels = next_word(&script);
    NO_UNROLL
    for (int level = 0; level < levels; ++level) {
      if (level > 0) {
        const u32 spans = next_word(&script);
        join_rows(arena, rows - (spans & 0xffff), (spans & 0xffff) - (spans >> 16));
      }
      UNROLL
      for (int phase = 0; phase < 4; phase += 4 / PHASES) {
        NO_UNROLL
        for (int count = next_word(&script); count > 0; --count) {
          const u32 taps = next_word(&script);
          if (works) take_taps(results, phase, corner + (taps & 0xffff), corner + (taps >> 16));
        }
      }
    }
    BARRIER();
  }
  const Plane to = result_plane(&frame, arena);
#if PHASES > 1
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    if (works && column > 0)
      store_local_element(word_before(results[y]), element_at(to, 4, column - 1, row + y), 4);
  }
  BARRIER();
#endif
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    if (!works || column == words) continue;
    const Local place = element_at(to, 4, column, row + y);
    store_local_element(PHASES > 1 ? own_word(results[y], load_local_element(place, 4))
                                   : word_of(results[y][0], results[y][1]),
                        place, 4);
  }
  write_tile(&frame, tile, to);
}
