/* Powers of positive floats, to about six digits. */
#pragma once

#include "floats.h"

/* By the series of atanh, on a fraction between the roots of a half and of two. */
INLINE f32v log2_of(f32v value) {
    enum { ROOT_OF_HALF = 0x3f3504f3 };
    const float two_by_ln2 = 2.88539008f;
    i32v exponent = (i32v)((u32v)value - ROOT_OF_HALF) >> FLOAT_FRACTION_BITS;
    f32v fraction = (f32v)((u32v)value - ((u32v)exponent << FLOAT_FRACTION_BITS));
    f32v ratio = (fraction - 1) / (fraction + 1), square = ratio * ratio;
    f32v series = multiply_add(square, all(two_by_ln2 / 7), all(two_by_ln2 / 5));
    series = multiply_add(square, multiply_add(square, series, all(two_by_ln2 / 3)), all(two_by_ln2));
    return multiply_add(ratio, series, __builtin_convertvector(exponent, f32v));
}

/* By Taylor's series, on what is left of the exponent after rounding it. That must lie within ±126. */
INLINE f32v exp2_of(f32v exponent) {
    const float rounder = 3 << (FLOAT_FRACTION_BITS - 1), ln2 = 0.693147181f;
    f32v rounded = exponent + rounder, rest = (exponent - (rounded - rounder)) * ln2;
    f32v series = multiply_add(rest, all(1.0f / 120), all(1.0f / 24));
    series = multiply_add(rest, multiply_add(rest, series, all(1.0f / 6)), all(0.5f));
    series = multiply_add(rest, multiply_add(rest, series, all(1)), all(1));
    return (f32v)((u32v)series + ((u32v)rounded << FLOAT_FRACTION_BITS));
}

INLINE f32v power_of(f32v base, float exponent) { return exp2_of(log2_of(base) * exponent); }

/* Both need a limit that is positive. */
INLINE f32v at_least(f32v value, float limit) { return (f32v)max_i32((u32v)value, (u32v)all(limit)); }
INLINE f32v at_most(f32v value, float limit) { return (f32v)min_i32((u32v)value, (u32v)all(limit)); }
