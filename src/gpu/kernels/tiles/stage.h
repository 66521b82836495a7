// Copies a rectangle of the fused sources to local memory, a plane for each channel. It follows
// border.h and source_span.h. Samples are bytes or whole words.
#define SAMPLE_SIZE (SAMPLE_TYPE == UINT8 ? 1 : 4)
// Spans that a thread loads before it stores any.
#define SPANS_IN_FLIGHT (PLAIN && SAMPLES == 1 ? 5 : 1)

STRUCT(Stage) {
  LOCAL_POINTER u32* words;
  int left;  // a multiple of 16, as `columns` is
  int top;
  int columns;
  int rows;
  int plane;  // words
};

INLINE int stage_pitch(Stage stage) { return stage.columns * SAMPLE_SIZE / 4; }

INLINE void read_planes(const Frame* frame, int x, int y, u32 planes[][SPAN_WORDS]) {
#if SAMPLES == 1
  read_source_words(frame, x, y, FORMAT(SAMPLE_TYPE, 1, DENSE, 0, 0, 1), planes[0]);
#else
  u32 samples[SPAN][SAMPLES];
  read_source_span(frame, x, y, samples);
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i) {
    put_element(planes[i / SPAN], i % SPAN, SAMPLE_SIZE, samples[i % SPAN][i / SPAN]);
  }
#endif
}

// The spans that end by column `end`.
INLINE void stage_spans(const Frame* frame, Stage stage, int border, int end) {
  const int across = stage.columns / SPAN;
  const int words = SPAN * SAMPLE_SIZE / 4;
  NO_UNROLL
  for (int first = THREAD; first < across * stage.rows; first += SPANS_IN_FLIGHT * THREADS) {
    u32 planes[SPANS_IN_FLIGHT][SAMPLES][SPAN_WORDS];
    bool wanted[SPANS_IN_FLIGHT];
    UNROLL
    for (int k = 0; k < SPANS_IN_FLIGHT; ++k) {
      const u32 at = first + k * THREADS;
      const int x = stage.left + at % across * SPAN;
      const int y = border_index(stage.top + at / across, frame->tiling.height, border);
      wanted[k] = at < across * stage.rows && x >= 0 && x < end;
      if (wanted[k]) read_planes(frame, x, y, planes[k]);
    }
    UNROLL
    for (int k = 0; k < SPANS_IN_FLIGHT; ++k) {
      UNROLL
      for (int i = 0; i < SAMPLES * words; ++i) {
        const int at = i / words * stage.plane + (first + k * THREADS) * words + i % words;
        if (wanted[k]) stage.words[at] = planes[k][i / words][i % words];
      }
    }
  }
}

// Asks for the rows of a plain source, which may be done before begin_kernel().
INLINE void fetch_stage(const Frame* frame, Stage stage) {
#if PLAIN
#define FETCH_LINE(i, buffer, format) fetch_ahead(pixel_at(frame->views[i], format, x, y));
  const int across = (stage.columns * SAMPLES * SAMPLE_SIZE + 255) / 128;
  NO_UNROLL
  for (u32 at = THREAD; at < across * stage.rows; at += THREADS) {
    const int column = stage.left + at % across * (stage.columns - 1) / (across - 1);
    const int x = max(min(column, frame->tiling.width - 1), 0);
    const int y = max(min(stage.top + (int)(at / across), frame->tiling.height - 1), 0);
    EACH_SOURCE(FETCH_LINE)
  }
#endif
}

// Columns more than `reach` outside the image are left as they were. The border is not constant.
// A barrier must follow.
INLINE void stage_source(const Frame* frame, Stage stage, int border, int reach) {
  const int width = frame->tiling.width;
  const int end = SPAN * SAMPLE_SIZE < 4 ? 0 : width / SPAN * SPAN;
  stage_spans(frame, stage, border, end);

  const int first = max(stage.left, -reach);
  const int last = min(stage.left + stage.columns, width + reach);
  const int before = max(min(last, 0) - first, 0);
  const int rest = max(first, end);
  const int count = before + max(last - rest, 0);
  NO_UNROLL
  for (int at = THREAD; at < count * stage.rows; at += THREADS) {
    const int row = at / count;
    const int x = at % count + (at % count < before ? first : rest - before);
    u32 samples[SAMPLES];
    read_source(frame, border_index(x, width, border),
                border_index(stage.top + row, frame->tiling.height, border), samples);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      LOCAL_POINTER u32* words = stage.words + c * stage.plane + row * stage_pitch(stage);
      if (SAMPLE_SIZE == 4) words[x - stage.left] = samples[c];
      if (SAMPLE_SIZE == 1) ((LOCAL_POINTER u8*)words)[x - stage.left] = (u8)samples[c];
    }
  }
}
