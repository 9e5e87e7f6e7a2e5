/* Masked look-ups in the order of a Fisher-Yates shuffle, whose indices come from rejection sampling. */
#include <stdint.h>

#define RNG (*(volatile uint32_t *)0x50060808)
#define KEEP(x) __asm__ volatile("" : "+r"(x))

enum { COUNT = 4 };

volatile uint32_t x0[COUNT], x1[COUNT], y[COUNT], table[16];
static const uint32_t sbox[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};

void run(void)
{
    const uint32_t in = RNG % 16, out = RNG % 16;
    uint32_t order[COUNT];
    for (unsigned i = 0; i < 16; i++)
        table[i ^ in] = sbox[i] ^ out;
    for (unsigned i = 0; i < COUNT; i++)
        order[i] = i;
    for (unsigned i = COUNT - 1; i > 0; i--) {
        unsigned j;
        do
            j = RNG % 8;
        while (j > i);
        const uint32_t last = order[i];
        order[i] = order[j];
        order[j] = last;
    }
    for (unsigned i = 0; i < COUNT; i++) {
        uint32_t index = x0[order[i]] ^ in;
        KEEP(index);
        y[order[i]] = table[(index ^ x1[order[i]]) % 16];
    }
}
