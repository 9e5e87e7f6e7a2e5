/* All that masked C asks of its compiler: to keep the order of the XORs. */
#ifndef BARRIER_H
#define BARRIER_H

/* The value of `x`, of which the optimiser then knows nothing. It costs no instruction. */
#define BARRIER(x)                          \
    __extension__({                         \
        __typeof__(x) value_ = (x);         \
        __asm__ volatile("" : "+r"(value_)); \
        value_;                             \
    })

#endif
