/* Ordinary C: the masks stay in registers, and the table is filled by masked loads. */
#include <stdint.h>

static const uint32_t sbox[256] = {
#include "permutation.h"
};
volatile uint32_t table[256] __attribute__((aligned(1024))), x0[8], x1[8], state[8], masks[3];

static inline uint32_t mix(uint32_t a, uint32_t b)
{
    a ^= b;
    __asm__ volatile("" : "+r"(a));
    return a;
}

void run(void)
{
    const uint32_t in = masks[0] & 255, out = masks[1] & 255, other = masks[2] & 255;
    for (uint32_t i = 0; i < 256; i++)
        table[i] = sbox[i ^ in] ^ out;
    for (int i = 0; i < 8; i++)
        state[i] = mix(mix(x0[i] & 255, in), x1[i] & 255);
    for (int round = 0; round < 10; round++)
        for (int i = 0; i < 8; i++) {
            const uint32_t next = (i + 1) & 7, entry = mix(table[state[i]], other);
            state[next] = mix(mix(mix(state[next], entry), out), other);
        }
}
