/* Converts two shares modulo Q to Boolean shares. Each gets a Boolean sharing of its own, and a masked
 * adder adds the two up.
 *
 *   -DLEAKY  uses a mask that is uniform below Q for the last XOR. Its bits are not uniform.
 */
#include "adder.h"

volatile uint32_t x0, x1, y0, y1;

void to_boolean(void)
{
    static bit total[BITS], other[BITS];
    static volatile uint32_t shifted;
    share_number(total, &x0);
    shifted = x1 - Q;
    share_number(other, &shifted);
    add_bits(total, other);
    reduce_bits(total);
    /* Moves the result under one new mask. */
#ifdef LEAKY
    y1 = sample_below(Q); /* the leak */
#else
    y1 = GENERATOR;
#endif
    y0 = gather(total, 0) ^ y1;
    y0 ^= gather(total, 1);
}
