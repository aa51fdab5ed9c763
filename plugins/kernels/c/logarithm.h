/* VIF's logarithm: 2048 * log2 of a number's first 16 bits, as libvmaf's table rounds it. */
#pragma once

#include "vector.h"

enum {
    LOG_FRACTION_BITS = 11,
    LOG_INDEX_BITS = 15,        /* those after the leading one choose an entry of the table */
    LEAST_LOG_INTEGER = 1 << 17 /* for bits_of_integers() */
};

/* From a float's bits, plus a constant.
 *
 * A look-up would miss the cache in every lane. This polynomial was fitted, by linear programming,
 * to round as the table does at every one of its 32768 entries, and the tests try them all.
 */
INLINE u32v logarithm(u32v bits) {
    enum {
        TERMS = 8,
        INDEX_MASK = ((1 << LOG_INDEX_BITS) - 1) << (FLOAT_FRACTION_BITS - LOG_INDEX_BITS),
        BITS_OF_ONE = FLOAT_BIAS << FLOAT_FRACTION_BITS,
    };
    static const float powers[TERMS] = {1977.7804f,  -661.936279f, 295.376709f, -148.462769f,
                                        79.1181793f, -42.8148079f, 29.0989971f, -20.0261459f};
    static const float origin = 1.49391818f; /* of the polynomial, whose range is 1 to 2 */
    static const float rounder = 0x1.8p23f;  /* floats of this size are whole, so adding it rounds */
    f32v x = (f32v)((bits & INDEX_MASK) | BITS_OF_ONE) - origin;
    f32v sum = (f32v){0} + powers[TERMS - 1];
    UNROLLED for (int n = TERMS - 2; n >= 0; n--) sum = multiply_add(sum, x, (f32v){0} + powers[n]);
    u32v of_exponent = bits >> FLOAT_FRACTION_BITS << LOG_FRACTION_BITS;
    return of_exponent + (u32v)multiply_add(sum, x, (f32v){0} + rounder);
}

/* The bits of whole numbers as floats, rounded down, and with another bias. */
INLINE u32v bits_of_doubles(f64v one, f64v other) {
    enum { DROPPED_BITS = DOUBLE_FRACTION_BITS - FLOAT_FRACTION_BITS };
    return merge_lanes((u64v)one >> DROPPED_BITS, (u64v)other << (WORD_BITS - DROPPED_BITS));
}

/* The same for 32 bits, from LEAST_LOG_INTEGER up. Clearing the bit that would round up makes it round down. */
INLINE u32v bits_of_integers(u32v value) {
    enum { KEPT_BITS = FLOAT_FRACTION_BITS + 1 };
    /* It is halved, because the conversion is of signed lanes. */
    return (u32v)__builtin_convertvector((i32v)(value >> 1 & ~(value >> (1 + KEPT_BITS))), f32v);
}
