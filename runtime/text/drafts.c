#include "runtime/text/drafts.h"

/* A shorter match is wrong too often to pay for its verifying, and a longer one is no better a guide. */
enum { SHORTEST_MATCH = 3, LONGEST_MATCH = 8 };

/* The longest match wins, and then the latest. */
int draft_source(const int32_t *text, int count) {
    int best = 0, best_length = SHORTEST_MATCH - 1;
    for (int end = count - 1; end >= SHORTEST_MATCH && best_length < LONGEST_MATCH; end--) {
        int length = 0;
        while (length < end && length < LONGEST_MATCH && text[end - 1 - length] == text[count - 1 - length])
            length++;
        if (length > best_length) {
            best = end;
            best_length = length;
        }
    }
    return best;
}

void draft_copy(const int32_t *text, int count, int source, int32_t *draft, int draft_count) {
    for (int i = 0; i < draft_count; i++)
        draft[i] = text[source + i % (count - source)];
}
