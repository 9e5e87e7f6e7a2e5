/* The number-theoretic transform of 256 coefficients in two shares, with signed Montgomery
 * multiplication: that of ML-KEM for Q = 3329, and that of ML-DSA for 8380417. It is linear, so each
 * share is transformed alone.
 *
 *   -DLEAKY  then adds up the last coefficient of both shares, as a check against faults might.
 */
#include "masking.h"
#include "modular.h"

#if Q == 3329
typedef int16_t coefficient;
typedef int32_t product;
/* The inverse of Q and the number 1 in Montgomery's form; a root of unity, in that form too. */
enum { INVERSE = -3327, ONE = -1044, ROOT = -1103, LAYERS = 7 };
#else
typedef int32_t coefficient;
typedef int64_t product;
enum { INVERSE = 58728449, ONE = -4186625, ROOT = 2091667, LAYERS = 8 };
#endif

enum { N = 256 };

coefficient x0[N], x1[N];
int32_t checksum;
static coefficient twiddles[1 << LAYERS];

static inline coefficient multiply(coefficient a, coefficient b)
{
    const product whole = (product)a * b;
    const coefficient quotient = (coefficient)((uint32_t)whole * (uint32_t)INVERSE);
    return (coefficient)((whole - (product)quotient * Q) >> 8 * sizeof(coefficient));
}

/* The powers of the root, each at its exponent with the bits reversed. */
static void make_twiddles(void)
{
    coefficient power = ONE;
    for (unsigned exponent = 0, at = 0; exponent < 1 << LAYERS; exponent++) {
        twiddles[at] = power;
        power = multiply(power, ROOT);
        for (unsigned bit = 1 << (LAYERS - 1); bit && !((at ^= bit) & bit);)
            bit >>= 1;
    }
}

static ISOLATED void transform(coefficient x[N])
{
    unsigned next = 1;
    for (unsigned distance = N / 2; distance >= N >> LAYERS; distance /= 2)
        for (unsigned start = 0; start < N; start += 2 * distance) {
            const coefficient twiddle = twiddles[next++];
            for (unsigned i = start; i < start + distance; i++) {
                const coefficient turned = multiply(twiddle, x[i + distance]), own = x[i];
                x[i + distance] = (coefficient)(own - turned);
                x[i] = (coefficient)(own + turned);
            }
        }
    clear_registers();
}

void ntt(void)
{
    make_twiddles();
    transform(x0);
    /* The multiplier keeps its last operands and sums, so it must work on something public in between. */
    make_twiddles();
    transform(x1);
#ifdef LEAKY
    checksum = x0[N - 1] + x1[N - 1]; /* the leak */
#endif
}
