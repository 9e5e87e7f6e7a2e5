/* Bit-sliced ripple-carry adders from PINI gadgets. Each adds b to a again. */
#include "gadgets.h"

enum { BITS = 12 };

sharing a[BITS], b[BITS];

void run(int additions)
{
    while (additions--) {
        sharing carry = {{0, 0}}, half, differs, next;
        for (int i = 0; i < BITS; i++) {
            masked_xor(&half, &a[i], &b[i]);
            masked_xor(&differs, &a[i], &carry);
            pini_and(&next, &half, &differs);
            masked_xor(&next, &next, &a[i]);
            masked_xor(&a[i], &half, &carry);
            carry.share[0] = next.share[0];
            carry.share[1] = next.share[1];
        }
    }
}
