/* A table of bytes at an odd address. A core picks each entry from a word with three others, a cycle after it read them. */
#include <stdint.h>

static const uint8_t sbox[256] = {
#include "permutation.h"
};
volatile struct {
    uint8_t state, table[256];
} context __attribute__((aligned(4)));
volatile uint8_t x0, x1, masks[2];

void run(void)
{
    const uint8_t in = masks[0], out = masks[1];
    for (unsigned i = 0; i < 256; i++)
        context.table[i] = sbox[i ^ in] ^ out;
    context.state = x0 ^ in;
    context.state ^= x1;
    for (int round = 0; round < 4; round++) {
        context.state = context.table[context.state];
        context.state ^= in;
        context.state ^= out;
    }
}
