/* A toy permutation of 25 words: column parities, rotations, then a ^= b & c with a PINI AND. */
#include "gadgets.h"

sharing state[25], moved[25];

void run(int rounds)
{
    while (rounds--) {
        for (int d = 0; d < 2; d++) {
            volatile uint32_t parity[5];
            for (int x = 0; x < 5; x++) {
                parity[x] = 0;
                for (int y = 0; y < 25; y += 5)
                    parity[x] ^= state[x + y].share[d];
            }
            for (int i = 0; i < 25; i++)
                moved[(7 * i + 3) % 25].share[d] = rotate(
                    state[i].share[d] ^ parity[(i + 4) % 5] ^ rotate(parity[(i + 1) % 5], 1), i * (i + 1) / 2);
        }
        for (int y = 0; y < 25; y += 5)
            for (int x = 0; x < 5; x++) {
                sharing product;
                pini_and(&product, &moved[y + (x + 1) % 5], &moved[y + (x + 2) % 5]);
                masked_xor(&state[y + x], &moved[y + x], &product);
            }
    }
}
