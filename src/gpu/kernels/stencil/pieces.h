// For windows whose size is an argument. A thread keeps ROWS results of one column in registers,
// while the work-group stages the window a piece at a time. The options are those of one filter.

// After the filter's border and finish, the parameters are these.
STRUCT(Aperture) {
  int width;
  int height;
  int left;
  int top;
  int piece_width;
  int piece_height;
  int constants;  // where they lie in the tables, in words
};

INLINE Aperture window_of(const int* parameters) {
  const int* own = parameters + WEIGHTS_AT;
  const Aperture window = {own[0], own[1], own[2], own[3], own[4], own[5], own[6]};
  return window;
}

INLINE void fetch_both_tiles(const Frame* frame, const Arguments* arguments, Tile tile) {
  fetch_first_tile(frame, arguments, tile);
  fetch_later_tile(frame, arguments);
}

// The thread's column of `columns`, and its first row; that is past the tile if it has none.
INLINE Share place_in(Tile tile, int columns) {
  Share own = share_of(columns);
  own.row = own.column < columns ? own.row * ROWS : tile.height;
  return own;
}

// The result that a sum stands for, in the low bytes.
INLINE u32 finish_element(u32 sum, const int* parameters) {
  const u32 value = finish_sum(sum, parameters, FINISH, ARITHMETIC, SIGNED, RESULT_TYPE);
  return FINISH >= FIXED ? value >> (32 - 8 * RESULT_SIZE) : value;
}

// Runs the statement, with (dx, dy) and `piece` set, for each piece of the window, a band of rows
// at a time. It must end with a barrier.
#define EACH_PIECE(window)                                                  \
  NO_UNROLL                                                                 \
  for (int dy = 0; dy < window.height; dy += window.piece_height) NO_UNROLL \
  for (int dx = 0; dx < window.width; dx += window.piece_width)

STRUCT(Piece) {
  int width;
  int height;
  int start;  // see stage_piece()
};

INLINE Piece open_piece(const Frame* frame, const int* parameters, Local arena, Tile tile, int dx,
                        int dy) {
  const Aperture window = window_of(parameters);
  Piece piece = {min(window.piece_width, window.width - dx),
                 min(window.piece_height, window.height - dy), 0};
  piece.start = stage_piece(frame, parameters, arena, tile, dx - window.left, dy - window.top,
                            piece.width, tile.height + piece.height - 1);
  return piece;
}
