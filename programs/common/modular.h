/* Numbers modulo Q, which is 3329 as in ML-KEM or 8380417 as in ML-DSA. */
#ifndef MODULAR_H
#define MODULAR_H

#include <stdint.h>

#include "barrier.h"

#if Q == 3329
#define DIGITS 12
#elif Q == 8380417
#define DIGITS 23
#else
#error "define Q as 3329 or 8380417"
#endif

/* The data register of a random number generator: every read gives 32 new bits. */
#define GENERATOR (*(volatile uint32_t *)0x40000000)

/* A number that is uniform below `bound`. The branch shows only that other candidates were too large. */
static inline uint32_t sample_below(uint32_t bound)
{
    uint32_t candidate;
    do
        candidate = GENERATOR & ((1u << DIGITS) - 1);
    while (candidate >= bound);
    return candidate;
}

/* From -Q..Q-1 to 0..Q-1, with no branch. */
static inline uint32_t reduce(uint32_t number)
{
    return BARRIER(number + (Q & BARRIER(-(number >> 31))));
}

static inline uint32_t add_mod(uint32_t a, uint32_t b)
{
    return reduce(BARRIER(a + b) - Q);
}

static inline uint32_t subtract_mod(uint32_t a, uint32_t b)
{
    return reduce(BARRIER(a - b));
}

#endif
