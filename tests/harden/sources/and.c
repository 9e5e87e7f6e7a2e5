/* Plain C, which leaves the shares wherever the compiler likes. */
#include <stdint.h>

uint32_t a[4], b[4], c[4], r[2], mode;

/* Keeps the compiler from re-associating the XORs, and from computing what a branch skips. */
static inline uint32_t fixed(uint32_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

static __attribute__((noinline)) uint32_t product(uint32_t x, uint32_t y, uint32_t mask)
{
    return fixed(x & y) ^ mask;
}

int masked_and(void)
{
    for (int word = 0; word < 2; word++) {
        uint32_t a0 = a[word], a1 = a[word + 2], b0 = b[word], b1 = b[word + 2];
        uint32_t sum = product(a0, b1, r[word]);
        if (mode)
            a0 += fixed(a1) * mode;
        sum = product(a1, b0, sum);
        c[word] = product(a0, b0, r[word]);
        c[word + 2] = product(a1, b1, sum);
    }
    return 7;
}
