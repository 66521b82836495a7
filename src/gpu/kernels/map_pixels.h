// The map pattern for rows too short or too many for spans. Adjacent threads take adjacent pixels,
// each in SPANS rows that lie far apart. The inputs in the bits of SHARED_INPUTS are the same in
// all rows, and so are loaded once. One launch does the work of several alike kernels, its layers.
//
// The parameters are the layers, how far apart a thread's rows are, and then each operand's bytes
// from one layer to the next.

#define LEVEL_OF(i) ((SHARED_INPUTS >> i & 1) != 0 ? 0 : level)

#define SEEK_PIXEL(i, buffer, format)                                              \
  GLOBAL u8* at##i = pixel_at(frame.views[i], format, x, y) +                      \
                     layer * ((i64)arguments.parameters[3 + 2 * i] * 0x100000000 + \
                              (u32)arguments.parameters[2 + 2 * i]);
#define LOAD_LEVEL(i, buffer, format)                                    \
  if (LEVEL_OF(i) == level) load_pixel(loaded[level][i], at##i, format); \
  if (level + 1 < count) at##i += apart * frame.views[i].row;
#define GET_LEVEL(i, buffer, format) \
  UNROLL                             \
  for (int c = 0; c < channels_of(format); ++c) pixels[i][c] = loaded[LEVEL_OF(i)][i][c];
#define STORE_LEVEL(i, buffer, format)                      \
  if (level < count) store_pixel(pixels[i], at##i, format); \
  at##i += apart * frame.views[i].row;

KERNEL void map_pixels(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const u32 apart = arguments.parameters[1];
  const int index = GROUP_X * THREADS + THREAD;
  const u32 line = row_of(&frame, index);
  const int x = index - line * frame.tiling.columns;
  const u32 layer = line / apart;
  const int y = line - layer * apart;
  const int count = (frame.tiling.height - y + apart - 1) / apart;
  EACH_INPUT(SEEK_PIXEL)
  EACH_OUTPUT(SEEK_PIXEL)
  begin_kernel();
  if (layer >= arguments.parameters[0]) return;
  u32 loaded[SPANS][OPERANDS][4];
  UNROLL
  for (int level = 0; level < SPANS; ++level) {
    EACH_INPUT(LOAD_LEVEL)
  }
  UNROLL
  for (int level = 0; level < SPANS; ++level) {
    u32 pixels[OPERANDS][4];
    EACH_INPUT(GET_LEVEL)
    after(pixels, frame.uniforms, 0, 0);
    EACH_OUTPUT(STORE_LEVEL)
  }
}
