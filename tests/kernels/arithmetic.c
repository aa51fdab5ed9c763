/* Opens up the two functions that stand in for libvmaf's tables. */

#include "adm.c"
#include "logarithm.h"

enum { ENTRIES = 1 << LOG_INDEX_BITS };
/* These bits follow an entry's own. They are all set, to show that they cannot round it up. */
enum { IGNORED_BITS = 10, IGNORED = (1 << IGNORED_BITS) - 1 };
_Static_assert(ENTRIES == 1 << DIVISOR_BITS, "one loop fills both tables");
_Static_assert(ENTRIES << IGNORED_BITS >= LEAST_LOG_INTEGER, "bits_of_integers() takes every entry");

EXPORT void tabulate(uint32_t *logarithms, uint32_t *reciprocals) {
    for (uint32_t n = 0; n < ENTRIES; n += LANES32) {
        u32v numbers = (u32v)lane_numbers() + n;
        store(logarithms + n, (u16v)logarithm(bits_of_integers((numbers + ENTRIES) << IGNORED_BITS | IGNORED)));
        store(reciprocals + n, (u16v)reciprocal_of(numbers + 1));
    }
}
