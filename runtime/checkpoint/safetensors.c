/* Safetensors: the length of a JSON header, the header, then the tensors' data. */
#include "runtime/checkpoint/reader.h"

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

/* Takes the tensor's bytes off `unclaimed`. */
static Status read_tensor(Checkpoint *checkpoint, const char *name, const json_t *entry, Span data,
                          int64_t *unclaimed) {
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
    if (end > data.length)
        return FAIL(SINTER_BAD_FILE,
                    "tensor '%s' lies past the end of the file; was the download or copy cut short?", name);
    *unclaimed -= smaller(*unclaimed, (int64_t)(end - record.offset));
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
    int64_t unclaimed = (int64_t)data.length;
    json_object_foreach (checkpoint->parsing, name, entry)
        if (strcmp(name, "__metadata__") != 0)
            TRY(read_tensor(checkpoint, name, entry, data, &unclaimed));
    /* The format has no padding. Bytes that a transfer added would shift every later weight. */
    if (unclaimed)
        return FAIL(SINTER_BAD_FILE, "%lld bytes belong to no tensor; was the download or copy garbled?",
                    (long long)unclaimed);
    return SINTER_OK;
}

Status safetensors_read(Checkpoint *checkpoint, const char *path, Span file) {
    if (!is_safetensors(file))
        return refuse_file(path, file, "safetensors file");
    TRY_AT(read_tensors(checkpoint, file), "%s", path);
    return SINTER_OK;
}
