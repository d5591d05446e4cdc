/* Makes one kernel of attention and what surrounds it.
 *
 *     keys = append(rotate(rms_norm(k)))             o = fused(q, k, v, gate) {
 *     values = append(v)                         =>      all of it
 *     o = attention(rotate(q), keys, values)         }
 *     o = o * sigmoid(gate)
 *
 * The appends come in only where each sequence has one token, because a second token would read what another
 * block is still writing. Wide attention runs on tensor cores, from operands in memory. */
#include "passes/fusion.h"
#include "passes/passes.h"

static bool has_one_token_each(const Graph *graph) {
    return graph->tokens && (graph->tokens == graph->sequences || graph->tokens->max == 1);
}

bool attention_is_narrow(const Node *attention, const Graph *graph) {
    bool decodes = attention->operands[1]->type.cache && has_one_token_each(graph);
    return decodes || type_size(&attention->operands[0]->type, -3) <= ATTENTION_MAX_QUERIES;
}

static int64_t operand_rows(const Node *node, int operand) {
    return operand == 0 ? type_rows(&node->operands[0]->type) : MUST_BE_STORED;
}

static void own_appends(Fusion *fusion, Group *group) {
    Node *attention = group->anchor;
    Value *keys = attention->operands[1], *values = attention->operands[2];
    if (!keys->type.cache)
        return;
    if (!has_one_token_each(fusion->graph)) {
        graph_remark(fusion->graph, fusion->pass, attention,
                     "the cache is written apart: a sequence may have several tokens");
    } else if (keys->use_count > 1 || values->use_count > 1) {
        graph_remark(fusion->graph, fusion->pass, attention,
                     "the cache is written apart: it has another reader");
    } else {
        group_own(fusion, group, keys->node);
        group_own(fusion, group, values->node);
    }
}

static void grow(Fusion *fusion) {
    FOR_NODES (node, fusion->graph) {
        if (node->op != OP_ATTENTION)
            continue;
        if (!attention_is_narrow(node, fusion->graph)) {
            graph_remark(fusion->graph, fusion->pass, node,
                         "attention takes no prologue or epilogue past %d queries", ATTENTION_MAX_QUERIES);
            continue;
        }
        Group *group = group_start(fusion, node, type_rows(&node->results->type));
        group->epilogue_results = 1;
        own_appends(fusion, group);
    }
    absorb_consumers(fusion);
    absorb_producers(fusion, operand_rows);
}

Status fuse_attention(Graph *graph, const PassOptions *options) {
    (void)options;
    return fuse(graph, "fuse-attention", grow);
}
