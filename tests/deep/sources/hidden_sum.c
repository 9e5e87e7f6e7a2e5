/* A mask modulo Q hides the first share, and the second is then added: only the mask keeps the secret. */
#include <stdint.h>

#define RNG (*(volatile uint32_t *)0x50060808)
#define KEEP(x) __asm__ volatile("" : "+r"(x))

volatile uint32_t x0, x1, mask, hidden;

static uint32_t reduce_once(uint32_t number)
{
    number -= Q;
    KEEP(number);
    return number + (Q & (uint32_t)((int32_t)number >> 31));
}

void run(void)
{
#ifdef REFRESHES
    for (int i = 0; i < REFRESHES; i++) {
        uint32_t fresh;
        do
            fresh = RNG % (1 << 23);
        while (fresh >= Q);
        x0 = reduce_once(x0 + fresh);
        x1 = reduce_once(x1 + Q - fresh);
    }
#endif
    uint32_t sum = MASK;
    KEEP(sum);
    sum += x0;
#ifndef UNREDUCED
    sum = reduce_once(sum);
#endif
    KEEP(sum);
    hidden = reduce_once(sum + x1);
#ifdef SCALED
    hidden = hidden * 1753 % Q;
#endif
}
