/* Opening the tokenizer of a checkpoint, whatever its format. */
#include "runtime/text/tokenizer.h"

#include <stdlib.h>
#include <string.h>

typedef struct Opening {
    Tokenizer *tokenizer;
    const Checkpoint *checkpoint;
    Arena scratch;
    json_t *file, *settings;
} Opening;

static Status read_tokenizer(void *argument) {
    Opening *opening = argument;
    const char *path = checkpoint_path(opening->checkpoint);
    if (strcmp(checkpoint_format(opening->checkpoint), "gguf") == 0) {
        TRY_AT(tokenizer_from_gguf(opening->tokenizer, opening->checkpoint, &opening->scratch), "%s", path);
        return SINTER_OK;
    }
    TRY(checkpoint_read_json(opening->checkpoint, "tokenizer.json", &opening->file));
    if (!opening->file)
        return FAIL(SINTER_UNSUPPORTED, "%s has no tokenizer.json (transformers' save_pretrained writes one)",
                    path);
    TRY(checkpoint_read_json(opening->checkpoint, "tokenizer_config.json", &opening->settings));
    TRY_AT(tokenizer_from_json(opening->tokenizer, opening->file, opening->settings), "%s: tokenizer.json",
           path);
    return SINTER_OK;
}

sinter_status sinter_tokenizer_open(const sinter_checkpoint *checkpoint, sinter_tokenizer **out_tokenizer) {
    REQUIRE_NOT_NULL(checkpoint && out_tokenizer);
    Opening opening = {.tokenizer = calloc(1, sizeof(Tokenizer)), .checkpoint = checkpoint};
    Status status = opening.tokenizer ? arena_guard(read_tokenizer, &opening) : OUT_OF_MEMORY();
    json_decref(opening.file);
    json_decref(opening.settings);
    arena_free(&opening.scratch);
    if (status != SINTER_OK)
        sinter_tokenizer_close(opening.tokenizer);
    *out_tokenizer = status == SINTER_OK ? opening.tokenizer : nullptr;
    return status;
}

void sinter_tokenizer_close(sinter_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    for (int i = 0; i < tokenizer->splitters.count; i++)
        pcre2_code_free(tokenizer->splitters.items[i].pattern);
    arena_free(&tokenizer->arena);
    free(tokenizer);
}

int32_t sinter_tokenizer_find(const sinter_tokenizer *tokenizer, const char *spelling) {
    return tokenizer && spelling ? vocabulary_find(tokenizer, (Span){spelling, strlen(spelling)}) : NO_TOKEN;
}
