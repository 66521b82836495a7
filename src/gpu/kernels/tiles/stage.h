// A rectangle of the fused sources in local memory, with a plane for each channel, CHANNEL_BYTES
// apart. Samples are bytes or whole words. It follows ../stage.h.
STRUCT(Stage) {
  LOCAL_POINTER u32* words;
  int left;  // a multiple of 16, as `columns` is
  int top;
  int columns;
  int rows;
};

// In words.
#define STAGE_PLANE (CHANNEL_BYTES / 4)
INLINE int stage_pitch(Stage stage) { return stage.columns * SOURCE_SIZE / 4; }

// Asks for the rows of the sources, which may be done before begin_kernel().
INLINE void fetch_stage(const Frame* frame, Stage stage) {
  const int across = (stage.columns * SAMPLES * SOURCE_SIZE + 255) / 128;
  NO_UNROLL
  for (u32 at = THREAD; at < across * stage.rows; at += THREADS) {
    const int column = stage.left + at % across * (stage.columns - 1) / (across - 1);
    const int x = max(min(column, frame->tiling.width - 1), 0);
    const int y = max(min(stage.top + (int)(at / across), frame->tiling.height - 1), 0);
    EACH_SOURCE(FETCH_SPAN)
  }
}

// Repeats the image's edge, but for columns more than `reach` outside it, which are left as they
// were. Waits for the work-group.
INLINE void stage_source(const Frame* frame, Stage stage, int reach) {
  const int filter[BORDER_AT + 1] = {0, 0, 0, 0, BORDER_REPLICATE};
  const int first = max(stage.left, -reach);
  const int end = max(min(stage.left + stage.columns, frame->tiling.width + reach), first);
  const Region region = {{(Local)stage.words, 4 * stage_pitch(stage)},
                         stage.left * CHANNELS,
                         first * CHANNELS,
                         end * CHANNELS,
                         stage.top};
  stage_region(frame, filter, region, stage.rows);
}
