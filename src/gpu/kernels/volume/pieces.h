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

// Where byte `at` lies in the tile.
INLINE int in_tile(Piece piece, int at) { return at + 16 * multiply_high((u32)at, piece.padding); }

// This thread's vector `i`.
INLINE int vector_at(Piece piece, int i) {
  return ((piece.start + 15) & ~15) + 16 * THREAD + 16 * THREADS * i;
}

// Where this thread's element lies of those at the ends that fill no vector; else -1.
INLINE int end_element(Piece piece, int size) {
  const int at = (THREAD < 16 ? 0 : piece.end & ~15) + THREAD % 16 * size;
  const bool partial =
      THREAD < 16 ? piece.start != 0 : THREAD < 32 && at >= ROUND_UP(piece.start, 16);
  return partial && THREAD % 16 * size < 16 && at >= piece.start && at < piece.end ? at : -1;
}

// The piece has up to `quads` vectors. They have arrived after await_copies() and a barrier.
INLINE void load_piece(Piece piece, Local tile, int quads, int type) {
  const CopyTarget target = copy_target(tile);
  UNROLL
  for (int i = 0; i * THREADS < quads; ++i) {
    const int at = vector_at(piece, i);
    if (at + 16 <= piece.end) start_copy(target + in_tile(piece, at), piece.aligned + at);
  }
  const int at = end_element(piece, size_of(type));
  if (at < 0) return;
  store_local_element(load_element(piece.aligned + at, FORMAT(type, 1, DENSE, 0, 0, 4)), tile + at,
                      size_of(type));
}

INLINE void store_piece(Piece piece, Local tile, int quads, int type) {
  UNROLL
  for (int i = 0; i * THREADS < quads; ++i) {
    const int at = vector_at(piece, i);
    if (at + 16 <= piece.end)
      *(GLOBAL Quad*)(piece.aligned + at) = *(LOCAL_POINTER Quad*)(tile + in_tile(piece, at));
  }
  const int at = end_element(piece, size_of(type));
  if (at < 0) return;
  store_element(load_local_element(tile + at, size_of(type)), piece.aligned + at,
                FORMAT(type, 1, DENSE, 0, 0, 4));
}

// Asks for as many bytes as the piece has, `bytes_on` later.
INLINE void fetch_piece(Piece piece, int bytes_on) {
  NO_UNROLL
  for (int at = 128 * THREAD; at < piece.end; at += 128 * THREADS)
    fetch_ahead(piece.aligned + bytes_on + at);
}

// The launch defines these two, the types of operand 0 and of the output.
#define SOURCE_BYTES BYTES_OF(TILED_SOURCE)
#define RESULT_BYTES BYTES_OF(TILED_RESULT)
