/* One view of GGUF files, safetensors files and Hugging Face folders. Tensors stay in the mapped files. */
#pragma once

#include "ir/type.h"

#include <jansson.h>

typedef struct sinter_checkpoint Checkpoint;

typedef struct CheckpointTensor {
    const char *name;
    TensorType type; /* row-major, outermost axis first */
    const char
        *unsupported; /* the file's name for a type that Sinter lacks; such a tensor fails only if used */
    const void *data; /* of any alignment */
} CheckpointTensor;

const char *checkpoint_path(const Checkpoint *checkpoint);
/* "gguf" or "safetensors". */
const char *checkpoint_format(const Checkpoint *checkpoint);
/* A GGUF file's keys (all but the tokenizer's long arrays), or a folder's config.json. Never null. */
const json_t *checkpoint_metadata(const Checkpoint *checkpoint);
int checkpoint_tensor_count(const Checkpoint *checkpoint);
const CheckpointTensor *checkpoint_tensor_at(const Checkpoint *checkpoint, int index);
/* Null if there is none. */
const CheckpointTensor *checkpoint_find(const Checkpoint *checkpoint, const char *name);
/* Fails, naming the file and the nearest name, if the tensor is missing; or if its type is unsupported. */
Status checkpoint_require(const Checkpoint *checkpoint, const char *name,
                          const CheckpointTensor **out_tensor);

/* Parses a file, such as generation_config.json, that lies beside the safetensors weights. The caller owns
 * the object or list, which is null if there is no such file. */
Status checkpoint_read_json(const Checkpoint *checkpoint, const char *name, json_t **out_object);

/* Bytes that belong to someone else, with no terminator. */
typedef struct Span {
    const char *data;
    size_t length;
} Span;

/* A GGUF file's long arrays. Null, with a count of 0, if the key is missing or its items are of another kind.
 */
const Span *checkpoint_strings(const Checkpoint *checkpoint, Arena *arena, const char *key, int *out_count);
const int64_t *checkpoint_integers(const Checkpoint *checkpoint, Arena *arena, const char *key,
                                   int *out_count);
/* One item, whose data is null if there is none. */
Span checkpoint_string_at(const Checkpoint *checkpoint, const char *key, int64_t index);
