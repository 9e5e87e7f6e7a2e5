/* Keccak-f[1600] in two shares, in ordinary C. Each AND is that of Ishai, Sahai and Wagner, and takes
 * 64 new bits from the random number generator.
 *
 *   -DLEAKY  adds the two cross terms of one AND in the last round before their mask.
 */
#include <stdbool.h>
#include <stdint.h>

#include "barrier.h"

#define RANDOM_WORD (*(volatile uint32_t *)0x40000000)

enum { LANES = 25 };

/* Lane x + 5y. */
uint64_t state0[LANES], state1[LANES];

static const uint8_t rotation[LANES] = {
    0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14,
};

static uint64_t rotate(uint64_t lane, unsigned left)
{
    return lane << left | lane >> (-left & 63);
}

static uint64_t random_lane(void)
{
    const uint64_t low = RANDOM_WORD;
    return low | (uint64_t)RANDOM_WORD << 32;
}

static void theta_rho_pi(uint64_t to[LANES], const uint64_t from[LANES])
{
    uint64_t parity[5];
    for (unsigned x = 0; x < 5; x++)
        parity[x] = from[x] ^ from[x + 5] ^ from[x + 10] ^ from[x + 15] ^ from[x + 20];
    for (unsigned x = 0; x < 5; x++) {
        const uint64_t effect = parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], 1);
        for (unsigned y = 0; y < 5; y++)
            to[y + 5 * ((2 * x + 3 * y) % 5)] = rotate(from[x + 5 * y] ^ effect, rotation[x + 5 * y]);
    }
}

static void chi(const uint64_t in0[LANES], const uint64_t in1[LANES], bool is_last)
{
    (void)is_last;
    for (unsigned row = 0; row < LANES; row += 5)
        for (unsigned x = 0; x < 5; x++) {
            const unsigned a = row + x, b = row + (x + 1) % 5, c = row + (x + 2) % 5;
            const uint64_t mask = random_lane();
            uint64_t cross = BARRIER(mask ^ (~in0[b] & in1[c])) ^ (in1[b] & in0[c]);
#ifdef LEAKY
            if (is_last && a == 12)
                cross = BARRIER((~in0[b] & in1[c]) ^ (in1[b] & in0[c])) ^ mask; /* the leak */
#endif
            state1[a] = BARRIER(cross) ^ in1[a] ^ (in1[b] & in1[c]);
            state0[a] = mask ^ in0[a] ^ (~in0[b] & in0[c]);
        }
}

/* The standard has 24 rounds. Its shift register gives the constants of any number. */
void keccak_permute(unsigned rounds)
{
    uint64_t moved0[LANES], moved1[LANES];
    unsigned shift_register = 1;
    for (unsigned round = 1; round <= rounds; round++) {
        theta_rho_pi(moved0, state0);
        theta_rho_pi(moved1, state1);
        chi(moved0, moved1, round == rounds);
        uint64_t constant = 0;
        for (unsigned bit = 0; bit < 64; bit = 2 * bit + 1) {
            constant |= (uint64_t)(shift_register & 1) << bit;
            shift_register = shift_register << 1 ^ (shift_register >> 7) * 0x171;
        }
        state0[0] ^= constant;
    }
}
