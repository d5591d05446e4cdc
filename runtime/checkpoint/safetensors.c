/* Safetensors: the length of a JSON header, the header, then the tensors' data. */
#include "runtime/checkpoint/reader.h"

#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8 };

static uint64_t header_length(Span file) {
    uint64_t length;
    memcpy(&length, file.data, sizeof length);
    return length;
}

bool is_safetensors(Span file) {
    return file.length > LENGTH_BYTES && header_length(file) <= UINT32_MAX && file.data[LENGTH_BYTES] == '{';
}

static bool read_size(const json_t *array, size_t index, uint64_t *out_size) {
    const json_t *value = json_array_get(array, index);
    *out_size = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

/* A tensor's place in the data. */
typedef struct Claim {
    const char *name;
    uint64_t start, end;
} Claim;

static Status read_tensor(Checkpoint *checkpoint, const char *name, const json_t *entry, Span data,
                          Claim *out_claim) {
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape"), *offsets = json_object_get(entry, "data_offsets");
    TensorRecord record = {.rank = (int)json_array_size(shape)};
    uint64_t end = 0;
    bool sound = dtype && json_is_array(shape) && read_size(offsets, 0, &record.offset) &&
                 read_size(offsets, 1, &end) && record.offset <= end;
    for (int axis = 0; sound && axis < record.rank && axis < MAX_RANK; axis++)
        sound = read_size(shape, (size_t)axis, &record.shape[axis]);
    if (!sound)
        return FAIL(SINTER_BAD_FILE, "tensor '%s' lacks a valid dtype, shape or data_offsets", name);
    record.name = arena_printf(&checkpoint->arena, "%s", name);
    record.type_name = arena_printf(&checkpoint->arena, "%s", dtype);
    TRY(checkpoint_add(checkpoint, &record, data));
    const CheckpointTensor *tensor = &checkpoint->tensors.items[checkpoint->tensors.count - 1];
    if (!tensor->unsupported && (uint64_t)type_bytes(&tensor->type) != end - record.offset)
        return FAIL(SINTER_BAD_FILE, "the data_offsets of tensor '%s' do not fit its type, %s", name,
                    type_string(&checkpoint->arena, &tensor->type));
    *out_claim = (Claim){record.name, record.offset, end};
    return SINTER_OK;
}

static int compare_claims(const void *first, const void *second) {
    const Claim *a = first, *b = second;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->end > b->end) - (a->end < b->end);
}

/* Each byte belongs to one tensor. Bytes that a transfer added would shift every later weight. */
static Status check_claims(Claim *claims, size_t count, uint64_t length) {
    qsort(claims, count, sizeof *claims, compare_claims);
    uint64_t unclaimed = length;
    for (const Claim *claim = claims; claim < claims + count; claim++) {
        if (claim->end > length)
            return FAIL(SINTER_BAD_FILE,
                        "tensor '%s' lies past the end of the file; was the download or copy cut short?",
                        claim->name);
        if (claim > claims && claim->start < claim[-1].end)
            return FAIL(SINTER_BAD_FILE, "tensors '%s' and '%s' overlap", claim[-1].name, claim->name);
        unclaimed -= claim->end - claim->start;
    }
    if (unclaimed)
        return FAIL(SINTER_BAD_FILE, "%llu bytes belong to no tensor; was the download or copy garbled?",
                    (unsigned long long)unclaimed);
    return SINTER_OK;
}

static Status read_tensors(Checkpoint *checkpoint, Span file) {
    size_t length = header_length(file);
    TRY(check_limit("bytes in the header", length, MOST_METADATA_BYTES));
    if (length > file.length - LENGTH_BYTES)
        return FAIL(SINTER_BAD_FILE, "the file ends inside its header; was the download or copy cut short?");
    json_error_t error;
    json_decref(checkpoint->parsing);
    checkpoint->parsing =
        json_loadb(file.data + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!checkpoint->parsing)
        return FAIL(SINTER_BAD_FILE, "the header is not valid JSON: %s", error.text);
    Span data = {file.data + LENGTH_BYTES + length, file.length - LENGTH_BYTES - length};
    const char *name;
    json_t *entry;
    size_t count = 0;
    Claim *claims = NEW(&checkpoint->arena, Claim, json_object_size(checkpoint->parsing) + 1);
    json_object_foreach (checkpoint->parsing, name, entry)
        if (strcmp(name, "__metadata__") != 0)
            TRY(read_tensor(checkpoint, name, entry, data, &claims[count++]));
    return check_claims(claims, count, data.length);
}

Status safetensors_read(Checkpoint *checkpoint, const char *path, Span file) {
    if (!is_safetensors(file))
        return refuse_file(path, file, "safetensors file");
    TRY_AT(read_tensors(checkpoint, file), "%s", path);
    return SINTER_OK;
}
