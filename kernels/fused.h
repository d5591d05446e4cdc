/* The start of a generated kernel's arguments. Its pointers follow. */
#pragma once

#include "kernels/site.h"

typedef struct FusedHeader {
    Site site;
    int64_t count;
} FusedHeader;
