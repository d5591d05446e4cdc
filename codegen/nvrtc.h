/* Compiles generated sources, which see only the embedded headers of kernels/ and ir/. */
#pragma once

#include "codegen/cache.h"
#include "codegen/target.h"

/* Covers all that the image depends on: source, headers, options, architecture and NVRTC's version. */
Digest nvrtc_key(const Target *target, const char *source);
/* Gives a cubin, or PTX with its terminator. If the source is at fault, the message holds NVRTC's log. */
Status nvrtc_compile(Arena *arena, const Target *target, const char *name, const char *source,
                     Bytes *out_image);
