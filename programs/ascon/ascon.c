/* The Ascon permutation, all 12 rounds, bit-sliced in two shares.
 *
 * The linear steps are plain C on one share at a time. Each AND takes 32 new bits from the
 * random number generator.
 *
 *   -DLEAKY         saves one AND in round 11 by adding both shares of its operand.
 *   -DMISSING_MASK  only leaves the mask out of that AND.
 */
#include "masking.h"

enum { ROUNDS = 12, LANES = 5 };

typedef union {
    uint64_t whole;
    uint32_t half[2];
} lane;

lane state0[LANES], state1[LANES];
static lane *const state[2] = {state0, state1};
static lane chi_input[2][LANES];
static uint32_t mask, term;

static ISOLATED void before_chi(lane to[LANES], const lane x[LANES], uint32_t constant)
{
    to[0].whole = x[0].whole ^ x[4].whole;
    to[1].whole = x[1].whole;
    to[2].whole = x[2].whole ^ x[1].whole ^ constant;
    to[3].whole = x[3].whole;
    to[4].whole = x[4].whole ^ x[3].whole;
    clear_registers();
}

/* *to = x ^ (~y & z), on one share. */
static ISOLATED void inner_term(uint32_t *to, const uint32_t *x, const uint32_t *y, const uint32_t *z)
{
    *to = *x ^ (~*y & *z);
    clear_registers();
}

static void chi(unsigned round, unsigned k, unsigned half)
{
    (void)round;
    const unsigned next = (k + 1) % LANES, after = (k + 2) % LANES;
    COPY(mask, RANDOM_WORD);
#ifdef MISSING_MASK
    if (round == 10 && k == 2 && half == 0)
        mask = 0;
#endif
    for (unsigned share = 0; share < 2; share++) {
        const lane *own = chi_input[share], *other = chi_input[1 - share];
        uint32_t *to = &state[share][k].half[half];
#ifdef LEAKY
        if (round == 10 && k == 2 && half == 0) {
            XOR(term, own[after].half[half], other[after].half[half]); /* the leak */
            AND(term, own[next].half[half], term);
            XOR3(*to, term, mask, own[k].half[half]);
            XOR(*to, *to, own[after].half[half]);
            continue;
        }
#endif
        inner_term(to, &own[k].half[half], &own[next].half[half], &own[after].half[half]);
        AND(term, own[next].half[half], other[after].half[half]);
        XOR3(*to, term, mask, *to);
    }
}

static inline uint64_t diffuse(uint64_t x, unsigned first, unsigned second)
{
    return x ^ (x >> first | x << (64 - first)) ^ (x >> second | x << (64 - second));
}

static ISOLATED void after_chi(lane x[LANES], uint64_t inversion)
{
    x[1].whole = diffuse(x[1].whole ^ x[0].whole, 61, 39);
    x[0].whole = diffuse(x[0].whole ^ x[4].whole, 19, 28);
    x[3].whole = diffuse(x[3].whole ^ x[2].whole, 10, 17);
    x[2].whole = diffuse(x[2].whole ^ inversion, 1, 6);
    x[4].whole = diffuse(x[4].whole, 7, 41);
    clear_registers();
}

void ascon_permute(void)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        before_chi(chi_input[0], state0, (15 - round) << 4 | round);
        before_chi(chi_input[1], state1, 0);
        for (unsigned k = 0; k < LANES; k++) {
            chi(round, k, 0);
            chi(round, k, 1);
        }
        after_chi(state0, UINT64_MAX);
        after_chi(state1, 0);
    }
}
