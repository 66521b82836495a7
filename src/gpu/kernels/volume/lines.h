// The lines pattern. A TEAM of threads shares a line, and each keeps KEEP of its elements; if that
// is not all, they go through it in CHUNKS for each pass. If ADJACENT, a team is adjacent threads.
//
// Where lines are short and packed, those of a work-group move as one piece through local memory:
// operand 0 with STAGE_SOURCE, and the output with STAGE_RESULT.

#define LINES (THREADS / TEAM)
#define QUADS_OF(staged, size) ((staged) ? THREADS * KEEP * (size) / 16 : 0)
#define SOURCE_QUADS QUADS_OF(STAGE_SOURCE, SOURCE_BYTES)
#define RESULT_QUADS QUADS_OF(STAGE_RESULT, RESULT_BYTES)
#define LOWEST bits_float(0xff800000u)

#define EACH_CHUNK \
  NO_UNROLL        \
  for (int base = 0; base < (CHUNKS ? work.length : 1); base += KEEP * TEAM)
#define EACH_ELEMENT \
  UNROLL             \
  for (int k = 0; k < KEEP; ++k)
// From the thread's first element.
#define OFFSET (base + k * TEAM)
// KEEP is at most four more than all threads have.
#define HAS_ELEMENT ((!CHUNKS && k < KEEP - 4) || lane + OFFSET < work.length)

// `staged` is the thread's first element in the tile.
INLINE void read_chunk(const Volume* volume, LineWork work, Spot spot, Local staged, int lane,
                       int base, float* values) {
  // With nothing but a load under each condition, the loads overlap.
  Run runs[KEEP] = {{{{0}}}};
  EACH_ELEMENT {
    if (!HAS_ELEMENT) continue;
    read_sources(volume, moved(volume, spot, 3, OFFSET), 1, &runs[k]);
    if (STAGE_SOURCE)
      runs[k].words[0][0] = load_local_element(staged + OFFSET * SOURCE_BYTES, SOURCE_BYTES);
  }
  EACH_ELEMENT {
    const float value = source_of(volume, 0, 0, 0, &runs[k], 0);
    values[k] = HAS_ELEMENT ? value : LOWEST;
  }
}

INLINE Local element_in(Local tile, Piece piece, LineWork work, int line, int lane, int size) {
  return tile + piece.start + line * (work.length * size + (piece.padding != 0 ? 16 : 0)) +
         lane * size;
}

INLINE int part_of(int line, int lane) {
  return ADJACENT ? line * TEAM + lane : lane * LINES + line;
}

KERNEL void lines(KERNEL_PARAMETERS) {
  LOCAL Quad quads[(SOURCE_QUADS > RESULT_QUADS ? SOURCE_QUADS : RESULT_QUADS) + LINES + 1];
  LOCAL float parts[2][TEAM > 1 ? THREADS : 1];
  OPEN_FRAME
  OPEN_VOLUME(LineWork)
  const Local tile = (Local)quads;
  const int lane = ADJACENT ? (u32)THREAD % TEAM : (u32)THREAD / LINES;
  const int line = ADJACENT ? (u32)THREAD / TEAM : (u32)THREAD % LINES;
  const int first = GROUP_X * LINES;
  const int count = min((int)work.division.threads - first, LINES);
  // Threads past the last line repeat it, as they must reach the barriers.
  const int own_line = min(line, count - 1);
  int digits[4];
  split_number(work.division, first + own_line, digits);
  const Spot spot = spot_at(volume, digits[0], digits[1], digits[2], lane);

  const Piece source =
      piece_of(volume->starts[0], first, count, work.length * SOURCE_BYTES, work.source_padding);
#if STAGE_SOURCE
  load_piece(source, tile, SOURCE_QUADS, TILED_SOURCE);
  await_copies();
  BARRIER();
#endif
  const Local staged = element_in(tile, source, work, own_line, lane, SOURCE_BYTES);
  float values[KEEP];
  float top = LOWEST;

#if SHARES
  EACH_CHUNK {
    read_chunk(volume, work, spot, staged, lane, base, values);
    EACH_ELEMENT top = fmax(top, values[k]);
  }
#if TEAM > 1
  parts[0][part_of(line, lane)] = top;
  BARRIER();
  for (int j = 0; j < TEAM; ++j) top = fmax(top, parts[0][part_of(line, j)]);
#endif

  float sum = 0.0f;
  EACH_CHUNK {
    if (CHUNKS) read_chunk(volume, work, spot, staged, lane, base, values);
    EACH_ELEMENT {
      const float weight = decay(values[k], top, work.rate);
      values[k] = HAS_ELEMENT ? weight : 0.0f;
      sum += values[k];
    }
  }
#if TEAM > 1
  parts[1][part_of(line, lane)] = sum;
  BARRIER();
  sum = 0.0f;
  for (int j = 0; j < TEAM; ++j) sum += parts[1][part_of(line, j)];
#elif STAGE_SOURCE && STAGE_RESULT
  BARRIER();
#endif
  const float scale = 1.0f / sum;

  const Piece result = piece_of(volume->starts[FIRST_OUTPUT], first, count,
                                work.length * RESULT_BYTES, work.result_padding);
  const Local target = element_in(tile, result, work, own_line, lane, RESULT_BYTES);
  if (line < count) {
    EACH_CHUNK {
      if (CHUNKS) read_chunk(volume, work, spot, staged, lane, base, values);
      EACH_ELEMENT {
        if (!HAS_ELEMENT) continue;
        const float share =
            multiply32(CHUNKS ? decay(values[k], top, work.rate) : values[k], scale);
        const Spot own = moved(volume, spot, 3, OFFSET);
        Run inputs, made;
        read_inputs(volume, own, &inputs);
        make_run(volume, 0, &inputs, &share, &made);
        if (STAGE_RESULT) {
          store_local_element(made.words[FIRST_OUTPUT][0], target + OFFSET * RESULT_BYTES,
                              RESULT_BYTES);
        } else {
          store_made(volume, &made, own);
        }
      }
    }
  }
#if STAGE_RESULT
  BARRIER();
  store_piece(result, tile, RESULT_QUADS, TILED_RESULT);
#endif

#else
  int best = 0;
  EACH_CHUNK {
    read_chunk(volume, work, spot, staged, lane, base, values);
    EACH_ELEMENT {
      if (is_greater(values[k], top)) top = values[k], best = OFFSET;
    }
  }
  float where = (float)(lane + best);
#if TEAM > 1
  parts[0][part_of(line, lane)] = top;
  parts[1][part_of(line, lane)] = where;
  BARRIER();
  if (lane != 0) return;
  for (int j = 1; j < TEAM; ++j) {
    const float value = parts[0][part_of(line, j)], other = parts[1][part_of(line, j)];
    if (other < where ? !is_greater(top, value) : is_greater(value, top))
      top = value, where = other;
  }
#endif
  if (line < count) write_run(volume, 0, spot, POSITION ? &where : &top);
#endif
}
