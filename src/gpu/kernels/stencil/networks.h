// Medians of 3x3 and 5x5 windows from their sorted rows, which neighbouring windows share. The host
// compiler includes this file too, once for each instruction set, with vectors as the Lanes.
#ifdef FOVEAL_KERNEL
typedef u32 Lanes;
#define NETWORK INLINE
// Whether one instruction compares three values.
#define TAKES_THREE 1
// Whether the exclusive or of three values has a unit of its own, beside those that compare.
#define XORS_BESIDE 0
#define lesser(a, b) extreme_of(a, b, MINIMUM, type == INT32 ? IN_WORDS : IN_PAIRS, type)
#define greater(a, b) extreme_of(a, b, MAXIMUM, type == INT32 ? IN_WORDS : IN_PAIRS, type)
#endif

NETWORK void order(Lanes* values, int i, int j, int type) {
  const Lanes low = lesser(values[i], values[j]);
  values[j] = XORS_BESIDE ? values[i] ^ values[j] ^ low : greater(values[i], values[j]);
  values[i] = low;
}

NETWORK void sort_row(Lanes* v, int count, int type) {
  if (count == 3 && !TAKES_THREE) {
    order(v, 0, 1, type), order(v, 1, 2, type), order(v, 0, 1, type);
    return;
  }
  if (count == 3) {
    const Lanes low = lesser(lesser(v[0], v[1]), v[2]);
    const Lanes high = greater(greater(v[0], v[1]), v[2]);
    v[1] = v[0] ^ v[1] ^ v[2] ^ low ^ high;
    v[0] = low;
    v[2] = high;
    return;
  }
  order(v, 0, 1, type), order(v, 3, 4, type), order(v, 2, 4, type);
  order(v, 2, 3, type), order(v, 0, 3, type), order(v, 0, 2, type);
  order(v, 1, 4, type), order(v, 1, 3, type), order(v, 1, 2, type);
}

NETWORK Lanes middle_of(Lanes a, Lanes b, Lanes c, int type) {
  Lanes two[2] = {a, b};
  order(two, 0, 1, type);
  return greater(two[0], lesser(two[1], c));
}

// The four values of two sorted rows that can be the median of those and a third.
NETWORK void pair_rows(Lanes* four, const Lanes* a, const Lanes* b, int type) {
  four[0] = greater(a[0], b[0]);
  four[1] = a[1], four[2] = b[1];
  order(four, 1, 2, type);
  four[3] = lesser(a[2], b[2]);
}

NETWORK Lanes median_of_9(const Lanes* four, const Lanes* three, int type) {
  return middle_of(greater(four[0], three[0]), greater(four[1], lesser(four[2], three[1])),
                   lesser(four[3], three[2]), type);
}

// Batcher's merge of two sorted lists of 5 or 10. It is the network for 8 or 16, less the
// comparisons with the smallest and largest values, which are absent.
NETWORK void merge_sorted(Lanes* both, const Lanes* a, const Lanes* b, int count, int type) {
  const int whole = count == 5 ? 8 : 16;
  UNROLL
  for (int i = 0; i < 10; ++i) {
    if (i < count) both[i] = a[i], both[count + i] = b[i];
  }
  UNROLL
  for (int level = 4; level >= 0; --level) {
    const int gap = 1 << level;
    UNROLL
    for (int i = 0; i < 19; ++i) {
      const bool compared = gap == whole || (gap < whole && ((i + whole - count) & gap) != 0);
      if (compared && i + gap < 2 * count) order(both, i, i + gap, type);
    }
  }
}

// From four rows merged, of which only six can be the median, and the fifth.
NETWORK Lanes median_of_25(const Lanes* twenty, const Lanes* five, int type) {
  Lanes median = twenty[12];
  UNROLL
  for (int i = 0; i < 5; ++i) median = lesser(median, greater(twenty[11 - i], five[i]));
  return median;
}
