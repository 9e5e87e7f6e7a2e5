/* Gadgets on two shares in a fixed order of operations, in 32-bit encodings that set no flags. */
#include <stdint.h>

#define RANDOM_WORD (*(volatile uint32_t *)0x50060808)

#define OPERATION(name, instruction)                                             \
    static inline uint32_t name(uint32_t a, uint32_t b)                          \
    {                                                                            \
        uint32_t c;                                                              \
        __asm__ volatile(instruction " %0, %1, %2" : "=r"(c) : "r"(a), "r"(b)); \
        return c;                                                                \
    }
OPERATION(eor, "eor.w")
OPERATION(and, "and.w")
OPERATION(bic, "bic.w")

typedef struct {
    volatile uint32_t share[2];
} sharing;

static inline uint32_t rotate(uint32_t x, int left)
{
    left &= 31;
    return left ? x << left | x >> (32 - left) : x;
}

__attribute__((noinline)) static void masked_xor(sharing *c, sharing *a, sharing *b)
{
    for (int i = 0; i < 2; i++)
        c->share[i] = eor(a->share[i], b->share[i]);
}

/* c_i = a_i b_i ^ ~a_i r ^ a_i (b_j ^ r) */
__attribute__((noinline)) static void pini_and(sharing *c, sharing *a, sharing *b)
{
    volatile uint32_t r = RANDOM_WORD, result[2], term;
    for (int i = 0; i < 2; i++) {
        term = eor(b->share[1 - i], r);
        term = and(a->share[i], term);
        term = eor(term, bic(r, a->share[i]));
        result[i] = eor(term, and(a->share[i], b->share[i]));
    }
    c->share[0] = result[0];
    c->share[1] = result[1];
}

/* A bit-sliced ripple-carry adder. */
static inline void add(int bits, sharing *to, sharing *addend)
{
    sharing carry = {{0, 0}}, half, differs, next;
    for (int i = 0; i < bits; i++) {
        masked_xor(&half, &to[i], &addend[i]);
        masked_xor(&differs, &to[i], &carry);
        pini_and(&next, &half, &differs);
        masked_xor(&next, &next, &to[i]);
        masked_xor(&to[i], &half, &carry);
        carry.share[0] = next.share[0];
        carry.share[1] = next.share[1];
    }
}
