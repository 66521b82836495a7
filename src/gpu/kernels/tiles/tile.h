// What the kernels that work tile by tile share. None returns before a barrier, even with its
// whole work-group: PoCL then takes later branches to be uniform too.

// The first pixel of the work-group's tile. In a list, it may lie below the image.
INLINE int tile_left(const Frame* frame) {
  return (GROUP_X - row_of(frame, GROUP_X) * frame->tiling.columns) * frame->tiling.tile_width;
}

INLINE int tile_top(const Frame* frame) {
  return row_of(frame, GROUP_X) * frame->tiling.tile_height;
}

// The address of a pixel of table or result k, as that of its first element.
#define TABLE_AT(type, k, x, y) \
  ((GLOBAL const type*)pixel_at(frame->views[FIRST_INPUT + k], INPUT_FORMAT_##k, x, y))
#define RESULT_AT(type, k, x, y) \
  ((GLOBAL type*)pixel_at(frame->views[FIRST_OUTPUT + k], OUTPUT_FORMAT_##k, x, y))
#define STORE_RESULT(k, x, y, pixel) store_pixel(pixel, RESULT_AT(u8, k, x, y), OUTPUT_FORMAT_##k)

// Member by member: NVRTC 13.0 turns a copy of the whole into one of the kernel's arguments.
INLINE void copy_frame(const Frame* from, Frame* to) {
  to->tiling = from->tiling;
  UNROLL
  for (int i = 0; i < OPERANDS; ++i) to->views[i] = from->views[i];
  UNROLL
  for (int i = 0; i < UNIFORMS; ++i) to->uniforms[i] = from->uniforms[i];
}

// Defines `frame`, as a pointer, and `parameters`, of the struct that the host filled.
#define OPEN_TILE(Parameters) \
  begin_kernel();             \
  OPEN_TILE_EARLY(Parameters)

#define OPEN_TILE_EARLY(Parameters)                                         \
  const Parameters parameters = *(const Parameters*)(arguments.parameters); \
  Frame opened;                                                             \
  {                                                                         \
    OPEN_FRAME_EARLY                                                        \
    copy_frame(&frame, &opened);                                            \
  }                                                                         \
  const Frame* frame = &opened;

// Stores up to four 32-bit pixels of the first result. `x` is a multiple of 4.
INLINE void store_four(const Frame* frame, int x, int y, const u32* pixels, int count) {
  GLOBAL u8* to = RESULT_AT(u8, 0, x, y);
  if (stepping_of(OUTPUT_FORMAT_0) == DENSE && count >= 4 && ((u32)(size_t)to & 15) == 0) {
    store_words(pixels, to, 16, 16);
    return;
  }
  UNROLL
  for (int i = 0; i < 4; ++i) {
    if (i < count) *RESULT_AT(u32, 0, x + i, y) = pixels[i];
  }
}
