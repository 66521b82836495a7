// Tiles of packed elements in local memory, and how a work-group shares one.
#define BYTES_OF(type) ((type) <= INT8 ? 1 : (type) == INT32 || (type) == FLOAT32 ? 4 : 2)
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

typedef LOCAL_POINTER u8* Local;

STRUCT(Plane) {
  Local origin;
  int pitch;  // in bytes
};

INLINE Local element_at(Plane plane, int size, int element, int row) {
  return plane.origin + (row * plane.pitch + element * size);
}

INLINE u32 load_local_element(Local from, int size) {
  return size == 1 ? *from : size == 2 ? *(LOCAL_POINTER u16*)from : *(LOCAL_POINTER u32*)from;
}

INLINE void store_local_element(u32 bits, Local to, int size) {
  if (size == 1) *to = (u8)bits;
  if (size == 2) *(LOCAL_POINTER u16*)to = (u16)bits;
  if (size == 4) *(LOCAL_POINTER u32*)to = bits;
}

// As load_words() and store_words().
INLINE void load_local(u32* words, Local from, int bytes, int unit) {
  UNROLL
  for (int i = 0; 4 * i < bytes; i += unit / 4) {
    if (unit == 16) {
      const Quad quad = *(LOCAL_POINTER Quad*)(from + 4 * i);
      words[i] = quad.x, words[i + 1] = quad.y, words[i + 2] = quad.z, words[i + 3] = quad.w;
    } else if (unit == 8) {
      const Pair pair = *(LOCAL_POINTER Pair*)(from + 4 * i);
      words[i] = pair.x, words[i + 1] = pair.y;
    } else {
      words[i] = *(LOCAL_POINTER u32*)(from + 4 * i);
    }
  }
}

INLINE void store_local(const u32* words, Local to, int bytes, int unit) {
  UNROLL
  for (int i = 0; 4 * i < bytes; i += unit / 4) {
    if (unit == 16) {
      *(LOCAL_POINTER Quad*)(to + 4 * i) =
          make_quad(words[i], words[i + 1], words[i + 2], words[i + 3]);
    } else if (unit == 8) {
      *(LOCAL_POINTER Pair*)(to + 4 * i) = make_pair(words[i], words[i + 1]);
    } else {
      *(LOCAL_POINTER u32*)(to + 4 * i) = words[i];
    }
  }
}

#if PTX_ARCH >= 80
typedef u32 CopyTarget;
#else
typedef Local CopyTarget;
#endif

INLINE CopyTarget copy_target(Local to) {
#if PTX_ARCH >= 80 && defined(__CUDA_ARCH__)
  return (u32)__cvta_generic_to_shared(to);
#elif PTX_ARCH >= 80
  return (u32)(size_t)to;
#else
  return to;
#endif
}

// Copies 16 aligned bytes, which have arrived after await_copies().
INLINE void start_copy(CopyTarget to, GLOBAL const u8* from) {
#if PTX_ARCH >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(to), "l"((i64)from) : "memory");
#else
  *(LOCAL_POINTER Quad*)to = *(GLOBAL const Quad*)from;
#endif
}

INLINE void await_copies() {
#if PTX_ARCH >= 80
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// A thread keeps its column, and takes every `step`th row from `row` on.
STRUCT(Share) {
  int column;
  int row;
  int step;
};

INLINE Share share_of(int columns) {
  const int side = max(min(columns, THREADS), 1);
  float inverse = (float)side;
#if PTX_ARCH
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(inverse));
#else
  inverse = 1.0f / inverse;
#endif
  // The added half keeps each quotient far from a whole number, so rounding cannot change it.
  const int row = (int)((THREAD + 0.5f) * inverse);
  const int step = (int)((THREADS + 0.5f) * inverse);
  const Share share = {row < step ? THREAD - row * side : columns, row, step};
  return share;
}

// The same for a constant number of columns, up to THREADS.
INLINE Share fixed_share(int columns) {
  const int row = (u32)THREAD / columns;
  const int step = THREADS / columns;
  const Share share = {THREADS % columns == 0 || row < step ? THREAD - row * columns : columns, row,
                       step};
  return share;
}

#define EACH_COLUMN(share, columns) \
  NO_UNROLL                         \
  for (Share share = share_of(columns); share.column < (columns); share.column += THREADS)

// The work-group's threads together run the statement once for each (x, y).
#define EACH_CELL(x, y, columns, rows) \
  EACH_COLUMN(share, columns)          \
  NO_UNROLL                            \
  for (int x = share.column, y = share.row; y < (rows); y += share.step)
