// NVRTC and the prelude already declare what device code uses of this header.
