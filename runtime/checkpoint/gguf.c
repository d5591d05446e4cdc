/* GGUF versions 2 and 3: a header, typed keys, a tensor table, padding, then the tensors' data. */
#include "runtime/checkpoint/reader.h"

#include <float.h>
#include <string.h>

enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, VALUE_TYPES };
/* The least that a value takes; for all but strings and arrays, what it takes. */
static const uint8_t value_bytes[VALUE_TYPES] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

enum { DEFAULT_ALIGNMENT = 32, LONGEST_JSON_ARRAY = 1 << 16 };
enum { MOST_KEYS = 1 << 16, LONGEST_NAME = 65535, DEEPEST_ARRAY = 4 };
enum { MOST_VALUES_A_KEY = 1 << 24, MOST_JSON_VALUES = 1 << 20 };

// clang-format off
static const char *const tensor_types[] = {
    "F32", "F16", "Q4_0", "Q4_1", nullptr, nullptr, "Q5_0", "Q5_1", "Q8_0", "Q8_1",
    "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S",
    "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8", "I16", "I32", "I64", "F64", "IQ1_M",
    "BF16", nullptr, nullptr, nullptr, "TQ1_0", "TQ2_0", nullptr, nullptr, nullptr, "MXFP4",
    "NVFP4", "Q1_0", "Q2_0", "F8_E4M3",
};
// clang-format on

int gguf_type_number(ElementType element) {
    for (int number = 0; number < COUNT_OF(tensor_types); number++)
        if (tensor_types[number] && !strcasecmp(tensor_types[number], element_name(element)))
            return number;
    return -1;
}

/* Reads past the end yield nothing and set `cut`, so that callers check once for each record. */
typedef struct Cursor {
    Span rest;
    bool cut;
    uint64_t values; /* that have been skipped */
} Cursor;

static Span take(Cursor *cursor, uint64_t bytes) {
    cursor->cut |= bytes > cursor->rest.length;
    Span taken = {cursor->rest.data, cursor->cut ? 0 : bytes};
    cursor->rest.data += taken.length;
    cursor->rest.length -= taken.length;
    return taken;
}

static uint64_t take_unsigned(Cursor *cursor, int bytes) {
    uint64_t value = 0;
    Span taken = take(cursor, (uint64_t)bytes);
    memcpy(&value, taken.data, taken.length);
    return value;
}

static Span take_string(Cursor *cursor) {
    return take(cursor, take_unsigned(cursor, 8));
}

static Status take_name(Cursor *cursor, Arena *arena, const char **out_name) {
    Span name = take_string(cursor);
    TRY(check_limit("bytes in a name", name.length, LONGEST_NAME));
    *out_name = memcpy(NEW(arena, char, name.length + 1), name.data, name.length);
    return SINTER_OK;
}

static bool is_signed(uint32_t type) {
    return type == I8 || type == I16 || type == I32 || type == I64;
}

static bool is_unsigned(uint32_t type) {
    return type == U8 || type == U16 || type == U32 || type == U64;
}

/* Saturates at INT64_MAX. */
static int64_t take_integer(Cursor *cursor, uint32_t type) {
    int spare_bits = 64 - 8 * value_bytes[type];
    uint64_t bits = take_unsigned(cursor, value_bytes[type]);
    if (is_signed(type))
        return (int64_t)(bits << spare_bits) >> spare_bits;
    return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
}

/* JSON has no infinity and no NaN. */
static json_t *take_real(Cursor *cursor, uint32_t type) {
    uint64_t bits = take_unsigned(cursor, value_bytes[type]);
    double x = float_from_bits((uint32_t)bits);
    if (type == F64)
        memcpy(&x, &bits, sizeof x);
    return isnan(x) ? json_null() : json_real(fmax(-DBL_MAX, fmin(x, DBL_MAX)));
}

static Status check_not_cut(const Cursor *cursor) {
    if (cursor->cut)
        return FAIL(SINTER_BAD_FILE, "the file ends inside its header; was the download or copy cut short?");
    return SINTER_OK;
}

/* Steps over `count` values, checking them, so that whatever reads them later cannot fail. */
static Status skip_values(Cursor *cursor, uint64_t type, uint64_t count, int depth) {
    if (type >= VALUE_TYPES)
        return FAIL(SINTER_BAD_FILE, "unknown value type %u", (unsigned)type);
    if (depth > DEEPEST_ARRAY)
        return FAIL(SINTER_UNSUPPORTED, "arrays nest more than %d deep", DEEPEST_ARRAY);
    cursor->cut |= count > cursor->rest.length / value_bytes[type];
    TRY(check_not_cut(cursor));
    TRY(check_limit("values", cursor->values += count, MOST_VALUES_A_KEY));
    if (type != STRING && type != ARRAY) {
        take(cursor, count * value_bytes[type]);
        return check_not_cut(cursor);
    }
    for (uint64_t i = 0; i < count && !cursor->cut; i++) {
        if (type == STRING) {
            take_string(cursor);
        } else {
            uint64_t item_type = take_unsigned(cursor, 4), items = take_unsigned(cursor, 8);
            TRY(skip_values(cursor, item_type, items, depth + 1));
        }
    }
    return check_not_cut(cursor);
}

/* Null if memory runs out. */
static json_t *take_json(Cursor *cursor, uint32_t type) {
    if (type == STRING) {
        Span string = take_string(cursor);
        return json_stringn_nocheck(string.data, string.length);
    }
    if (type == BOOL)
        return json_boolean(take_unsigned(cursor, 1));
    if (type == F32 || type == F64)
        return take_real(cursor, type);
    if (type != ARRAY)
        return json_integer(take_integer(cursor, type));
    uint32_t item_type = (uint32_t)take_unsigned(cursor, 4);
    json_t *array = json_array();
    for (uint64_t count = take_unsigned(cursor, 8); count > 0; count--) {
        if (json_array_append_new(array, take_json(cursor, item_type)) != 0) {
            json_decref(array);
            return nullptr;
        }
    }
    return array;
}

static bool keep_long_array(Checkpoint *checkpoint, const char *key, Cursor array) {
    static const char tokenizer[] = "tokenizer.ggml.";
    uint32_t item_type = (uint32_t)take_unsigned(&array, 4);
    uint64_t count = take_unsigned(&array, 8);
    if (count <= LONGEST_JSON_ARRAY && strncmp(key, tokenizer, sizeof tokenizer - 1) != 0)
        return false;
    LIST_PUSH(&checkpoint->arena, checkpoint->long_arrays,
              (LongArray){key, item_type, (int)count, array.rest});
    return true;
}

static Status read_key(Checkpoint *checkpoint, Cursor *cursor) {
    const char *key;
    TRY(take_name(cursor, &checkpoint->arena, &key));
    uint32_t type = (uint32_t)take_unsigned(cursor, 4);
    TRY(check_not_cut(cursor));
    if (!*key)
        return FAIL(SINTER_BAD_FILE, "a key has no name; is the download unfinished?");
    cursor->values = 0;
    Cursor value = *cursor;
    TRY_AT(skip_values(cursor, type, 1, 0), "key '%.100s'", key);
    if (type == ARRAY && keep_long_array(checkpoint, key, value))
        return SINTER_OK;
    TRY(check_limit("values of metadata", checkpoint->key_values += cursor->values, MOST_JSON_VALUES));
    TRY(check_limit("bytes of metadata", checkpoint->key_bytes += value.rest.length - cursor->rest.length,
                    MOST_METADATA_BYTES));
    if (json_object_set_new_nocheck(checkpoint->metadata, key, take_json(&value, type)) != 0)
        return OUT_OF_MEMORY();
    return SINTER_OK;
}

static Status read_tensor_record(Arena *arena, Cursor *cursor, TensorRecord *record) {
    TRY(take_name(cursor, arena, &record->name));
    uint64_t rank = take_unsigned(cursor, 4);
    if (!cursor->cut && (rank > MAX_RANK || !*record->name))
        return FAIL(SINTER_BAD_FILE, "the tensor table is corrupted");
    record->rank = (int)rank;
    for (int axis = record->rank - 1; axis >= 0; axis--) /* the file lists the innermost first */
        record->shape[axis] = take_unsigned(cursor, 8);
    uint32_t type = (uint32_t)take_unsigned(cursor, 4);
    bool named = type < (uint32_t)COUNT_OF(tensor_types) && tensor_types[type];
    record->type_name = named ? tensor_types[type] : arena_printf(arena, "number %u", type);
    record->offset = take_unsigned(cursor, 8);
    return check_not_cut(cursor);
}

static int64_t integer_key(const Checkpoint *checkpoint, const char *key, int64_t absent) {
    const json_t *value = json_object_get(checkpoint->metadata, key);
    return value ? json_integer_value(value) : absent;
}

static Status read_tensors(Checkpoint *checkpoint, Span file, Cursor cursor, uint64_t count) {
    LIST(TensorRecord) records = {};
    for (uint64_t i = 0; i < count; i++) {
        TensorRecord record = {};
        TRY(read_tensor_record(&checkpoint->arena, &cursor, &record));
        LIST_PUSH(&checkpoint->arena, records, record);
    }
    int64_t alignment = integer_key(checkpoint, "general.alignment", DEFAULT_ALIGNMENT);
    if (alignment < 1)
        return FAIL(SINTER_BAD_FILE, "general.alignment is not a positive integer");
    int64_t table_end = cursor.rest.data - file.data;
    take(&cursor, (uint64_t)((alignment - table_end % alignment) % alignment));
    Span data = {cursor.rest.data, cursor.cut ? 0 : cursor.rest.length};
    for (int i = 0; i < records.count; i++) {
        if (records.items[i].offset % (uint64_t)alignment)
            return FAIL(SINTER_BAD_FILE,
                        "the offset of tensor '%s' is not a multiple of the file's alignment",
                        records.items[i].name);
        TRY(checkpoint_add(checkpoint, &records.items[i], data));
    }
    return SINTER_OK;
}

/* Adds one file's keys and tensors to the checkpoint. */
static Status read_part(Checkpoint *checkpoint, Span file) {
    Cursor cursor = {.rest = file};
    take(&cursor, 4);
    uint32_t version = (uint32_t)take_unsigned(&cursor, 4);
    uint64_t tensor_count = take_unsigned(&cursor, 8), key_count = take_unsigned(&cursor, 8);
    TRY(check_not_cut(&cursor));
    if (version != 0 && version % (1U << 24) == 0)
        return FAIL(SINTER_UNSUPPORTED, "this GGUF file is big-endian; Sinter reads little-endian ones");
    if (version != 2 && version != 3)
        return FAIL(SINTER_UNSUPPORTED, "this is GGUF version %u; Sinter reads versions 2 and 3", version);
    TRY(check_limit("keys", key_count, MOST_KEYS));
    TRY(check_limit("tensors", tensor_count, MOST_TENSORS));
    json_object_del(checkpoint->metadata, "general.alignment"); /* each part has its own */
    for (uint64_t i = 0; i < key_count; i++)
        TRY(read_key(checkpoint, &cursor));
    return read_tensors(checkpoint, file, cursor, tensor_count);
}

static const char *part_suffix(Arena *arena, int64_t part, int64_t parts) {
    return arena_printf(arena, "-%05lld-of-%05lld.gguf", (long long)part + 1, (long long)parts);
}

static Status read_other_part(Checkpoint *checkpoint, const char *path, int64_t part) {
    Span file;
    TRY_AT(checkpoint_map(checkpoint, path, &file), "cannot read a part of %s", checkpoint->path);
    if (!is_gguf(file))
        return refuse_file(path, file, "GGUF file");
    json_object_del(checkpoint->metadata, "split.no");
    TRY_AT(read_part(checkpoint, file), "%s", path);
    if (integer_key(checkpoint, "split.no", -1) != part)
        return FAIL(SINTER_BAD_FILE, "%s is not the part that its name says", path);
    return SINTER_OK;
}

Status gguf_read(Checkpoint *checkpoint, const char *path, Span file) {
    TRY_AT(read_part(checkpoint, file), "%s", path);
    int64_t given = integer_key(checkpoint, "split.no", 0), parts = integer_key(checkpoint, "split.count", 1);
    if (parts <= 1)
        return SINTER_OK;
    TRY_AT(check_limit("parts", (uint64_t)parts, MOST_FILES), "%s", path);
    if (given < 0 || given >= parts)
        return FAIL(SINTER_BAD_FILE, "%s: split.no is not below split.count", path);
    Arena *arena = &checkpoint->arena;
    const char *suffix = part_suffix(arena, given, parts);
    int stem = (int)strlen(path) - (int)strlen(suffix);
    if (stem < 0 || strcmp(path + stem, suffix) != 0)
        return FAIL(SINTER_BAD_FILE,
                    "%s is one part of a split file; to find the rest, its name must end in %s", path,
                    suffix);
    for (int64_t part = 0; part < parts; part++)
        if (part != given)
            TRY(read_other_part(checkpoint,
                                arena_printf(arena, "%.*s%s", stem, path, part_suffix(arena, part, parts)),
                                part));
    int found = checkpoint->tensors.count;
    if (integer_key(checkpoint, "split.tensors.count", found) != found)
        return FAIL(SINTER_BAD_FILE,
                    "%s: its parts hold %d tensors, not split.tensors.count; are they of one model?", path,
                    found);
    return SINTER_OK;
}

bool is_gguf(Span file) {
    return file.length >= 4 && memcmp(file.data, "GGUF", 4) == 0;
}

static const LongArray *find_long_array(const Checkpoint *checkpoint, const char *key) {
    for (int i = 0; i < checkpoint->long_arrays.count; i++)
        if (strcmp(checkpoint->long_arrays.items[i].key, key) == 0)
            return &checkpoint->long_arrays.items[i];
    return nullptr;
}

const Span *checkpoint_strings(const Checkpoint *checkpoint, Arena *arena, const char *key, int *out_count) {
    const LongArray *array = find_long_array(checkpoint, key);
    *out_count = 0;
    if (!array || array->item_type != STRING)
        return nullptr;
    Span *strings = NEW(arena, Span, array->count);
    for (Cursor cursor = {.rest = array->bytes}; *out_count < array->count;)
        strings[(*out_count)++] = take_string(&cursor);
    return strings;
}

Span checkpoint_string_at(const Checkpoint *checkpoint, const char *key, int64_t index) {
    const LongArray *array = find_long_array(checkpoint, key);
    if (!array || array->item_type != STRING || index < 0 || index >= array->count)
        return (Span){};
    Cursor cursor = {.rest = array->bytes};
    while (index--)
        take_string(&cursor);
    return take_string(&cursor);
}

const int64_t *checkpoint_integers(const Checkpoint *checkpoint, Arena *arena, const char *key,
                                   int *out_count) {
    const LongArray *array = find_long_array(checkpoint, key);
    *out_count = 0;
    if (!array || !(is_signed(array->item_type) || is_unsigned(array->item_type)))
        return nullptr;
    int64_t *integers = NEW(arena, int64_t, array->count);
    for (Cursor cursor = {.rest = array->bytes}; *out_count < array->count;)
        integers[(*out_count)++] = take_integer(&cursor, array->item_type);
    return integers;
}
