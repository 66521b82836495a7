// What every pattern's kernel is given. The generated text before it defines:
//   EACH_SOURCE, EACH_INPUT and EACH_OUTPUT(DO), which expand to DO(operand, buffer, format) for
//     the operands of the programs `before` and `after` and for the outputs; EACH_OWN_TABLE(DO)
//     likewise for the tables of a pattern that steps fuse after;
//   EACH_TABLE(DO), which expands to DO(operand, uniform) for each lookup's table and address;
//   before(pixels, uniforms, results) and after(pixels, uniforms, turn, samples), where
//     pixels[operand] has an element per channel, and `turn` picks among periodic uniforms.

STRUCT(Arguments) {
  // A ragged kernel finds these two at the start of its tables instead: first each image's tiling,
  // then each image's places.
  Tiling tiling;
  Place places[OPERANDS];
  int first_image;
  int images;
  u32 uniforms[UNIFORMS];
#ifdef PARAMETERS
  int parameters[PARAMETERS];
#endif
};

// Declares `parameters`. The alignment is spelt out because PoCL 3 would give one element of a more
// widely aligned array a place per work-item, and then store there as if each were so aligned.
#define COPY_PARAMETERS                                   \
  int parameters[PARAMETERS] __attribute__((aligned(4))); \
  UNROLL                                                  \
  for (int i = 0; i < PARAMETERS; ++i) parameters[i] = arguments.parameters[i];

#define KERNEL_PARAMETERS const Arguments arguments, GLOBAL const Quad *tables, BUFFER_PARAMETERS

// The work-group's image.
STRUCT(Frame) {
  Tiling tiling;
  View views[OPERANDS];
  u32 uniforms[UNIFORMS];
};

INLINE View view_of(GLOBAL u8* buffer, Place place, int image) {
  const View view = {buffer + place.offset + image * place.batch, place.row, place.step,
                     place.phase_x, place.phase_y};
  return view;
}

#if RAGGED
#define IMAGE (arguments.first_image + GROUP_Y)
#define TILINGS ((GLOBAL const Tiling*)tables)
#define TILING TILINGS[IMAGE]
#define OPEN_VIEW(i, buffer, format) \
  frame.views[i] = view_of(          \
      buffer, ((GLOBAL const Place*)(TILINGS + arguments.images))[IMAGE * OPERANDS + i], 0);
#else
#define IMAGE GROUP_Y
#define TILING arguments.tiling
#define OPEN_VIEW(i, buffer, format) frame.views[i] = view_of(buffer, arguments.places[i], GROUP_Y);
#endif

#define OPEN_FRAME \
  begin_kernel();  \
  OPEN_FRAME_EARLY

// Tables are complete before a kernel starts, so it may read them before begin_kernel().
#define OPEN_FRAME_EARLY                                                        \
  Frame frame;                                                                  \
  frame.tiling = TILING;                                                        \
  UNROLL                                                                        \
  for (int i = 0; i < UNIFORMS; ++i) frame.uniforms[i] = arguments.uniforms[i]; \
  EACH_SOURCE(OPEN_VIEW)                                                        \
  EACH_OWN_TABLE(OPEN_VIEW) EACH_INPUT(OPEN_VIEW) EACH_OUTPUT(OPEN_VIEW) EACH_TABLE(OPEN_TABLE)

#define OPEN_TABLE(i, word) put_address(frame.uniforms + word, frame.views[i].start);

// The row of tiles, or of spans, that number `index` lies in.
INLINE int row_of(const Frame* frame, int index) {
  return (multiply_high((u32)index, frame->tiling.reciprocal) + index) >> frame->tiling.shift;
}

// How many pixels of row `y` come before the first span, which is aligned in the first output.
INLINE int head_of(const Frame* frame, int y) {
  if (ALIGNED) return 0;
  const int format = FIRST_OUTPUT_FORMAT;
  const int bytes = pixel_size(format);
  const int even = unit_of(bytes, 16);
  const u32 missing = 0 - (u32)(size_t)pixel_at(frame->views[FIRST_OUTPUT], format, 0, y);
  // Modulo 16, dividing by 3 is multiplying by 11.
  return missing / even * (bytes == even ? 1 : 11) % (unit_of(SPAN * bytes, 16) / even);
}

// The `k`th of the up to 2 * SPAN pixels at the ends of row `y` that fill no such span, or -1.
INLINE int end_pixel(const Frame* frame, int y, int width, int k) {
  const int head = min(head_of(frame, y), width);
  const int x = k < SPAN ? k : width - (width - head) % SPAN + k - SPAN;
  return x < (k < SPAN ? head : width) ? x : -1;
}

// These expand in a scope with `frame`, `pixels`, `x` and `y`; the span ones need `words`, with an
// array per operand, and the pixel's number `k`.
#define LOAD_PIXEL(i, buffer, format) read_pixel(pixels[i], frame->views[i], format, x, y);
#define STORE_PIXEL(i, buffer, format) \
  store_pixel(pixels[i], pixel_at(frame->views[i], format, x, y), format);
#define LOAD_SPAN(i, buffer, format) load_span(words[i], frame->views[i], format, x, y);
#define GET_SPAN_PIXEL(i, buffer, format) get_span_pixel(pixels[i], words[i], k, format);
#define PUT_SPAN_PIXEL(i, buffer, format) put_pixel(words[i], k, pixels[i], format);
#define STORE_SPAN(i, buffer, format) store_span(words[i], frame->views[i], format, x, y, count);

// A thread's loads wait less if they were asked for a wave of work-groups earlier. The first wave
// asks for its own before begin_kernel(), while the kernel before it ends: that is safe whatever it
// writes, since all work-groups share the cache that fetch_ahead() fills.
#define FETCH_SPAN(i, buffer, format) \
  if (stepping_of(format) == DENSE) fetch_ahead(pixel_at(frame->views[i], format, x, y));
// The same for the span that lies `later_x` and `later_y` further on.
#define FETCH_LATER_SPAN(i, buffer, format)                                                 \
  if (stepping_of(format) == DENSE) {                                                       \
    const View view = frame->views[i];                                                      \
    fetch_ahead(pixel_at(view, format, x, y) + (later_y >> shift_y_of(format)) * view.row + \
                (later_x >> shift_x_of(format)) * pixel_size(format));                      \
  }
#define ADD_SPAN_BYTES(i, buffer, format) +(SPAN * pixel_size(format) >> shift_x_of(format))
// The work-groups that a large GPU runs at once, or as many as its cache has room to fetch for.
#define WAVE_GROUPS(EACH) \
  min(PTX_ARCH >= 90 ? 1024 : 64, (9 << 19) / (THREADS * (1 EACH(ADD_SPAN_BYTES))))
#ifdef __CUDACC__
#define IN_FIRST_WAVE(EACH) (GROUP_Y * (i64)gridDim.x + GROUP_X < WAVE_GROUPS(EACH))
#else
#define IN_FIRST_WAVE(EACH) false
#endif

// The channels to resample, at one source position.
INLINE void read_source(const Frame* frame, int x, int y, u32* channels) {
  u32 pixels[OPERANDS][4];
  EACH_SOURCE(LOAD_PIXEL)
  before(pixels, frame->uniforms, channels);
}

// Runs `after` at one position, and stores the results.
INLINE void write_pixel(const Frame* frame, const u32* uniforms, int x, int y, const u32* samples) {
  u32 pixels[OPERANDS][4];
  EACH_INPUT(LOAD_PIXEL)
  after(pixels, uniforms, 0, samples);
  EACH_OUTPUT(STORE_PIXEL)
}
