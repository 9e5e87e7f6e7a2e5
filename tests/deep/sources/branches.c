/* Control that depends on masks and publics. Each function is a program of its own. */
#include <stdint.h>

#define RNG (*(volatile uint32_t *)0x50060808)
#define Q 3329
#define COUNT 12

volatile uint32_t x0, x1, out, known, divisor = 255;
uint16_t poly[COUNT];

__attribute__((noinline)) void refresh(uint32_t r) { x0 += r; x1 -= r; }
__attribute__((noinline)) static uint32_t draw(void) { return RNG; }

/* The branch sees only candidates that are thrown away, and that the kept one was in range. */
void rejection(void) { uint32_t r; do r = RNG & 4095; while (r >= Q); x0 += r; x1 -= r; }

void fill(void) {
    for (int i = 0; i < COUNT; i++) {
        uint32_t r;
        do r = draw() & 4095; while (r >= Q);
        poly[i] = r;
    }
    refresh(poly[3]);
}

void two_candidates(void) {
    for (unsigned count = 0; count < COUNT;) {
        uint32_t word = RNG, low = word & 4095, high = word >> 16 & 4095;
        if (low < Q) poly[count++] = low;
        if (count < COUNT && high < Q) poly[count++] = high;
    }
    refresh(poly[0]);
}

void wide_bound(void) { uint32_t r; do r = RNG; while (r >= 1290167u * Q); refresh(r); }

void diamonds(void) {
    for (int i = 0; i < COUNT; i++) {
        uint32_t r = RNG;
        if (RNG & 1) poly[i] = x0 ^ r;
        else { out = 0; poly[i] = x1 + r; }
    }
}

void division(void) { refresh((RNG & 0xffff) % divisor); }

void on_a_public(void) { for (uint32_t i = 0; i != (known & 7); i++) out = x0 + i; out = x1; }

/* Following the concrete path is no proof. */
void leak_on_one_side(void) { out = x0; if (RNG & 1) out = x0 ^ x1; }

void leak_after_two_rejections(void) {
    uint32_t rejections = 0;
    while ((RNG & 4095) >= 4090) if (rejections < 2) rejections++;
    out = x0;
    if (rejections == 2) out = x0 ^ x1;
}

void leak_under_one_public(void) { out = x0; if (known == 77) out = x0 ^ x1; }

/* The mask is uniform below Q, and so no mask for an XOR. */
void leak_by_the_range(void) {
    uint32_t r;
    do r = RNG & 4095; while (r >= Q);
    out = (x0 ^ r) & 4095;
    out ^= x1 & 4095;
}

void endless_count(void) { out = x0; while (RNG & 1) poly[0]++, poly[1] += poly[0] == 0; }
