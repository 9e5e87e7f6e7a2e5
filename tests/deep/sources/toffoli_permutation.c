/* Masked Toffoli gates need no fresh masks: each step permutes the shares, so the sharing stays uniform. */
#include "gadgets.h"

sharing state[5];

__attribute__((noinline)) static void toffoli(sharing *c, sharing *a, sharing *b)
{
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            c->share[i] = eor(c->share[i], and(a->share[i], b->share[j]));
}

static void permute(int rounds)
{
    while (rounds--) {
        for (int i = 0; i < 5; i++)
            toffoli(&state[i], &state[(i + 1) % 5], &state[(i + 2) % 5]);
        for (int d = 0; d < 2; d++)
            for (int i = 0; i < 5; i++) {
                const uint32_t x = state[i].share[d];
                state[i].share[d] = eor(eor(x, rotate(x, 3 + i)), rotate(x, 11 + 3 * i));
            }
    }
}

void run(int rounds)
{
#ifdef FEED_FORWARD
    static volatile uint32_t key[2];
    for (int d = 0; d < 2; d++)
        key[d] = state[0].share[d];
    permute(rounds);
    for (int d = 0; d < 2; d++)
        state[0].share[d] = eor(state[0].share[d], key[d]);
#endif
    permute(rounds);
}
