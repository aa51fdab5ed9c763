/* VIF's logarithm: 2048 * log2 of a number's first 16 bits, as libvmaf's table rounds it. */
#pragma once

#include "vector.h"

/* From a float's bits, plus a constant.
 *
 * A look-up would miss the cache in every lane. This polynomial was fitted, by linear programming,
 * to round as the table does at every one of its 32768 entries, and the tests try them all.
 */
INLINE u32v logarithm(u32v bits) {
    static const float powers[] = {1977.7804f,  -661.936279f, 295.376709f, -148.462769f,
                                   79.1181793f, -42.8148079f, 29.0989971f, -20.0261459f};
    f32v x = (f32v)((bits & 0x7fff00) | 0x3f800000) - 1.49391818f, sum = (f32v){0} + powers[7];
    UNROLLED for (int n = 6; n >= 0; n--) sum = multiply_add(sum, x, (f32v){0} + powers[n]);
    /* Floats of this size are whole numbers, so the last step rounds. */
    return (bits >> 23 << 11) + (u32v)multiply_add(sum, x, (f32v){0} + 0x1.8p23f);
}

/* The bits of whole numbers as floats, rounded down, and with another bias. */
INLINE u32v bits_of_doubles(f64v one, f64v other) { return merge_lanes((u64v)one >> 29, (u64v)other << 3); }

/* The same for 32 bits, from 2^17 up. Clearing the bit that would round up makes it round down. */
INLINE u32v bits_of_integers(u32v value) {
    return (u32v)__builtin_convertvector((i32v)(value >> 1 & ~(value >> 25)), f32v);
}
