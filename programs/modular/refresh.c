/* Refreshes two shares modulo Q with a mask from rejection sampling, and adds the new sharing to the
 * old one crosswise. Each sum then joins both shares, and only the mask keeps that safe.
 *
 *   -DLEAKY  has a bound that is one too low, so that the mask is never Q - 1.
 */
#include "modular.h"

volatile uint32_t x0, x1, twice0, twice1;

void refresh(void)
{
#ifdef LEAKY
    const uint32_t mask = sample_below(Q - 1); /* the leak */
#else
    const uint32_t mask = sample_below(Q);
#endif
    const uint32_t new0 = add_mod(x0, mask), new1 = subtract_mod(x1, mask);
    twice0 = add_mod(x0, new1);
    twice1 = add_mod(x1, new0);
}
