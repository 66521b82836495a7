// Builds resampling tables, an entry per thread.
KERNEL void fill_tables(const TableArguments arguments, GLOBAL Quad* tables) {
  begin_kernel();
  const Tiling tiling =
      arguments.ragged ? ((GLOBAL const Tiling*)tables)[GROUP_Y] : arguments.tiling;
  TableArguments how = arguments;
#ifdef WEIGHTING
  how.layout = AS_WORDS;
  how.weighting = WEIGHTING;
#endif
  fill_entry(tables, tiling, GROUP_X * THREADS + THREAD, how);
}
