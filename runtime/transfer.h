/* Copies between dense host memory and the padded tensors of a device. */
#pragma once

#include "ir/type.h"

/* Equal runs of bytes, which lie end to end on the host and at strides on the device. */
typedef struct Transfer {
    uint8_t *block; /* the device allocation */
    int64_t offset; /* of the first run in it */
    uint8_t *host;
    bool from_caller; /* a tensor, not one of the runtime's tables */
    bool resident;    /* `host` is device memory after all, so windows leave it out */
    int64_t bytes, run_bytes;
    int rank; /* of the axes that count runs */
    int64_t counts[MAX_RANK], strides[MAX_RANK];
} Transfer;

typedef enum Direction { TO_DEVICE, TO_HOST, NO_COPY } Direction;

Transfer transfer_of_bytes(uint8_t *block, int64_t offset, const void *host, int64_t bytes);
/* The corner of a tensor stored as `type` that has the host tensor's shape. */
Transfer transfer_of_tensor(uint8_t *block, int64_t offset, const TensorType *type,
                            const sinter_tensor *tensor);
/* Where a byte of the host's memory belongs on the device. */
uint8_t *transfer_address(const Transfer *transfer, int64_t host_offset);
/* Into the order of their device addresses. */
void transfers_sort(Transfer *transfers, int count);

/* A place in a sorted list of transfers. */
typedef struct TransferCursor {
    const Transfer *at, *end;
    int64_t done; /* host bytes of `at` */
} TransferCursor;

/* A stretch of device memory; empty when the cursor is at its end. */
typedef struct Window {
    uint8_t *device;
    int64_t bytes;
} Window;

/* Moves past the runs that one device copy of up to `capacity` bytes should take, and copies them between the
 * host and `mirror`, which stands for the window. Small gaps in one allocation are bridged, since a copy
 * costs more than a few kilobytes do: what lies between uploaded runs must be dead. */
Window transfer_window(TransferCursor *cursor, uint8_t *mirror, int64_t capacity, Direction direction);
/* Copies everything, for a device whose memory is the host's. */
void transfer_directly(const Transfer *transfer, Direction direction);
