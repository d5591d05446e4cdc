/* Reads of the Step table. Most vanish in an entry with one sequence, or one token for each. */
#include "codegen/emit/emitter.h"

static bool has_one_sequence(const Graph *graph) {
    return !graph->sequences || graph->sequences->max == 1;
}

Index emit_sequence_field(Emitter *e, Index sequence, const char *field, int64_t min, int64_t max) {
    Scalar *word =
        code_let(&e->code, index_placement(&e->code, sequence), "int",
                 "step_word(args.site.step->sequences[%s].%s)", index_text(&e->code, sequence), field);
    return index_of(&e->code, word, min, max);
}

Index emit_first_token(Emitter *e, Index sequence) {
    const Graph *graph = e->body;
    if (has_one_sequence(graph) || graph->tokens == graph->sequences)
        return sequence;
    return emit_sequence_field(e, sequence, "first_token", 0, graph->tokens->max - 1);
}

Index emit_token_count(Emitter *e, Index sequence) {
    const Graph *graph = e->body;
    if (graph->tokens == graph->sequences)
        return index_constant(1);
    if (has_one_sequence(graph))
        return index_of_extent(&e->code, extent_of_dim(graph->tokens));
    return emit_sequence_field(e, sequence, "length", 1, graph->tokens->max);
}

TokenPlace emit_token_place(Emitter *e, Index token) {
    const Graph *graph = e->body;
    Code *code = &e->code;
    if (has_one_sequence(graph))
        return (TokenPlace){index_constant(0), token};
    if (graph->tokens == graph->sequences)
        return (TokenPlace){token, index_constant(0)};
    Scalar *found = code_let(code, index_placement(code, token), "int", "sequence_of(args.site.step, %s)",
                             index_text(code, token));
    Index sequence = index_of(code, found, 0, graph->sequences->max - 1);
    Index local = index_add(code, token, emit_first_token(e, sequence), -1);
    return (TokenPlace){sequence, index_within(code, local, 0, graph->tokens->max - 1)};
}

Index emit_position(Emitter *e, TokenPlace place) {
    Index start = emit_sequence_field(e, place.sequence, "position", 0, INT32_MAX - e->body->tokens->max);
    return index_add(&e->code, start, place.local, 1);
}
