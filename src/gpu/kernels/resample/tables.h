// Builds resampling tables, an entry per thread.
KERNEL void fill_tables(const TableArguments arguments, GLOBAL Quad* tables) {
  begin_kernel();
  const Tiling tiling =
      arguments.ragged ? ((GLOBAL const Tiling*)tables)[GROUP_Y] : arguments.tiling;
  fill_entry(tables, tiling, GROUP_X * THREADS + THREAD, arguments);
}
