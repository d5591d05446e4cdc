/* The Lua files that the build embeds, so that the command works from any folder. */
#pragma once

#include <stddef.h>

typedef struct ShippedFile {
    const char *path; /* under lua/; NULL ends the list */
    const char *text;
    size_t size;
} ShippedFile;

extern const ShippedFile shipped_files[];
