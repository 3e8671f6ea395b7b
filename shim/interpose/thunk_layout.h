// The numbers that entry.S and the C++ side must agree on.
#pragma once

// A full CUDA stack exports about 3,000 hooked functions. Unused thunks are never paged in.
#define THUNK_COUNT 16384
#define THUNK_BYTES 16

// cudaEGLStreamProducerPresentFrame takes 280 bytes by value. cuDNN's longest list needs 216.
#define STACK_ARGUMENT_BYTES 288

#define FRAME_VECTOR_COUNT 48
#define FRAME_STACK 56
#define FRAME_VECTORS 64
#define FRAME_RESULTS 192
#define FRAME_BYTES 240
