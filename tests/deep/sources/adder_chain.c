/* Bit-sliced ripple-carry adders from PINI gadgets. Each adds b to a again. */
#include "gadgets.h"

enum { BITS = 12 };

sharing a[BITS], b[BITS];

void run(int additions)
{
    while (additions--)
        add(BITS, a, b);
}
