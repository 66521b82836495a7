// Turns each region's corners into a box and its sums into a centroid, and clears the other rows.
KERNEL void finish_measures(KERNEL_PARAMETERS) {
  OPEN_TILE(RegionParameters)
  const int count = *RESULT_AT(int, 8, 0, 0);
  UNROLL
  for (int k = 0; k < ROWS_EACH; ++k) {
    const int row = (GROUP_X * ROWS_EACH + k) * THREADS + THREAD;
    if (row >= parameters.capacity) return;
    u32 area = 0;
    u32 box[4] = {0, 0, 0, 0};
    u32 centroid[2] = {0, 0};
    if (row < count) {
      area = *RESULT_AT(u32, 5, row, 0);
      load_pixel(box, RESULT_AT(u8, 6, row, 0), OUTPUT_FORMAT_6);
      UNROLL
      for (int i = 0; i < 2; ++i) {
        box[2 + i] -= box[i];
        centroid[i] = float_bits(mean_position(RESULT_AT(i64, 4, row, 0)[i], area));
      }
    }
    STORE_RESULT(5, row, 0, &area);
    STORE_RESULT(6, row, 0, box);
    STORE_RESULT(7, row, 0, centroid);
  }
}
