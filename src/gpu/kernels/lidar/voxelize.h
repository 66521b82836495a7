// Voxels and their points in the order of the input, with no sort.
//
// A tile's points of one cell are a part, and the first of them leads it. A point's place in its
// voxel is its place in its part, plus the sizes of the cell's parts in earlier tiles. Atomics only
// decide where a part is listed, which no result depends on.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/lidar/cloud.h"
namespace foveal::dialect {
#endif

#define POINT_TILE 256

STRUCT(VoxelizeArrays) {
  Array source, limit;
  Array points, counts, coords, count, found;
  Array table, seats, parts;
  Array totals;  // the new voxels of each tile, after how many parts have room
};

STRUCT(VoxelizeNumbers) {
  Layout layout;
  Cells grid;
  int max_points;
  int max_voxels;
  int spreads;
  int direct_slots;  // if the table has a slot for every cell; else 0, and it is hashed
};

// A hashed table is at most half full.
INLINE u32 slots_for(const VoxelizeNumbers* n, int count) {
  if (n->direct_slots != 0) return n->direct_slots;
  u32 slots = 2;
  while (slots < 2 * (u32)count) slots *= 2;
  return slots;
}

INLINE u32 scrambled(int cell) {
  const u32 bits = (u32)cell * 0x9e3779b1;
  return bits ^ bits >> 15;
}

// Where the point of a `rank` among a voxel's `total` goes, or -1. Spread evenly, place k holds the
// rank k * total / max_points.
INLINE int place_of(const VoxelizeNumbers* n, int rank, int total) {
  const int most = n->max_points;
  if (n->spreads == 0 || total <= most) return rank < most ? rank : -1;
  const i64 place = ((i64)rank * most + total - 1) / total;
  return place * total < (i64)(rank + 1) * most ? (int)place : -1;
}

INLINE void store_point(const VoxelizeArrays* a, const VoxelizeNumbers* n, int row, int voxel,
                        int rank, int total) {
  if (rank == 0) ints(a->counts)[voxel] = min(total, n->max_points);
  const int place = place_of(n, rank, total);
  if (place < 0) return;
  copy_point(a->source, &n->layout, row,
             floats(a->points) + ((i64)voxel * n->max_points + place) * n->layout.columns);
}

#ifdef FOVEAL_KERNEL
// The words of a slot of the table.
#define SLOT_CELL 0
#define SLOT_FIRST 1  // its first point, and later its voxel
#define SLOT_PARTS 2
#define SLOT_START 3  // of its list of parts

// A point's seat is a quad: its slot, if it leads a part; the part's number in the slot's list; its
// place in the part, with the leader and the size above it; and its voxel's number within the tile,
// if it is the voxel's first point.
INLINE GLOBAL u32* seat_of(const VoxelizeArrays* a, int row) {
  return words(a->seats) + 4 * (i64)row;
}
INLINE GLOBAL int* slot_at(const VoxelizeArrays* a, u32 slot) {
  return ints(a->table) + 4 * (i64)slot;
}
#define NOBODY 0xffffffffu

#define FOR_EACH_TILE(tile)                             \
  const int count = count_of(a->limit, a->source.rows); \
  for (int tile = GROUP_X; tile <= count / POINT_TILE; tile += groups)

STRUCT(ScanRoom) {
  int scan[SCAN_WORDS];
  int start;
};

INLINE void clear_voxels(const VoxelizeArrays* a, const VoxelizeNumbers* n,
                         LOCAL_POINTER ScanRoom* room, int groups) {
  const int thread = GROUP_X * THREADS + THREAD, threads = groups * THREADS;
  const i64 numbers = (i64)n->max_voxels * n->max_points * n->layout.columns;
  for (i64 i = 4 * thread; i < numbers; i += 4 * threads)
    store_four(words(a->points), i, numbers, make_quad(0, 0, 0, 0));
  for (int i = thread; i < n->max_voxels; i += threads) ints(a->counts)[i] = 0;
  for (i64 i = thread; i < 3 * (i64)n->max_voxels; i += threads) ints(a->coords)[i] = -1;
  const u32 slots = slots_for(n, count_of(a->limit, a->source.rows));
  for (u32 i = thread; i < slots; i += threads)
    store_quad(slot_at(a, i), make_quad(NOBODY, 0x7fffffff, 0, 0));
  if (thread == 0) *ints(a->totals) = 0;
}

STRUCT(PartsRoom) {
  int cells[POINT_TILE];
  int owners[2 * POINT_TILE];                // a hashed table of threads, one for each cell
  u32 members[POINT_TILE / 32][POINT_TILE];  // of each owner's part
};

INLINE u32 claim_slot(const VoxelizeArrays* a, const VoxelizeNumbers* n, int cell, u32 slots) {
  if (n->direct_slots != 0) return cell;
  for (u32 slot = scrambled(cell);; ++slot) {
    const int held = atomic_cmpxchg(slot_at(a, slot & (slots - 1)) + SLOT_CELL, -1, cell);
    if (held == -1 || held == cell) return slot & (slots - 1);
  }
}

INLINE void find_parts(const VoxelizeArrays* a, const VoxelizeNumbers* n,
                       LOCAL_POINTER PartsRoom* room, int groups) {
  FOR_EACH_TILE(tile) {
    const int row = tile * POINT_TILE + THREAD;
    const int cell = row < count ? cell_of(&n->grid, point_at(a->source, &n->layout, row)) : -1;
    room->cells[THREAD] = cell;
    room->owners[THREAD] = room->owners[POINT_TILE + THREAD] = -1;
    UNROLL
    for (int k = 0; k < POINT_TILE / 32; ++k) room->members[k][THREAD] = 0;
    BARRIER();
    int owner = -1;
    for (u32 at = scrambled(cell); cell >= 0 && owner < 0; ++at) {
      owner = atomic_cmpxchg(room->owners + at % (2 * POINT_TILE), -1, THREAD);
      owner = owner < 0 ? THREAD : room->cells[owner] == cell ? owner : -1;
    }
    if (cell >= 0) atomic_or(&room->members[THREAD / 32][owner], 1u << THREAD % 32);
    BARRIER();
    Quad seat = make_quad(NOBODY, 0, 0, NOBODY);
    if (cell >= 0) {
      int place = 0, size = 0, leader = 0;
      UNROLL
      for (int k = POINT_TILE / 32 - 1; k >= 0; --k) {
        const u32 bits = room->members[k][owner];
        size += count_bits(bits);
        place += count_bits(k < THREAD / 32    ? bits
                            : k == THREAD / 32 ? bits << 1 << (31 - THREAD % 32)
                                               : 0);
        if (bits != 0) leader = 32 * k + lowest_bit(bits);
      }
      seat.z = place | leader << 8 | size << 16;
      if (place == 0) {
        seat.x = claim_slot(a, n, cell, slots_for(n, count));
        atomic_min(slot_at(a, seat.x) + SLOT_FIRST, row);
        seat.y = atomic_add(slot_at(a, seat.x) + SLOT_PARTS, 1);
      }
    }
    store_quad(seat_of(a, row), seat);
    BARRIER();
  }
}

// Counts each tile's new voxels, and gives their lists room.
INLINE void count_voxels(const VoxelizeArrays* a, const VoxelizeNumbers* n,
                         LOCAL_POINTER ScanRoom* room, int groups) {
  FOR_EACH_TILE(tile) {
    const int row = tile * POINT_TILE + THREAD;
    const u32 slot = *seat_of(a, row);
    int parts = 0;
    if (slot != NOBODY) {
      const int first = slot_at(a, slot)[SLOT_FIRST], listed = slot_at(a, slot)[SLOT_PARTS];
      parts = first == row ? listed : 0;
    }
    int voxels, all_parts;
    const int start = scan_group(parts, room->scan, &all_parts);
    if (THREAD == 0) room->start = atomic_add(ints(a->totals), all_parts);
    const int voxel = scan_group(parts != 0, room->scan, &voxels);
    if (THREAD == 0) ints(a->totals)[1 + tile] = voxels;
    if (parts != 0) slot_at(a, slot)[SLOT_START] = room->start + start, seat_of(a, row)[3] = voxel;
    BARRIER();
  }
}

// Numbers the voxels, and lists the parts.
INLINE void number_voxels(const VoxelizeArrays* a, const VoxelizeNumbers* n,
                          LOCAL_POINTER ScanRoom* room, int groups) {
  int before = 0;
  FOR_EACH_TILE(tile) {
    const Quad seat = load_quad(seat_of(a, tile * POINT_TILE + THREAD));
    int since = 0;
    for (int i = max(tile - groups, 0) + THREAD; i < tile; i += THREADS)
      since += ints(a->totals)[1 + i];
    GLOBAL int* slot = slot_at(a, seat.x == NOBODY ? 0 : seat.x);
    if (seat.x != NOBODY)
      words(a->parts)[slot[SLOT_START] + seat.y] = (u32)tile << 9 | seat.z >> 16;
    scan_group(since, room->scan, &since);
    before += since;
    if (seat.w != NOBODY) {
      const int voxel = slot[SLOT_FIRST] = before + seat.w;
      const int cell = n->direct_slots != 0 ? seat.x : slot[SLOT_CELL];
      if (voxel < n->max_voxels) store_coords(&n->grid, cell, ints(a->coords) + 3 * (i64)voxel);
    }
    if (tile == count / POINT_TILE && THREAD == 0) {
      const int found = *ints(a->found) = before + ints(a->totals)[1 + tile];
      *ints(a->count) = min(found, n->max_voxels);
    }
  }
}

STRUCT(PlacesRoom) { int voxels[POINT_TILE], ranks[POINT_TILE], totals[POINT_TILE]; };

INLINE void place_points(const VoxelizeArrays* a, const VoxelizeNumbers* n,
                         LOCAL_POINTER PlacesRoom* room, int groups) {
  FOR_EACH_TILE(tile) {
    const int row = tile * POINT_TILE + THREAD;
    const Quad seat = load_quad(seat_of(a, row));
    if (seat.x != NOBODY) {
      const Quad slot = load_quad(slot_at(a, seat.x));
      int rank = 0, total = 0;
      for (int i = 0; i < (slot.y < n->max_voxels ? slot.z : 0); ++i) {
        const u32 part = words(a->parts)[slot.w + i];
        total += part & 511;
        if (part >> 9 < tile) rank += part & 511;
      }
      room->voxels[THREAD] = slot.y, room->ranks[THREAD] = rank, room->totals[THREAD] = total;
    }
    BARRIER();
    const int leader = seat.z >> 8 & 255;
    if (seat.z != 0 && room->voxels[leader] < n->max_voxels) {
      store_point(a, n, row, room->voxels[leader], room->ranks[leader] + (seat.z & 255),
                  room->totals[leader]);
    }
    BARRIER();
  }
}
#else
}  // namespace foveal::dialect
#endif
