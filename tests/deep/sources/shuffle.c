/* A masked table look-up of 16 bytes, in a random order. */
#include <stdint.h>

#define RNG (*(volatile uint32_t *)0x50060808)

volatile uint32_t x0[16], x1[16], order[16];
volatile uint8_t table[256], sbox[256] = {9, 4, 200, 77, 31, 2};

void run(void) {
    uint32_t masks = RNG, in = masks & 255, out = masks >> 8 & 255, key = RNG;
    for (int i = 0; i < 256; i++) table[i ^ in] = sbox[i] ^ out;
    for (int i = 0; i < 16; i++) {
        uint32_t p = i;
        for (int k = 0; k < 4; k++) p = 0x2f71c4e09ad85b36ull >> 4 * ((p ^ key >> 4 * k) & 15) & 15;
        order[i] = p;
    }
    for (int i = 0; i < 16; i++) {
        uint32_t j = order[i];
        volatile uint32_t t = (x0[j] & 255) ^ in;
        t = t ^ (x1[j] & 255);
        t = table[t];
#ifndef UNMASKED
        t = t ^ (x1[j] & 255);
#endif
        x0[j] = t ^ out;
    }
}
