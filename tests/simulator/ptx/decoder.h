/* Turns a kernel's text into a Kernel. body.c reads declarations, scopes, labels and calls; operands.c reads
 * names and operands; instructions/ gives each mnemonic its meaning. */
#pragma once

#include "tests/simulator/instructions/statement.h"
#include "tests/simulator/ptx/module.h"

/* Sets function->kernel. */
CUresult decode_kernel(Module *module, Function *function);

/* A register, a run of registers (`%r<8>`), or a variable, whose row holds its address. */
typedef struct Symbol {
    Token name;
    int row;
    int count; /* of a run; otherwise 0 */
} Symbol;

/* Where a label stands, or an instruction that branches to it. */
typedef struct Label {
    Token name;
    int at;
} Label;

typedef struct Decoder {
    Module *module;
    Function *function;
    Kernel *kernel;
    Arena scratch;
    Lexer lexer;
    LIST(Symbol) symbols; /* in scope, innermost last */
    LIST(Symbol) placed;  /* the module's shared variables that this kernel uses */
    LIST(Label) labels, branches;
    int rows, local_bytes; /* in use; a scope gives its own back */
    int call_depth;
} Decoder;

int constant_row(Decoder *decoder, uint64_t value);
int fresh_rows(Decoder *decoder, int count);
/* Gives a variable room in a space, and returns the row of its address. */
int place_variable(Decoder *decoder, Variable variable, Space space);
int row_named(Decoder *decoder, Token name);

void emit(Decoder *decoder, Instruction instruction);
/* Reads up to the semicolon. */
void parse_operands(Decoder *decoder, Statement *statement, Instruction *in);
