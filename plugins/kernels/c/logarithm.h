/* VIF's logarithm: 2048 * log2 of a number's first 16 bits, as libvmaf's table rounds it. */
#pragma once

#include "vector.h"

/* From a float's bits, with the bias of its exponent left in.
 *
 * A look-up would miss the cache in every lane. So a polynomial, within 1/1024, answers instead,
 * unless a lane comes that near to a rounding point. It is set 1/1024 high to make that one test.
 */
INLINE u32v logarithm(const uint32_t *table, u32v bits) {
    static const float powers[] = {1227269.88f, 2017031.12f, -672414.75f, 298939.282f, -148037.422f, 78246.7734f, -52686.6758f, 31722.0546f};
    f32v x = (f32v)((bits & 0x7fff00) | 0x3f800000) - 1.5f, sum = (f32v){0} + powers[7];
    UNROLLED for (int n = 6; n >= 0; n--) sum = multiply_add(sum, x, (f32v){0} + powers[n]);
    u32v fine = (u32v)__builtin_convertvector(sum, i32v), fraction = fine >> 10;
    if (__builtin_expect(any_clear(fine, 1022), 0)) fraction = look_up(table, bits >> 8 & 0x7fff);
    return (bits >> 23 << 11) + fraction;
}

/* The bits of whole numbers as floats, rounded down, and with another bias. */
INLINE u32v bits_of_doubles(f64v one, f64v other) { return merge_lanes((u64v)one >> 29, (u64v)other << 3); }

/* The same for 32 bits, from 2^17 up. Clearing the bit that would round up makes it round down. */
INLINE u32v bits_of_integers(u32v value) {
    return (u32v)__builtin_convertvector((i32v)(value >> 1 & ~(value >> 25)), f32v);
}
