// ROWS adjacent windows along a line of elements of `type`, which lie `step` bytes apart in local
// memory. The line may run across or down.

// The host's weights come in aligned quads.
#define WEIGHT_UNIT (FIRST_TABLE ? 4 : 16)

INLINE u32 load_along(Local line, int step, int i, int type, int arithmetic) {
  const u32 bits = load_local_element(line + i * step, BYTES_OF(type));
  if (ARITHMETIC == IN_HALVES && arithmetic == IN_FLOATS) return float_bits((float)bits);
  return LIFTED ? bits : widen(bits, arithmetic, type);
}

// Takes a tap of each window, from a ring of registers that gets one more value for it.
INLINE void take_tap(u32* results, u32* ring, int tap, u32 value, u32 weight, bool fresh, int type,
                     int arithmetic) {
  ring[(tap + ROWS - 1) % ROWS] = value;
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    value = ring[(tap + i) % ROWS];
    results[i] = KIND == WEIGHTED    ? add_product(results[i], value, weight, arithmetic)
                 : tap == 0 && fresh ? value
                                     : combine(results[i], value, KIND, arithmetic, type);
  }
}

// Takes each of `length` taps in order. WEIGHTED adds to `results`, and so do the other kinds
// unless `fresh`. Those have fewer than ROWS taps.
INLINE void tap_line(u32* results, bool fresh, Local line, int step, int length,
                     GLOBAL const u32* weights, int type, int arithmetic) {
  u32 ring[ROWS];
  UNROLL
  for (int i = 0; i < ROWS - 1; ++i) ring[i] = load_along(line, step, i, type, arithmetic);
  NO_UNROLL
  for (; KIND == WEIGHTED && length >= ROWS; length -= ROWS, line += ROWS * step, weights += ROWS) {
    u32 factors[ROWS];
    load_words(factors, (GLOBAL const u8*)weights, 4 * ROWS, WEIGHT_UNIT);
    UNROLL
    for (int tap = 0; tap < ROWS; ++tap) {
      take_tap(results, ring, tap, load_along(line, step, tap + ROWS - 1, type, arithmetic),
               factors[tap], false, type, arithmetic);
    }
  }
  // A weight is loaded a tap early, as nothing else would hide the wait.
  u32 next = KIND == WEIGHTED && length > 0 ? weights[0] : 0;
  UNROLL
  for (int tap = 0; tap < ROWS - 1; ++tap) {
    if (tap >= length) break;
    const u32 weight = next;
    if (KIND == WEIGHTED && tap + 1 < length) next = weights[tap + 1];
    take_tap(results, ring, tap, load_along(line, step, tap + ROWS - 1, type, arithmetic), weight,
             fresh, type, arithmetic);
  }
}

// The minimum, maximum or sum of windows that are at least ROWS long.
INLINE void slide_line(u32* results, Local line, int step, int length, int type, int arithmetic) {
  u32 tail = 0;
  UNROLL
  for (int i = 0; i < ROWS; ++i) results[i] = load_along(line, step, i, type, arithmetic);
  _Pragma("unroll 8") for (int i = ROWS; i < length; ++i) {
    results[ROWS - 1] = combine(results[ROWS - 1], load_along(line, step, i, type, arithmetic),
                                KIND, arithmetic, type);
  }
  // The rest is as for a window of just ROWS, whose last value is the whole middle.
  UNROLL
  for (int i = ROWS - 1; i < 2 * ROWS - 1; ++i) {
    const u32 value = i < ROWS
                          ? results[i]
                          : load_along(line + (length - ROWS) * step, step, i, type, arithmetic);
    slide(results, 1, &tail, ROWS, ROWS, i, value, KIND, arithmetic, type);
  }
}

// Takes `length` more taps into `results`, which hold nothing yet if `fresh`.
INLINE void take_line(u32* results, bool fresh, Local line, int step, int length,
                      GLOBAL const u32* weights, int type, int arithmetic) {
  if (KIND == WEIGHTED || length < ROWS) {
    tap_line(results, fresh, line, step, length, weights, type, arithmetic);
    return;
  }
  u32 more[ROWS];
  slide_line(more, line, step, length, type, arithmetic);
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    results[i] = fresh ? more[i] : combine(results[i], more[i], KIND, arithmetic, type);
  }
}

// Weights are the pattern's table number `table`, if it has any, or else among its constants.
INLINE GLOBAL const u32* weights_of(const Frame* frame, GLOBAL const Quad* tables, Aperture window,
                                    int table) {
#if FIRST_TABLE
  return (GLOBAL const u32*)frame->views[FIRST_INPUT + table].start;
#else
  return (GLOBAL const u32*)tables + window.constants + table * ROUND_UP(window.width, 4);
#endif
}

// Finishes the thread's sums, and writes the tile.
INLINE void write_sums(const Frame* frame, const int* parameters, Tile tile, Local arena, Share own,
                       const u32* sums) {
  const Plane plane = result_plane(frame, arena);
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    const u32 value =
        KIND >= SUM && ARITHMETIC != IN_HALVES ? finish_element(sums[i], parameters) : sums[i];
    if (own.row < tile.height) {
      store_local_element(value, element_at(plane, RESULT_SIZE, own.column, own.row + i),
                          RESULT_SIZE);
    }
  }
  write_tile(frame, tile, plane);
}
