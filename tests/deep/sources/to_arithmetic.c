/* From Boolean to arithmetic shares modulo 2^BITS, for 32 bit-sliced numbers: a sharing of -z is added to
 * the secret, and only that sum is unmasked.
 *
 *   -DSAMPLES  takes z from rejection sampling, and does not unmask the sum, which z no longer hides.
 *   -DLEAKY    leaves the top bit of z at 0.
 */
#include "gadgets.h"

enum { BITS = 12, NUMBERS = 4 };

sharing x[BITS];
volatile uint32_t sum[BITS];

static uint32_t draw(void)
{
    uint32_t z = RANDOM_WORD % (1 << BITS);
#ifdef SAMPLES
    while (z >= 3329)
        z = RANDOM_WORD % (1 << BITS);
#endif
#ifdef LEAKY
    z %= 1 << (BITS - 1);
#endif
    return z;
}

void run(void)
{
    static sharing negated[BITS], zero[BITS];
    for (int number = 0; number < NUMBERS; number++) {
        volatile uint32_t minus = -draw();
        for (int i = 0; i < BITS; i++)
            negated[i].share[0] |= (minus >> i & 1) << number;
    }
    add(BITS, negated, zero);
    add(BITS, x, negated);
#ifndef SAMPLES
    for (int i = 0; i < BITS; i++) {
        const uint32_t mask = RANDOM_WORD, first = eor(x[i].share[0], mask), second = eor(x[i].share[1], mask);
        sum[i] = eor(and(first, (1 << NUMBERS) - 1), and(second, (1 << NUMBERS) - 1));
    }
#endif
}
