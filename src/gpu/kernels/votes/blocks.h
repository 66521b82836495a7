// Histograms of blocks, and windows of them. The host compiler includes this file too.
//
// A block's histogram is added up down each column, and then across. Every device keeps that order,
// so all give the same bits. A column's tally has a slot for each cell of each bin, and one more
// bin, which stands for the first.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
#define LOCAL_POINTER
namespace foveal::dialect {
#endif

#define MAX_TALLY_SLOTS 512
// The tallies of one block's columns, and a block, must fit a GPU's local memory.
#define MAX_TALLIES 5632
#define MAX_BLOCK_LENGTH 2048

// In the order of BlockNorm.
#define BLOCK_L2_HYS 0
#define BLOCK_L2 1
#define BLOCK_L1 2

STRUCT(VoteParameters) {
  int bins;
  int cells_across, cells_down;
  int block_width, block_height;
  int step_x, step_y;  // between blocks, in pixels
  int norm;
  u32 clip;    // the bits of a float
  int planar;  // whether a row of blocks lies element by element, and not block by block
};

// All in blocks of the grid that VoteParameters describes.
STRUCT(WindowParameters) {
  int length;  // of a block
  int blocks_across, blocks_down;
  int block_step_x, block_step_y;
  int window_step_x, window_step_y;
  int biased;     // whether a bias follows the weights
  u32 threshold;  // the bits of a float
  int capacity;   // of the scores of an image
};

INLINE int tally_slots(VoteParameters how) { return (how.bins + 1) * how.cells_down; }
INLINE int block_length(VoteParameters how) { return how.bins * how.cells_across * how.cells_down; }
INLINE int places_in(int length, int size, int step) { return (length - size) / step + 1; }

// A window's score is the bias and then these many parts, each the sum of every so many blocks.
#define SCORE_PARTS 8

// A row of blocks ends with this many spare numbers, which vectors may read.
#define SPARE_NUMBERS 64

INLINE int blocks_in_row(WindowParameters how, int numbers) {
  return (numbers - SPARE_NUMBERS) / how.length;
}

INLINE int windows_across(WindowParameters how, int blocks) {
  return places_in(blocks, (how.blocks_across - 1) * how.block_step_x + 1, how.window_step_x);
}

INLINE int windows_down(WindowParameters how, int blocks) {
  return places_in(blocks, (how.blocks_down - 1) * how.block_step_y + 1, how.window_step_y);
}

// The columns of a block that vote for a cell.
INLINE int first_voter(VoteParameters how, int cell) {
  const int width = how.block_width / how.cells_across;
  return max(cell * width - width / 2, 0);
}

INLINE int end_of_voters(VoteParameters how, int cell) {
  const int width = how.block_width / how.cells_across;
  return min((cell + 1) * width + width / 2, how.block_width);
}

// Shares a vote between the two bins around `place`. A tally's slots are `stride` apart.
INLINE void cast_vote(int cells, float size, float place, GLOBAL const float* weights,
                      LOCAL_POINTER float* tally, int stride) {
  const int bin = (int)place;
  const float share = place - (float)bin;
  for (int cell = 0; cell < cells; ++cell) {
    LOCAL_POINTER float* slot = tally + (bin * cells + cell) * stride;
    slot[0] += multiply32(multiply32(1 - share, size), weights[cell]);
    slot[cells * stride] += multiply32(multiply32(share, size), weights[cell]);
  }
}

INLINE float block_norm(LOCAL_POINTER const float* block, int length, bool squares) {
  float sums[4] = {0, 0, 0, 0};
  int i = 0;
  for (; i + 4 <= length; i += 4) {
    UNROLL
    for (int k = 0; k < 4; ++k) sums[k] += multiply32(block[i + k], squares ? block[i + k] : 1);
  }
  float sum = sums[0] + sums[1] + (sums[2] + sums[3]);
  for (; i < length; ++i) sum += multiply32(block[i], squares ? block[i] : 1);
  return squares ? sqrt(sum) : sum;
}

INLINE void scale_block(LOCAL_POINTER float* block, int length, float divisor, float most) {
  const float scale = 1 / divisor;
  for (int i = 0; i < length; ++i) {
    const float scaled = multiply32(block[i], scale);
    block[i] = scaled < most ? scaled : most;
  }
}

INLINE void normalize_block(VoteParameters how, LOCAL_POINTER float* block) {
  const int length = block_length(how);
  const float norm = block_norm(block, length, how.norm != BLOCK_L1);
  const bool clips = how.norm == BLOCK_L2_HYS;
  scale_block(block, length, norm + multiply32((float)length, 0.1f),
              clips ? bits_float(how.clip) : 2);
  if (clips) scale_block(block, length, block_norm(block, length, true) + 1e-3f, 2);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
