/* AES-128 in ordinary C: bytes, a masked table that masked loads fill, and masks that stay wherever
 * the compiler puts them. The state has the six masks of Herbst, Oswald and Mangard (ACNS 2006), and
 * the key schedule runs on two shares.
 *
 * It is masked against probes on single bits. A load puts four entries of the table on the bus, and
 * those have one mask, so a probe on the whole word leaks.
 *
 *   -DLEAKY  takes the mask off one byte before the last round key is added.
 */
#include <stdint.h>

#include "barrier.h"

enum { ROUNDS = 10 };

uint8_t key0[16], key1[16], plain[16], cipher0[16], cipher1[16];
/* Each byte is read once a block. */
volatile uint8_t masks[6];

static const uint8_t sbox[256] = {
    0x63, 0x7c, 0x77, 0x7b, 0xf2, 0x6b, 0x6f, 0xc5, 0x30, 0x01, 0x67, 0x2b, 0xfe, 0xd7, 0xab, 0x76,
    0xca, 0x82, 0xc9, 0x7d, 0xfa, 0x59, 0x47, 0xf0, 0xad, 0xd4, 0xa2, 0xaf, 0x9c, 0xa4, 0x72, 0xc0,
    0xb7, 0xfd, 0x93, 0x26, 0x36, 0x3f, 0xf7, 0xcc, 0x34, 0xa5, 0xe5, 0xf1, 0x71, 0xd8, 0x31, 0x15,
    0x04, 0xc7, 0x23, 0xc3, 0x18, 0x96, 0x05, 0x9a, 0x07, 0x12, 0x80, 0xe2, 0xeb, 0x27, 0xb2, 0x75,
    0x09, 0x83, 0x2c, 0x1a, 0x1b, 0x6e, 0x5a, 0xa0, 0x52, 0x3b, 0xd6, 0xb3, 0x29, 0xe3, 0x2f, 0x84,
    0x53, 0xd1, 0x00, 0xed, 0x20, 0xfc, 0xb1, 0x5b, 0x6a, 0xcb, 0xbe, 0x39, 0x4a, 0x4c, 0x58, 0xcf,
    0xd0, 0xef, 0xaa, 0xfb, 0x43, 0x4d, 0x33, 0x85, 0x45, 0xf9, 0x02, 0x7f, 0x50, 0x3c, 0x9f, 0xa8,
    0x51, 0xa3, 0x40, 0x8f, 0x92, 0x9d, 0x38, 0xf5, 0xbc, 0xb6, 0xda, 0x21, 0x10, 0xff, 0xf3, 0xd2,
    0xcd, 0x0c, 0x13, 0xec, 0x5f, 0x97, 0x44, 0x17, 0xc4, 0xa7, 0x7e, 0x3d, 0x64, 0x5d, 0x19, 0x73,
    0x60, 0x81, 0x4f, 0xdc, 0x22, 0x2a, 0x90, 0x88, 0x46, 0xee, 0xb8, 0x14, 0xde, 0x5e, 0x0b, 0xdb,
    0xe0, 0x32, 0x3a, 0x0a, 0x49, 0x06, 0x24, 0x5c, 0xc2, 0xd3, 0xac, 0x62, 0x91, 0x95, 0xe4, 0x79,
    0xe7, 0xc8, 0x37, 0x6d, 0x8d, 0xd5, 0x4e, 0xa9, 0x6c, 0x56, 0xf4, 0xea, 0x65, 0x7a, 0xae, 0x08,
    0xba, 0x78, 0x25, 0x2e, 0x1c, 0xa6, 0xb4, 0xc6, 0xe8, 0xdd, 0x74, 0x1f, 0x4b, 0xbd, 0x8b, 0x8a,
    0x70, 0x3e, 0xb5, 0x66, 0x48, 0x03, 0xf6, 0x0e, 0x61, 0x35, 0x57, 0xb9, 0x86, 0xc1, 0x1d, 0x9e,
    0xe1, 0xf8, 0x98, 0x11, 0x69, 0xd9, 0x8e, 0x94, 0x9b, 0x1e, 0x87, 0xe9, 0xce, 0x55, 0x28, 0xdf,
    0x8c, 0xa1, 0x89, 0x0d, 0xbf, 0xe6, 0x42, 0x68, 0x41, 0x99, 0x2d, 0x0f, 0xb0, 0x54, 0xbb, 0x16,
};

/* Byte i of a block lies in row i % 4 and column i / 4. The table begins at an odd address. */
struct context {
    uint8_t state[16], key[2][16];
    uint8_t round_constant;
    uint8_t table[256];
};

static _Alignas(4) struct context context;

static uint8_t xtime(uint8_t x)
{
    return (uint8_t)(x << 1 ^ (x >> 7) * 0x1b);
}

static void mix_column(uint8_t c[4])
{
    const uint8_t first = c[0], all = c[0] ^ c[1] ^ c[2] ^ c[3];
    c[0] ^= all ^ xtime(c[0] ^ c[1]);
    c[1] ^= all ^ xtime(c[1] ^ c[2]);
    c[2] ^= all ^ xtime(c[2] ^ c[3]);
    c[3] ^= all ^ xtime(c[3] ^ first);
}

/* `change` takes each row from its present mask to the next. */
static void add_round_key(struct context *aes, const uint8_t change[4])
{
    for (unsigned i = 0; i < 16; i++)
        aes->state[i] = BARRIER(aes->state[i] ^ aes->key[0][i]) ^ BARRIER(aes->key[1][i] ^ change[i % 4]);
}

static void substitute_and_shift(struct context *aes)
{
    uint8_t substituted[16];
    for (unsigned i = 0; i < 16; i++)
        substituted[i] = aes->table[aes->state[i]];
    for (unsigned i = 0; i < 16; i++)
        aes->state[i] = substituted[5 * i % 16];
}

static void next_round_key(struct context *aes, uint8_t in, uint8_t out)
{
    for (unsigned row = 0; row < 4; row++) {
        const unsigned from = 12 + (row + 1) % 4;
        aes->key[0][row] ^= aes->table[BARRIER(aes->key[0][from] ^ in) ^ aes->key[1][from]];
        aes->key[1][row] ^= out;
    }
    aes->key[0][0] ^= aes->round_constant;
    aes->round_constant = xtime(aes->round_constant);
    for (unsigned share = 0; share < 2; share++)
        for (unsigned i = 4; i < 16; i++)
            aes->key[share][i] ^= aes->key[share][i - 4];
}

void aes_encrypt(void)
{
    struct context *const aes = &context;
    const uint8_t in = masks[0], out = masks[1];
    uint8_t mixed[4], to_rows[4], to_table[4];
    for (unsigned row = 0; row < 4; row++) {
        mixed[row] = masks[2 + row];
        to_rows[row] = BARRIER(mixed[row] ^ out);
    }
    mix_column(mixed);
    for (unsigned row = 0; row < 4; row++)
        to_table[row] = BARRIER(mixed[row] ^ in);

    for (unsigned i = 0; i < 256; i++)
        aes->table[i] = sbox[i ^ in] ^ out;
    for (unsigned i = 0; i < 16; i++) {
        aes->state[i] = plain[i] ^ mixed[i % 4];
        aes->key[0][i] = key0[i];
    }
    for (unsigned i = 0; i < 16; i++)
        aes->key[1][i] = key1[i];
    aes->round_constant = 1;

    for (unsigned round = 1; round <= ROUNDS; round++) {
        add_round_key(aes, to_table);
        substitute_and_shift(aes);
        next_round_key(aes, in, out);
        if (round == ROUNDS)
            break;
        for (unsigned i = 0; i < 16; i++)
            aes->state[i] ^= to_rows[i % 4];
        for (unsigned column = 0; column < 16; column += 4)
            mix_column(&aes->state[column]);
    }

    for (unsigned i = 0; i < 16; i++) {
        cipher0[i] = aes->state[i] ^ aes->key[0][i];
        cipher1[i] = aes->key[1][i] ^ out;
    }
#ifdef LEAKY
    cipher0[5] = BARRIER(aes->state[5] ^ out) ^ aes->key[0][5]; /* the leak */
    cipher1[5] = aes->key[1][5];
#endif
}
