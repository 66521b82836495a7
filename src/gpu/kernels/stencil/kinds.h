// The names that a stencil's kernel and its host share.
#ifndef FOVEAL_KERNEL
#pragma once
#endif

// In the order of Filter::Kind.
#define MINIMUM 0
#define MAXIMUM 1
#define SUM 2
#define WEIGHTED 3
#define MEDIAN 4

// In the order of Arithmetic.
#define IN_PAIRS 0
#define IN_WORDS 1
#define IN_HALVES 2
#define IN_FLOATS 3

// In the order of Finish::Kind.
#define AS_IT_IS 0
#define SCALED 1
#define FIXED 2
#define HIGH_HALF 3

// Where a filter's numbers lie among the parameters, after its border: see stage.h.
#define FINISH_AT 5
#define WEIGHTS_AT 7
