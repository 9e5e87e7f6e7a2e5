/* Addition modulo Q on two Boolean shares, one bit at a time. */
#ifndef ADDER_H
#define ADDER_H

#include "modular.h"

/* With a sign. */
enum { BITS = DIGITS + 1 };

/* The two shares of one bit, each in a word of its own. */
typedef volatile uint32_t bit[2];

static inline void share_number(bit to[BITS], const volatile uint32_t *number)
{
    for (unsigned i = 0; i < BITS; i++) {
        to[i][1] = GENERATOR & 1;
        to[i][0] = (*number >> i & 1) ^ to[i][1];
    }
}

/* One share of each bit, as a number. */
static inline uint32_t gather(bit from[BITS], unsigned share)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < DIGITS; i++)
        number |= from[i][share] << i;
    return number;
}

/* The AND of Cassiers and Standaert, which may be composed freely: it masks a share of b before the
 * other share of a meets it. */
static void and_bits(bit to, bit a, bit b)
{
    static volatile uint32_t mask, blinded;
    mask = GENERATOR & 1;
    for (unsigned share = 0; share < 2; share++) {
        blinded = b[!share] ^ mask;
        to[share] = BARRIER(~a[share] & mask) ^ BARRIER(a[share] & blinded);
        to[share] ^= a[share] & b[share];
    }
}

/* a += b, in two's complement. */
static void add_bits(bit a[BITS], bit b[BITS])
{
    static bit carry, half, differs;
    carry[0] = carry[1] = 0;
    for (unsigned i = 0; i < BITS; i++) {
        for (unsigned share = 0; share < 2; share++) {
            half[share] = a[i][share] ^ b[i][share];
            differs[share] = b[i][share] ^ carry[share];
            a[i][share] = half[share] ^ carry[share];
        }
        and_bits(carry, half, differs);
        for (unsigned share = 0; share < 2; share++)
            carry[share] ^= b[i][share];
    }
}

/* From -Q..Q-1 to 0..Q-1. */
static inline void reduce_bits(bit a[BITS])
{
    static bit correction[BITS];
    for (unsigned i = 0; i < BITS; i++)
        for (unsigned share = 0; share < 2; share++)
            correction[i][share] = Q >> i & 1 ? a[BITS - 1][share] : 0;
    add_bits(a, correction);
}

#endif
