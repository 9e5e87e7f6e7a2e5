/* One sampled word gives two masks modulo Q, as its quotient and its remainder. Each hides a first
 * share, and the second is then added. The largest word that is kept is LAST. */
#include <stdint.h>

#define RNG (*(volatile uint32_t *)0x50060808)
#define KEEP(x) __asm__ volatile("" : "+r"(x))

enum { Q = 3329 };

volatile uint32_t x0[2], x1[2], hidden[2];

static uint32_t add_modulo(uint32_t a, uint32_t b)
{
    uint32_t sum = a + b - Q;
    KEEP(sum);
    sum += Q & (uint32_t)((int32_t)sum >> 31);
    KEEP(sum);
    return sum;
}

void run(void)
{
    uint32_t word;
    do
        word = RNG >> 7;
    while (word > LAST);
    word %= Q * Q;
    KEEP(word);
    const uint32_t masks[2] = {word % Q, word / Q};
    for (int i = 0; i < 2; i++)
        hidden[i] = add_modulo(add_modulo(masks[i], x0[i]), x1[i]);
}
