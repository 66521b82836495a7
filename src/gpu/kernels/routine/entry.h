// The kernel around one step of a routine. The generated text defines STEP, ARRAYS and NUMBERS,
// EACH_ARRAY(DO) and OPERANDS; then ROOM for a step of work-groups, or perhaps COUNTED.

// As CompiledKernel lays out every kernel's.
STRUCT(Arguments) {
  Tiling unused;
  Place places[OPERANDS];
  int first_image;
  int images;
  u32 no_uniform;
  NUMBERS numbers;
  int rows;
  int groups;
};

// plan/locations.hpp says what the phases of an array hold.
INLINE Array array_of(GLOBAL u8* buffer, Place place, int item) {
  const Array array = {buffer + place.offset + item * place.batch,
                       {place.row, place.step, place.phase_y},
                       place.phase_x};
  return array;
}

#if RAGGED
#define PLACES ((GLOBAL const Place*)((GLOBAL const Tiling*)tables + arguments.images))
#define OPEN_ARRAY(i) \
  opened[i] = array_of(buffer##i, PLACES[(arguments.first_image + GROUP_Y) * OPERANDS + i], 0);
#else
#define OPEN_ARRAY(i) opened[i] = array_of(buffer##i, arguments.places[i], GROUP_Y);
#endif
#define BUFFER_PARAMETER(i) , GLOBAL u8* buffer##i

KERNEL void ENTRY(const Arguments arguments,
                  GLOBAL const Quad* tables EACH_ARRAY(BUFFER_PARAMETER)) {
  ARRAYS arrays;
  Array* opened = (Array*)&arrays;
  EACH_ARRAY(OPEN_ARRAY)
  begin_kernel();
#ifdef ROOM
  LOCAL ROOM room;
  STEP(&arrays, &arguments.numbers, &room, arguments.groups);
#else
#ifdef COUNTED
  const int rows = count_of(opened[COUNTED], arguments.rows);
#else
  const int rows = arguments.rows;
#endif
  NO_UNROLL
  for (int row = GROUP_X * THREADS + THREAD; row < rows; row += arguments.groups * THREADS) {
    STEP(&arrays, &arguments.numbers, row);
  }
#endif
}
