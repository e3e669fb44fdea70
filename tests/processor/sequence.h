// What Check.cpp writes and step.c runs: a file of sequences.

#ifndef SEQUENCE_H
#define SEQUENCE_H

#include <stdint.h>

enum {
  // The words of a state: the integer registers by their encoding, the flags,
  // and the frame from its lowest address.
  FLAGS_WORD = 32,
  FRAME_WORD = 33,
  FRAME_BYTES = 512,
  STATE_WORDS = FRAME_WORD + FRAME_BYTES / 8,

  STEPS = 8,
  CELL_BYTES = 32,
};

// Far from all else that is mapped. The frame ends where the caller's would
// begin, and is aligned no better than the ABI says.
#define CODE_ADDRESS UINT64_C(0x2000000000)
#define FRAME_END UINT64_C(0x3000000010)

struct sequence {
  uint64_t start[STATE_WORDS];
  // One instruction each, and then illegal ones.
  uint8_t cells[STEPS][CELL_BYTES];
};

#endif
