/* The generator's word lies 12 bytes below a table of 256 bytes, where an index of one byte cannot reach it. */
#include <stdint.h>

struct {
    volatile uint32_t generator;
    uint32_t gap[2];
    uint8_t table[256];
} device __attribute__((aligned(1024))) = {.table = {
#include "permutation.h"
}};
uint8_t x[8] __attribute__((aligned(4))), y;
uint8_t *volatile table = device.table;

void run(void)
{
    const uint8_t *t = table;
    uint8_t i = x[4];
    const uint8_t r = device.generator;
    for (int round = 0; round < 4; round++) {
        const uint8_t fresh = device.generator;
        i = fresh ^ t[(uint8_t)(i << 4 | (r & 15))] ^ t[(i & 240) | r >> 4] ^ t[(uint8_t)(i << 4 | r >> 4)]
            ^ t[(i & 240) | (r & 15)];
    }
    y = t[i];
}
