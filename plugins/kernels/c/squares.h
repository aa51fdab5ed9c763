/* Squared errors, which PSNR and XPSNR both sum. */
#pragma once

#include "job.h"

INLINE u64v widened_squares(u16v error, int is_8_bit) {
    if (is_8_bit) return widened_sums(dot((u32v){0}, error, error));
    u32v even = (u32v)error & LOW_HALF, odd = (u32v)error >> HALF_BITS;
    return widened_sums(even * even) + widened_sums(odd * odd);
}

INLINE u16v errors_at(const void *reference, const void *encode, int x, int is_8_bit) {
    u16v had = load_samples(reference, x, is_8_bit), has = load_samples(encode, x, is_8_bit);
    return max_u16(had, has) - min_u16(had, has);
}

/* The squared errors of columns `from` to `to`, spread over the lanes. It reads nothing past `width`. */
INLINE u64v squared_errors(const void *reference, const void *encode, int from, int to, int width, int is_8_bit) {
    u64v sums = {0};
    if (width < LANES16) {
        for (int x = from; x < to; x++) {
            int64_t error = sample_at(reference, x, is_8_bit) - sample_at(encode, x, is_8_bit);
            sums[0] += (uint64_t)(error * error);
        }
        return sums;
    }
    for (; from + LANES16 <= to; from += LANES16)
        sums += widened_squares(errors_at(reference, encode, from, is_8_bit), is_8_bit);
    if (from < to) {
        int x = least(from, width - LANES16);
        u32v evens = 2 * (u32v)lane_numbers();
        i16v lanes = (i16v)low_halves(evens, evens + 1);
        u16v is_wanted = (u16v)((lanes >= (int16_t)(from - x)) & (lanes < (int16_t)(to - x)));
        sums += widened_squares(errors_at(reference, encode, x, is_8_bit) & is_wanted, is_8_bit);
    }
    return sums;
}
