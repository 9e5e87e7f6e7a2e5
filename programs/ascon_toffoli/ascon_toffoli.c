/* The Ascon permutation in two shares with no fresh masks, in ordinary C.
 *
 * The S-box is five Toffoli gates, after Daemen, Dobraunig, Eichlseder, Gross, Mendel and Primas
 * (CHES 2020). Each permutes the shares, so the sharing stays uniform. The first works on a sixth
 * lane, a sharing of zero, one share of which then guards the next round.
 *
 *   -DLEAKY  has no guard in the last round.
 */
#include <stdint.h>

#include "barrier.h"

enum { LANES = 5 };

typedef struct {
    uint64_t share[2];
} lane;

lane state[LANES];
/* Uniform before the first round. */
uint64_t guard;

/* to ^= ~a & b */
static void toffoli(lane *to, const lane *a, const lane *b)
{
    for (unsigned j = 0; j < 2; j++) {
        to->share[0] = BARRIER(to->share[0] ^ (~a->share[0] & b->share[j]));
        to->share[1] = BARRIER(to->share[1] ^ (a->share[1] & b->share[j]));
    }
}

static uint64_t diffuse(uint64_t x, unsigned first, unsigned second)
{
    return x ^ (x >> first | x << (64 - first)) ^ (x >> second | x << (64 - second));
}

static void before_chi(lane x[LANES], unsigned i)
{
    x[0].share[i] ^= x[4].share[i];
    x[4].share[i] ^= x[3].share[i];
    x[2].share[i] ^= x[1].share[i];
}

static void after_chi(lane x[LANES], const lane *spare, unsigned i)
{
    x[2].share[i] ^= spare->share[i];
    x[1].share[i] = diffuse(x[1].share[i] ^ x[0].share[i], 61, 39);
    x[0].share[i] = diffuse(x[0].share[i] ^ x[4].share[i], 19, 28);
    x[3].share[i] = diffuse(x[3].share[i] ^ x[2].share[i], 10, 17);
    x[2].share[i] = diffuse(x[2].share[i], 1, 6);
    x[4].share[i] = diffuse(x[4].share[i], 7, 41);
}

/* The constants repeat after 16 rounds, so any number ends as the standard's 12 do. */
void ascon_permute(unsigned rounds)
{
    lane *const x = state;
    for (; rounds > 0; rounds--) {
        const unsigned index = (12 - rounds) % 16;
        x[2].share[0] ^= (15 - index) << 4 | index;
        for (unsigned i = 0; i < 2; i++)
            before_chi(x, i);
#ifdef LEAKY
        if (rounds == 1)
            guard = 0; /* the leak */
#endif
        lane spare = {{guard, guard}};
        toffoli(&spare, &x[3], &x[4]);
        toffoli(&x[4], &x[0], &x[1]);
        toffoli(&x[1], &x[2], &x[3]);
        toffoli(&x[3], &x[4], &x[0]);
        toffoli(&x[0], &x[1], &x[2]);
        guard = spare.share[1];
        for (unsigned i = 0; i < 2; i++)
            after_chi(x, &spare, i);
        x[2].share[0] = ~x[2].share[0];
    }
}
