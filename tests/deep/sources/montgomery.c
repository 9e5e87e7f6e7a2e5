/* Montgomery products with the Cortex-M4's DSP instructions, on one share after the other. */
#include <stdint.h>

#include "aleak.h"

#define Q 3329

int16_t x[2][4], y[2][4];

ALEAK_SECRET(x, x[0], x[1]);
ALEAK_ARITHMETIC(x, Q, 16);
ALEAK_SET(x, value = 0x0004000300020001);
ALEAK_OUTPUT(y, y[0], y[1]);
ALEAK_ARITHMETIC(y, Q, 16);
ALEAK_SET(y, signed = true);

/* The accumulation sets the sticky flag Q if it overflows, which it never does for a small factor. */
static int16_t multiply(int32_t a, int32_t factor)
{
    int32_t product, quotient;
    __asm__("smulbb %0, %1, %2" : "=r"(product) : "r"(a), "r"(factor));
    __asm__("smulbb %0, %1, %2" : "=r"(quotient) : "r"(product), "r"(3327));
    __asm__("smlabb %0, %1, %2, %0" : "+r"(product) : "r"(quotient), "r"(Q));
    return (int16_t)(product >> 16);
}

void run(void)
{
    /* 5 in Montgomery's form. */
    for (unsigned share = 0; share < 2; share++)
        for (unsigned i = 0; i < 4; i++)
            ((volatile int16_t *)y[share])[i] = multiply(((volatile int16_t *)x[share])[i], 1438);
}
