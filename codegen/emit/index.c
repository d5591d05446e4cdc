#include "codegen/emit/index.h"

#include <inttypes.h>
#include <stdlib.h>

Index index_constant(int64_t value) {
    return (Index){.constant = value};
}

Index index_of(Code *code, Scalar *scalar, int64_t min, int64_t max) {
    if (min >= max)
        return index_constant(min);
    scalar->min = min;
    scalar->max = max;
    return (Index){arena_copy(code->arena, &(Term){scalar, 1}, sizeof(Term)), 1, 0};
}

Index index_of_extent(Code *code, Extent extent) {
    if (!extent_varies(extent))
        return index_constant(extent_max(extent));
    Scalar *dim = code_let(code, placement_early(code), "int", "step_word(args.site.step->dims[%d])",
                           extent.dim->index == code->tokens_dim ? TOKENS_DIM : extent.dim->index);
    return index_add(code, index_constant(extent.offset),
                     index_of(code, dim, extent.dim->min, extent.dim->max), extent.scale);
}

/* Tells ranges apart without their bounds, which differ between buckets that could share a kernel. */
static int range_number(Code *code, int64_t min, int64_t max) {
    Scalar **known = code_slot(code, arena_printf(code->arena, "from %" PRId64 " to %" PRId64, min, max));
    if (!*known)
        *known = code_name(code, placement_early(code));
    return (*known)->id;
}

Index index_within(Code *code, Index index, int64_t min, int64_t max) {
    if (index_min(index) >= min && index_max(index) <= max)
        return index;
    Scalar *sum = code_let(code, index_placement(code, index), index_type(max), "%s /* range %d */",
                           index_text(code, index), range_number(code, min, max));
    return index_of(code, sum, min, max);
}

Index index_add(Code *code, Index a, Index b, int64_t scale) {
    Term *terms = NEW(code->arena, Term, a.count + b.count);
    int count = 0;
    for (int i = 0, j = 0; i < a.count || j < b.count;) {
        bool from_a = i < a.count && (j == b.count || a.terms[i].scalar->id <= b.terms[j].scalar->id);
        Term term = from_a ? a.terms[i++] : (Term){b.terms[j].scalar, 0};
        if (j < b.count && b.terms[j].scalar == term.scalar)
            term.coefficient += scale * b.terms[j++].coefficient;
        if (term.coefficient)
            terms[count++] = term;
    }
    return (Index){terms, count, a.constant + scale * b.constant};
}

Index index_plus(Index index, int64_t constant) {
    index.constant += constant;
    return index;
}

Index index_times(Code *code, Index index, int64_t scale) {
    return index_add(code, index_constant(0), index, scale);
}

static int64_t extreme(Index index, bool highest) {
    int64_t sum = index.constant;
    for (const Term *term = index.terms; term < index.terms + index.count; term++)
        sum +=
            term->coefficient * ((term->coefficient > 0) == highest ? term->scalar->max : term->scalar->min);
    return sum;
}

int64_t index_min(Index index) {
    return extreme(index, false);
}

int64_t index_max(Index index) {
    return extreme(index, true);
}

static int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : llabs(a);
}

/* index = divisor * quotient + remainder with no arithmetic: the remainder keeps the terms that the divisor
 * does not divide, and its least value is in [0, divisor). */
static Division separate(Code *code, Index index, int64_t divisor) {
    Term *whole = NEW(code->arena, Term, index.count), *rest = NEW(code->arena, Term, index.count);
    Division parts = {{whole, 0, 0}, {rest, 0, index.constant}};
    for (const Term *term = index.terms; term < index.terms + index.count; term++)
        if (term->coefficient % divisor)
            rest[parts.remainder.count++] = *term;
        else
            whole[parts.quotient.count++] = (Term){term->scalar, term->coefficient / divisor};
    parts.quotient.constant = floor_div(index_min(parts.remainder), divisor);
    parts.remainder.constant -= parts.quotient.constant * divisor;
    return parts;
}

/* The largest factor of `multiple` that divides the index with no arithmetic. */
static int64_t free_factor(Code *code, Index index, int64_t multiple) {
    int64_t best = 1;
    for (int i = 0; i < index.count; i++) {
        int64_t factor = gcd(index.terms[i].coefficient, multiple);
        if (factor > best && index_max(separate(code, index, factor).remainder) < factor)
            best = factor;
    }
    return best;
}

static Division emit_division(Code *code, Index index, int64_t divisor) {
    int64_t max = index_max(index);
    const char *text = arena_printf(code->arena, "(%s)(%s)", max > INT32_MAX ? "uint64_t" : "uint32_t",
                                    index_text(code, index));
    Placement at = index_placement(code, index);
    Scalar *quotient = code_let(code, at, index_type(max / divisor), "%s / %" PRId64 "U", text, divisor);
    Scalar *remainder = code_let(code, at, index_type(divisor), "%s %% %" PRId64 "U", text, divisor);
    return (Division){index_of(code, quotient, 0, max / divisor), index_of(code, remainder, 0, divisor - 1)};
}

Division index_divide(Code *code, Index index, int64_t divisor) {
    Division parts = separate(code, index, divisor);
    if (index_max(parts.remainder) < divisor)
        return parts;
    int64_t factor = free_factor(code, parts.remainder, divisor);
    Division low = separate(code, parts.remainder, factor);
    Division high = factor > 1 ? index_divide(code, low.quotient, divisor / factor)
                               : emit_division(code, parts.remainder, divisor);
    return (Division){index_add(code, parts.quotient, high.quotient, 1),
                      factor > 1 ? index_add(code, low.remainder, high.remainder, factor) : high.remainder};
}

/* Clamps whole vectors where the limit allows, so that their lanes stay together. */
static Index clamp(Code *code, Index index, Index limit, bool below) {
    int64_t factor = limit.count ? 1 : free_factor(code, index, limit.constant);
    Division parts = separate(code, index, factor);
    Index bound = index_plus(separate(code, limit, factor).quotient, below ? -1 : 0);
    int64_t min = below ? smaller(index_min(parts.quotient), index_min(bound))
                        : larger(index_min(parts.quotient), index_min(bound));
    int64_t max = below ? smaller(index_max(parts.quotient), index_max(bound))
                        : larger(index_max(parts.quotient), index_max(bound));
    const char *type = index_type(larger(index_max(parts.quotient), index_max(bound)));
    Placement at = placement_join(index_placement(code, parts.quotient), index_placement(code, bound));
    Scalar *clamped = code_let(code, at, type, "%s((%s)(%s), (%s)(%s))", below ? "min" : "max", type,
                               index_text(code, parts.quotient), type, index_text(code, bound));
    return index_add(code, parts.remainder, index_of(code, clamped, min, max), factor);
}

Index index_keep_below(Code *code, Index index, Index limit) {
    return index_max(index) < index_min(limit) ? index : clamp(code, index, limit, true);
}

Index index_keep_from(Code *code, Index index, Index limit) {
    return index_min(index) >= index_max(limit) ? index : clamp(code, index, limit, false);
}

int index_alignment(Index index, int most) {
    int64_t alignment = most;
    for (int i = 0; i < index.count; i++)
        alignment = gcd(index.terms[i].coefficient, alignment);
    return (int)alignment;
}

Placement index_placement(Code *code, Index index) {
    Placement at = placement_early(code);
    for (int i = 0; i < index.count; i++)
        at = placement_join(at, index.terms[i].scalar->at);
    return at;
}

const char *index_type(int64_t max) {
    return max > INT32_MAX ? "int64_t" : "int";
}

const char *index_text(Code *code, Index index) {
    int64_t reach = llabs(index.constant);
    for (const Term *term = index.terms; term < index.terms + index.count; term++)
        reach += llabs(term->coefficient) * larger(llabs(term->scalar->min), llabs(term->scalar->max));
    bool wide = reach > INT32_MAX;
    Text text = {.arena = code->arena};
    for (const Term *term = index.terms; term < index.terms + index.count; term++) {
        text_printf(&text, "%s%s", text.length ? " + " : "", term->scalar->name);
        if (term->coefficient != 1 || wide)
            text_printf(&text, " * %" PRId64 "%s", term->coefficient, wide ? "L" : "");
    }
    if (index.constant || !index.count)
        text_printf(&text, "%s%" PRId64, text.length ? " + " : "", index.constant);
    return text_string(&text);
}
