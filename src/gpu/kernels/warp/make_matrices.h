// One thread turns each image's table 0 into the matrix that a warp reads. The parameters are the
// pivot as float64, the form, and the rows of the table.

INLINE double from_words(u32 low, u32 high) { return bits_double((i64)high << 32 | low); }

KERNEL void make_matrices(KERNEL_PARAMETERS) {
  OPEN_FRAME
  if (THREAD != 0) return;
  const int form = arguments.parameters[8];
  const int entries = form == FORM_ANGLE ? 1 : 3 * arguments.parameters[9];
  double given[9] = {1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0};
  UNROLL
  for (int i = 0; i < 9; ++i) {
    if (i >= entries) continue;
    u32 words[4] = {0, 0, 0, 0};
    load_pixel(words, pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, i % 3, i / 3),
               INPUT_FORMAT_0);
    given[i] =
        pixel_size(INPUT_FORMAT_0) == 8 ? from_words(words[0], words[1]) : bits_float(words[0]);
  }
  double pivot[4];
  UNROLL
  for (int i = 0; i < 4; ++i)
    pivot[i] = from_words(arguments.parameters[2 * i], arguments.parameters[2 * i + 1]);
  float matrix[9];
  source_matrix(form, given, pivot, matrix);
  UNROLL
  for (int i = 0; i < 9; ++i) {
    *(GLOBAL float*)pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, i % 3, i / 3) = matrix[i];
  }
}
