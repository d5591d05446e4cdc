/* A byte-level BPE tokenizer. Text becomes ids in four steps: added tokens are cut out, the rest is
 * normalised, splitters cut it into words, and each word's bytes are merged. */
#pragma once

#include "runtime/checkpoint.h"
#include "sinter_text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct sinter_tokenizer Tokenizer;
typedef LIST(int32_t) TokenList;

enum { NO_TOKEN = -1, MOST_TOKENS = 1 << 22 };

typedef enum TokenKind {
    TOKEN_UNUSED,
    TOKEN_PLAIN,   /* spelled with one character of the byte alphabet for each byte */
    TOKEN_ADDED,   /* spelled as it is written, and found before the text is split */
    TOKEN_SPECIAL, /* added, but found only in trusted text, and never printed */
} TokenKind;

typedef struct Token {
    Span spelling;
    TokenKind kind;
} Token;

typedef struct Merge {
    int32_t left, right, result;
    int rank; /* the lowest merges first; 0 marks a free place in the table */
} Merge;

typedef struct AddedToken {
    Span text;
    int32_t id;
} AddedToken;

/* In the order of their bytes, once finished. */
typedef LIST(AddedToken) AddedTokens;

/* Cuts a piece of text before and after each match. */
typedef struct Splitter {
    pcre2_code *pattern; /* null cuts nowhere */
    bool adds_space;     /* first puts a space before a piece that has none */
    bool drops_gaps;     /* keeps only the matches */
    bool is_byte_level;  /* after it, tokenizer.json would split spellings and not text */
} Splitter;

struct sinter_tokenizer {
    Arena arena;
    Token *tokens;
    int token_count;
    size_t longest_spelling;

    /* Open-addressed tables, whose sizes are powers of two. */
    int32_t *ids; /* by spelling */
    Merge *merges;
    size_t id_places, merge_places;
    int merge_count;

    int32_t byte_tokens[256];
    AddedTokens raw_tokens, normalised_tokens; /* sought before and after normalising */
    LIST(Splitter) splitters;
    bool normalises;     /* to NFC */
    bool ignores_merges; /* a word that is itself a token stays whole */
};

/* ---- vocabulary.c. A reader reserves, defines every token, adds the merges, then finishes. ---- */

Status vocabulary_reserve(Tokenizer *tokenizer, int64_t token_count, size_t merge_count);
void vocabulary_define(Tokenizer *tokenizer, int32_t id, Span spelling, TokenKind kind);
Status vocabulary_add_merge(Tokenizer *tokenizer, Span left, Span right);
/* For a merge written as "left right". */
Status vocabulary_add_merge_line(Tokenizer *tokenizer, Span line);
/* Makes encoding look for an added or special token. */
Status vocabulary_seek(Tokenizer *tokenizer, int32_t id, bool after_normalising);
void vocabulary_finish(Tokenizer *tokenizer);

int32_t vocabulary_find(const Tokenizer *tokenizer, Span spelling);
/* NO_TOKEN if only a special token is spelled so. */
int32_t vocabulary_find_ordinary(const Tokenizer *tokenizer, Span spelling);
/* Null if the pair does not merge. */
const Merge *vocabulary_merge(const Tokenizer *tokenizer, int32_t left, int32_t right);

Status tokenizer_from_gguf(Tokenizer *tokenizer, const Checkpoint *checkpoint, Arena *scratch);
/* `settings` is tokenizer_config.json, or null. What it overrides is changed in `file`. */
Status tokenizer_from_json(Tokenizer *tokenizer, json_t *file, const json_t *settings);

/* ---- unicode.c ---- */

/* Appends the character of the byte alphabet for each byte. */
void alphabet_spell(Text *spelling, Span bytes);
/* The reverse; false if a character is not of the alphabet. `out_bytes` needs the spelling's length. */
bool alphabet_read(Span spelling, char *out_bytes, size_t *out_length);
Status utf8_check(Span text);
/* The text must have passed that check. */
Span utf8_to_nfc(Arena *arena, Span text);

/* ---- splitter.c ---- */

/* The pattern that ByteLevel pre-tokenizers have built in. */
extern const char byte_level_pattern[];
/* `pattern` is in Oniguruma's syntax, as tokenizer.json has it, or null. */
Status splitter_add(Tokenizer *tokenizer, const char *pattern, Splitter options);
/* For one of PCRE2's error codes. */
Status splitter_failure(int error);

/* ---- merge.c ---- */

/* Room for merging words, kept from one to the next. Start with only `arena` set. */
typedef struct Merger {
    Arena *arena;
    LIST(struct Symbol) symbols;
    LIST(struct Candidate) heap;
} Merger;

void merge_word(const Tokenizer *tokenizer, Merger *merger, Span word, TokenList *out);

/* ---- encode.c ---- */

/* `trusted` has a byte for each of the text's: where it is 0, no special token may lie. Null trusts none. */
Status encode_text(const Tokenizer *tokenizer, Span text, const char *trusted, sinter_tokens *out_tokens);

static inline Span span_of_json(const json_t *string) {
    return (Span){json_is_string(string) ? json_string_value(string) : "", json_string_length(string)};
}
