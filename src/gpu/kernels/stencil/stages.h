// The kernel of a chain of stages. The LAST one makes the result; a stage after it is its sibling,
// which reads the same plane. If DIRECT, runs are whole and aligned, and go straight to the output.
#define FINAL(name) NUMBERED(name, LAST)

INLINE void write_run(const Frame* frame, u32 words[][ROWS][RUN_WORDS], int r, int element, int y) {
#if PLAIN_RESULT
#define STORE_RUN(i, buffer, format)                                                 \
  store_words(words[i - FIRST_OUTPUT][r],                                            \
              pixel_at(frame->views[i], format, 0, y) + (u32)element * RESULT_SIZE + \
                  r * frame->views[i].row,                                           \
              4 * RUN_WORDS, unit_of(4 * RUN_WORDS, 16));
  EACH_OUTPUT(STORE_RUN)
#elif DIRECT
  const int span_words = SPAN * RESULT_PIXEL / 4;
  UNROLL
  for (int span = 0; span < RUN / (SPAN * CHANNELS); ++span) {
    u32 packed[RESULTS][SPAN_WORDS];
    UNROLL
    for (int i = 0; i < RESULTS * span_words; ++i) {
      packed[i / span_words][i % span_words] =
          words[i / span_words][r][span * span_words + i % span_words];
    }
    write_words(frame, (u32)element / CHANNELS + span * SPAN, y + r, packed);
  }
#endif
}

INLINE void last_pass(const Frame* frame, const int* parameters, Tile tile, Local arena) {
  const int size = BYTES_OF(INPUT);
  const Plane from = stage_plane(arena, LAST, size);
  const Plane to = {plane_start(arena, LAST + 1), PITCH * RESULT_SIZE};
  EACH_TASK(element, y) {
    u32 words[RESULTS][ROWS][RUN_WORDS];
    const Plane run = {element_at(from, size, element, y - FINAL(TOP_)), from.pitch};
    FINAL(stage_)(words[0], run, parameters + FINAL(FILTER_));
#if RESULTS == 2
    const Plane beside = {element_at(from, size, element, y - OWN(TOP_)), from.pitch};
    OWN(stage_)(words[1], beside, parameters + OWN(FILTER_));
#endif
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
#if DIRECT
      if (r == 0 || y + r < tile.height) {
        write_run(frame, words, r, tile.x * CHANNELS + element, tile.y + y);
      }
#else
      UNROLL
      for (int k = 0; k < RESULTS; ++k) {
        store_local(words[k][r],
                    element_at(to, RESULT_SIZE, element, y + r + k * frame->tiling.tile_height),
                    4 * RUN_WORDS, unit_of(4 * RUN_WORDS, 16));
      }
#endif
    }
  }
#if !DIRECT
  write_tile(frame, tile, to);
#endif
}

KERNEL void stages(KERNEL_PARAMETERS) {
  OPEN_TILE
  // Weights that are on the device take the place of the host's.
#define LOAD_WEIGHTS(i, buffer, format)                                       \
  UNROLL                                                                      \
  for (int k = 0; k < (i == FIRST_INPUT ? FIRST_TABLE : SECOND_TABLE); ++k) { \
    parameters[WEIGHTS_AT + (i - FIRST_INPUT) * FIRST_TABLE + k] =            \
        ((GLOBAL const int*)frame.views[i].start)[k];                         \
  }
  if (FIRST_TABLE != 0) begin_kernel();
  EACH_OWN_TABLE(LOAD_WEIGHTS)

  stage_tile(&frame, &arguments, parameters, tile, arena);
#if LAST > 0
  pass_0(&frame, parameters, tile, arena);
#endif
#if LAST > 1
  pass_1(&frame, parameters, tile, arena);
#endif
#if LAST > 2
  pass_2(&frame, parameters, tile, arena);
#endif
  last_pass(&frame, parameters, tile, arena);
}
