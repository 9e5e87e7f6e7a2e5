/* Converts the Boolean shares of a number below Q to shares modulo Q. The first is a mask from rejection
 * sampling. A masked adder subtracts it from the number, and the difference is then safe to unmask.
 *
 *   -DLEAKY  unmasks the difference before it is reduced.
 */
#include "adder.h"

volatile uint32_t x0, x1, y0, y1;

void to_arithmetic(void)
{
    static bit total[BITS], other[BITS];
    static volatile uint32_t negated, fresh;
    for (unsigned i = 0; i < BITS; i++) {
        total[i][0] = x0 >> i & 1;
        total[i][1] = x1 >> i & 1;
    }
    y0 = sample_below(Q);
    negated = -y0;
    share_number(other, &negated);
    add_bits(total, other);
#ifndef LEAKY
    reduce_bits(total);
#endif
    fresh = GENERATOR;
    y1 = gather(total, 0) ^ fresh;
    fresh ^= gather(total, 1);
    y1 ^= fresh;
}
