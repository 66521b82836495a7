// How the subsample pattern lays out three planes. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#endif

#define PACK_WHOLE 0       // three planes at full size, one under the other
#define PACK_QUARTERS 1    // the same, with the second and third halved both ways
#define PACK_PAIRS 2       // the same, but those two alternate in one plane
#define PACK_FIRST_EVEN 3  // pixels of two channels: the first plane, then the others by turns
#define PACK_FIRST_ODD 4   // the same, with the two channels exchanged

// In the last two, the second and third planes come in fixed point, and adjacent samples are added.
#define PACK_FRACTION_BITS 20
