/* Opens up the two functions that stand in for libvmaf's tables. */

#include "adm.c"
#include "logarithm.h"

EXPORT void tabulate(uint32_t *logarithms, uint32_t *reciprocals) {
    for (uint32_t n = 0; n < 32768; n += LANES32) {
        u32v numbers = (u32v)lane_numbers() + n;
        store(logarithms + n, (u16v)logarithm(bits_of_integers((numbers + 32768) << 10 | 1023)));
        store(reciprocals + n, (u16v)reciprocal_of(numbers + 1));
    }
}
