/* Reads the text form's tokens. Each function first skips blanks and a comment, but never a line's end. */
#pragma once

#include "ir/arena.h"

typedef struct Scanner {
    const char *at, *end; /* a zero byte stands at `end` */
    int line;
    Arena *scratch;
} Scanner;

/* Not terminated. */
typedef struct Span {
    const char *start;
    size_t length;
} Span;

Scanner scanner_open(Arena *scratch, const char *text, size_t length);
/* Fails with "expected WHAT, but found ...". */
Status scan_expected(Scanner *scanner, const char *what);

char scan_peek(Scanner *scanner);
/* These take the character or the whole word if it is next. */
bool scan_accept(Scanner *scanner, char symbol);
bool scan_accept_word(Scanner *scanner, const char *word);
Status scan_expect(Scanner *scanner, char symbol);
/* Takes the end of a line, or of the text, and any empty lines after it. */
Status scan_line_end(Scanner *scanner);
bool scan_at_end(Scanner *scanner);

/* Letters, digits, underscores and dots. */
Status scan_word(Scanner *scanner, const char *what, Span *out_word);
/* A word or a quoted string. The result lives in the scratch arena. */
Status scan_name(Scanner *scanner, const char *what, const char **out_name);
Status scan_integer(Scanner *scanner, int64_t min, int64_t max, int64_t *out_number);
Status scan_int(Scanner *scanner, int *out_number);
Status scan_real(Scanner *scanner, double *out_number);
