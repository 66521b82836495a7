// The map pattern with values for each channel. A thread takes SPANS spans that share those, so it
// loads them, and runs the steps that depend on nothing else, only once. They are the inputs in the
// bits of SHARED_INPUTS. The spans lie in as many rows, or else far apart ALONG_ROW. Rows are whole
// aligned spans.

// A thread's first span.
STRUCT(Stack) { int x, y; };

INLINE Stack stack_of(const Frame* frame, int index) {
  const int band = row_of(frame, index);
  const Stack stack = {(index - band * frame->tiling.columns) * SPAN,
                       ALONG_ROW ? band : band * SPANS};
  return stack;
}

// Defines where span `level` is, or else the last one.
#define FIND_SPAN(stack)                                                                      \
  const int own_x = stack.x + (ALONG_ROW ? level * SPAN * frame->tiling.columns : 0);         \
  const int own_y = stack.y + (ALONG_ROW ? 0 : level);                                        \
  const bool exists = ALONG_ROW ? own_x < frame->tiling.width : own_y < frame->tiling.height; \
  const int x = ALONG_ROW ? min(own_x, frame->tiling.width - SPAN) : own_x;                   \
  const int y = ALONG_ROW ? own_y : min(own_y, frame->tiling.height - 1);

#define IS_SHARED(i) ((SHARED_INPUTS >> i & 1) != 0)
#define LEVEL_OF(i) (IS_SHARED(i) ? 0 : level)
#define LOAD_STACKED(i, buffer, format) \
  if (LEVEL_OF(i) == level) load_span(loaded[level][i], frame->views[i], format, x, y);
#define GET_STACKED(i, buffer, format) get_span_pixel(pixels[i], loaded[LEVEL_OF(i)][i], k, format);
#define FETCH_STACKED(i, buffer, format) \
  if (!IS_SHARED(i)) {                   \
    FETCH_SPAN(i, buffer, format)        \
  }
#define ADD_STACK_BYTES(i, buffer, format) +(IS_SHARED(i) ? 0 : SPANS * SPAN * pixel_size(format))
// How far ahead a work-group fetches.
#define LEAD_GROUPS \
  min(PTX_ARCH >= 90 ? 1024 : 64, (6 << 20) / (THREADS * (1 EACH_INPUT(ADD_STACK_BYTES))))

INLINE void fetch_stack(const Frame* frame, int index) {
  const Stack stack = stack_of(frame, index);
  if (stack.y >= frame->tiling.height) return;
  UNROLL
  for (int level = 0; level < SPANS; ++level) {
    FIND_SPAN(stack)
    EACH_INPUT(FETCH_STACKED)
  }
}

INLINE void map_spans(const Frame* frame, int index) {
  const Stack stack = stack_of(frame, index);
  if (stack.y >= frame->tiling.height) return;
  u32 loaded[SPANS][OPERANDS][SPAN_WORDS];
  UNROLL
  for (int level = 0; level < SPANS; ++level) {
    FIND_SPAN(stack)
    EACH_INPUT(LOAD_STACKED)
  }
  fetch_stack(frame, index + LEAD_GROUPS * THREADS);
  UNROLL
  for (int level = 0; level < SPANS; ++level) {
    u32 words[OPERANDS][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 pixels[OPERANDS][4];
      EACH_INPUT(GET_STACKED)
      after(pixels, frame->uniforms, 0, 0);
      EACH_OUTPUT(PUT_SPAN_PIXEL)
    }
    FIND_SPAN(stack)
    const int count = SPAN;
    if (exists) {
      EACH_OUTPUT(STORE_SPAN)
    }
  }
}

KERNEL void map_stack(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const int index = GROUP_X * THREADS + THREAD;
  if (GROUP_Y == 0 && GROUP_X < LEAD_GROUPS) fetch_stack(&frame, index);
  begin_kernel();
  map_spans(&frame, index);
}
