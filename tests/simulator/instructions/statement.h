/* Decoding one instruction. Each family takes the words of the mnemonic that it understands, and an
 * instruction with a word left over is unknown, so no modifier is ever ignored by accident. */
#pragma once

#include "tests/simulator/ptx/lexer.h"

enum { MAX_WORDS = 16 };

typedef struct Statement {
    Token name;             /* before the first dot */
    Token words[MAX_WORDS]; /* after it, without the types and those already taken */
    Type types[MAX_WORDS];
    int word_count, type_count;
    int operand_count, address_count;
    int first_width; /* how many of the operands the first vector holds; 1 for a scalar */
    int whole_warp;  /* a row that holds the mask of all lanes */
} Statement;

Statement statement_of(Token mnemonic);
/* Completes an instruction whose operands are set; false if it is unknown. */
bool decode_instruction(Statement *statement, Instruction *in);

bool is_named(const Statement *statement, const char *name);
bool take(Statement *statement, const char *word);
/* Takes one of the space-separated words, and returns its position among them, or -1. */
int take_one_of(Statement *statement, const char *words);
/* Takes all of them that are there: for those that change nothing in a simulation. */
void take_hints(Statement *statement, const char *words);

/* Each family returns whether the instruction is one of its own. */
bool decode_access(Statement *statement, Instruction *in);
bool decode_async_copy(Statement *statement, Instruction *in);
bool decode_collective(Statement *statement, Instruction *in);
bool decode_comparison(Statement *statement, Instruction *in);
bool decode_control(Statement *statement, Instruction *in);
bool decode_conversion(Statement *statement, Instruction *in);
bool decode_float(Statement *statement, Instruction *in);
bool decode_integer(Statement *statement, Instruction *in);
bool decode_matrix(Statement *statement, Instruction *in);
bool decode_move(Statement *statement, Instruction *in);

/* Shared by several families. */
Space take_space(Statement *statement);
/* Rounding to a float, .ftz, .sat and .relu. */
void take_float_modifiers(Statement *statement, Instruction *in);
/* Takes one of four spellings: to nearest, towards zero, down and up. */
bool take_rounding(Statement *statement, Instruction *in, const char *words);

#define CACHE_HINTS                                                                                          \
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate L2::evict_normal "  \
    "L2::evict_unchanged L2::evict_first L2::evict_last L2::cache_hint L2::64B L2::128B L2::256B"
