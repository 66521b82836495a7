// A piece of a packed tensor, which a work-group moves as vectors to or from a tile in local
// memory. The tile keeps the alignment of its bytes.

STRUCT(Piece) {
  GLOBAL u8* aligned;
  int start;
  int end;
  // If not 0, the tile skips a vector after each row, and this is 2^32 / a row's bytes, rounded up.
  u32 padding;
};

// `pitch` is in bytes.
INLINE Piece piece_of(GLOBAL u8* tensor, i64 first_row, int rows, u32 pitch, u32 padding) {
  GLOBAL u8* start = tensor + first_row * pitch;
  const int skipped = (u32)(size_t)start & 15;
  const Piece piece = {start - skipped, skipped, skipped + rows * (int)pitch, padding};
  return piece;
}

// Runs the statement for each of this thread's vectors, `in_memory` and `in_tile`.
#define EACH_VECTOR(piece, tile, quads, statement)                                         \
  const int first = ROUND_UP((u32)piece.start, 16) + 16 * THREAD;                          \
  const int room = piece.end - first;                                                      \
  GLOBAL u8* const memory = advance(piece.aligned, first, 1);                              \
  const Local own = settled(tile + first);                                                 \
  UNROLL                                                                                   \
  for (int at = 0; at < 16 * (quads); at += 16 * THREADS) {                                \
    GLOBAL u8* const in_memory = memory + at;                                              \
    const Local in_tile = own + at + 16 * multiply_high((u32)(first + at), piece.padding); \
    if (at + 16 <= room) statement;                                                        \
  }

// Where this thread's element lies of those at the ends that fill no vector; else -1.
INLINE int end_element(Piece piece, int size) {
  const bool front = THREAD < 16;
  const int skipped = (u32)THREAD % 16 * size;
  const int at = (front ? 0 : piece.end & ~15) + skipped;
  const int least = front ? (piece.start == 0 ? 16 : piece.start) : ROUND_UP((u32)piece.start, 16);
  return (THREAD < 32) & (skipped < 16) & (at >= least) & (at < piece.end) ? at : -1;
}

// The piece has up to `quads` vectors. They have arrived after await_copies() and a barrier.
INLINE void load_piece(Piece piece, Local tile, int quads, int type) {
  EACH_VECTOR(piece, tile, quads, start_copy(copy_target(in_tile), in_memory))
  const int at = end_element(piece, size_of(type));
  if (at < 0) return;
  store_local_element(load_element(piece.aligned + at, FORMAT(type, 1, DENSE, 0, 0, 4)), tile + at,
                      size_of(type));
}

INLINE void store_piece(Piece piece, Local tile, int quads, int type) {
  EACH_VECTOR(piece, tile, quads, *(GLOBAL Quad*)in_memory = *(LOCAL_POINTER Quad*)in_tile)
  const int at = end_element(piece, size_of(type));
  if (at < 0) return;
  store_element(load_local_element(tile + at, size_of(type)), piece.aligned + at,
                FORMAT(type, 1, DENSE, 0, 0, 4));
}

// The launch defines these two, the types of operand 0 and of the output.
#define SOURCE_BYTES BYTES_OF(TILED_SOURCE)
#define RESULT_BYTES BYTES_OF(TILED_RESULT)
