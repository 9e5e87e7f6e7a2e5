/* A PINI AND in three shares. It leaks at order 2 in the robust model, as the compiler keeps shares side by side. */
#include <stdint.h>

#define RANDOM_WORD (*(volatile uint32_t *)0x50060808)

uint32_t a[3], b[3], c[3];

static inline uint32_t cross(uint32_t x, uint32_t y, uint32_t r)
{
    uint32_t masked = y ^ r;
    __asm__("" : "+r"(masked));
    return (x & masked) ^ (~x & r);
}

__attribute__((noipa)) void pini_and(int shares, uint32_t *z, const uint32_t *x, const uint32_t *y)
{
    uint32_t sum[shares];
    for (int i = 0; i < shares; i++)
        sum[i] = x[i] & y[i];
    for (int i = 0; i < shares; i++)
        for (int j = i + 1; j < shares; j++) {
            const uint32_t r = RANDOM_WORD;
            sum[i] ^= cross(x[i], y[j], r);
            sum[j] ^= cross(x[j], y[i], r);
        }
    for (int i = 0; i < shares; i++)
        z[i] = sum[i];
}

void run(void)
{
    pini_and(3, c, a, b);
}
