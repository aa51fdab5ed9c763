/* ADM's wavelet transform (Daubechies 2), one row of coefficients at a time.
 *
 * Scale 0 works in 16 bits. Later values need 32, and go through dot() as two halves: a signed high
 * one and a centred low one.
 */
#pragma once

#include "job.h"

enum { ADM_SCALES = 4 };
enum { LOW_PASS, HIGH_PASS, PASSES };
enum { HORIZONTAL, VERTICAL, DIAGONAL, ORIENTATIONS };

/* The low-pass filter. The high-pass one is the same backwards, with every other sign changed. */
enum { TAPS = 4, TAP_BITS = 15, TAP_0 = 15826, TAP_1 = 27411, TAP_2 = 7345, TAP_3 = -4240 };
enum { LOW_PASS_SUM = TAP_0 + TAP_1 + TAP_2 + TAP_3 };
_Static_assert(TAP_1 <= INT16_MAX, "dot() takes signed 16-bit weights");
_Static_assert(TAP_3 - TAP_2 + TAP_1 - TAP_0 == 0, "centring must not move the high pass");
_Static_assert(LOW_PASS_SUM % 2 == 0, "what centring takes from the low halves is put back in the high ones");

/* A pass that also halves its values keeps them from overflowing. libvmaf chooses which passes do. */
enum { PLAIN_SHIFT = TAP_BITS, HALVING_SHIFT = TAP_BITS + 1, HALVING_ROUNDING = 1 << (HALVING_SHIFT - 1) };
_Static_assert((int)HALF_BITS >= HALVING_SHIFT, "four_wide_taps() rounds the low halves alone");

enum { WAVELET_ROWS_AHEAD = 5 }; /* from input row 2y to the first of two that are prefetched */

/* What one scale transforms: the samples, or the scale before's approximation. */
typedef struct {
    Plane low, high; /* scales 0 and 1 have no high halves */
} Approximation;

/* One scale's input, and the columns of its coefficients that are needed. */
typedef struct {
    int width, height, depth;
    int first, vectors;
} Transform;

/* One row after the vertical pass, with room before and after it. */
typedef struct {
    uint16_t *low[PASSES], *high[PASSES];
} WaveletLines;

INLINE u32v four_taps(int pass, u32v start, u16v first_two, u16v last_two) {
    if (pass == LOW_PASS)
        return dot(dot(start, first_two, two_weights(TAP_0, TAP_1)), last_two, two_weights(TAP_2, TAP_3));
    return dot(dot(start, first_two, two_weights(TAP_3, -TAP_2)), last_two, two_weights(TAP_1, -TAP_0));
}

/* The same over 32-bit values, rounded and shifted by PLAIN_SHIFT or HALVING_SHIFT. */
INLINE u32v four_wide_taps(int pass, const u16v low[2], const u16v high[2], int shift) {
    u32v of_low = four_taps(pass, all32(1u << (shift - 1)), low[0], low[1]);
    u32v of_high = four_taps(pass, all32(pass == LOW_PASS ? LOW_PASS_SUM / 2 : 0), high[0], high[1]);
    return (of_high << (HALF_BITS - shift)) + (u32v)((i32v)of_low >> shift);
}

/* The first edge is mirrored without repeating it, and the last one with. */
INLINE int wavelet_index(int place, int size) { return place < 0 ? -place : least(place, 2 * size - 1 - place); }

INLINE void mirror_line(uint16_t *line, int width) {
    line[-1] = line[1];
    line[width] = line[width - 1];
    line[width + 1] = line[width - 2];
}

/* Four rows as pairs: [odd column][first or last two]. */
INLINE void pair_rows(const void *const rows[TAPS], int x, int is_8_bit, int flip, u16v pairs[2][2]) {
    UNROLLED for (int n = 0; n < 2; n++) {
        u32v upper = (u32v)load_samples(rows[2 * n], x, is_8_bit);
        u32v lower = (u32v)load_samples(rows[2 * n + 1], x, is_8_bit);
        pairs[0][n] = low_halves(upper, lower) ^ (uint16_t)flip;
        pairs[1][n] = high_halves(upper, lower) ^ (uint16_t)flip;
    }
}

INLINE void transform_down(WaveletLines lines, Approximation from, Transform shape, int y, int scale, int is_8_bit) {
    const void *low_rows[TAPS], *high_rows[TAPS];
    for (int n = 0; n < TAPS; n++) {
        int row = wavelet_index(2 * y - 1 + n, shape.height);
        low_rows[n] = samples_of(from.low, row);
        high_rows[n] = scale > 1 ? samples_of(from.high, row) : NULL;
    }
    const void *ahead[2];
    for (int n = 0; n < 2; n++) ahead[n] = samples_of(from.low, least(2 * y + WAVELET_ROWS_AHEAD + n, shape.height - 1));
    /* Samples are unsigned, and are moved down by half their range. */
    int depth = is_8_bit ? BYTE_DEPTH : shape.depth;
    int flip = scale == 0 && !is_8_bit ? CENTRE : 0;
    uint32_t half = 1u << (depth - 1);
    uint32_t start[PASSES] = {half + LOW_PASS_SUM * (flip - half), half};
    int end = least(shape.width, 2 * (shape.first + shape.vectors * LANES32) + 1);
    for (int next = most(0, 2 * shape.first - 1); next < end; next += LANES16) {
        int x = most(0, least(next, shape.width - LANES16));
        u16v low[2][2], high[2][2];
        UNROLLED for (int n = 0; n < 2; n++) prefetch(ahead[n], x, x + 1, is_8_bit);
        pair_rows(low_rows, x, is_8_bit, flip, low);
        if (scale > 1) pair_rows(high_rows, x, 0, 0, high);
        UNROLLED for (int pass = 0; pass < PASSES; pass++) {
            u32v sums[2];
            UNROLLED for (int odd = 0; odd < 2; odd++)
                if (scale == 0)
                    sums[odd] = four_taps(pass, all32(start[pass]), low[odd][0], low[odd][1]) >> depth;
                else if (scale == 1)
                    sums[odd] = four_taps(pass, all32(0), low[odd][0], low[odd][1]);
                else
                    sums[odd] = four_wide_taps(pass, low[odd], high[odd], HALVING_SHIFT);
            u16v lows = low_halves(sums[0], sums[1]);
            store(lines.low[pass] + x, scale ? centred(lows) : lows);
            if (scale) store(lines.high[pass] + x, high_halves(sums[0], sums[1]));
        }
    }
    for (int pass = 0; pass < PASSES; pass++) {
        mirror_line(lines.low[pass], shape.width);
        if (scale) mirror_line(lines.high[pass], shape.width);
    }
}

INLINE void transform_across(u32v (*details)[ORIENTATIONS], Approximation to, WaveletLines lines, Transform shape,
                             int y, int scale) {
    for (int vector = 0; vector < shape.vectors; vector++) {
        int x = shape.first + vector * LANES32;
        u32v bands[PASSES][PASSES];
        UNROLLED for (int down = 0; down < PASSES; down++) {
            const uint16_t *low = lines.low[down] + 2 * x - 1, *high = lines.high[down] + 2 * x - 1;
            u16v lows[2] = {in_register(load(low)), in_register(load(low + 2))};
            u16v highs[2] = {in_register(load(high)), in_register(load(high + 2))};
            UNROLLED for (int across = 0; across < PASSES; across++)
                bands[down][across] =
                    scale ? four_wide_taps(across, lows, highs, scale == 2 ? HALVING_SHIFT : PLAIN_SHIFT)
                          : (u32v)((i32v)four_taps(across, all32(HALVING_ROUNDING), lows[0], lows[1]) >> HALVING_SHIFT);
        }
        details[vector][HORIZONTAL] = bands[HIGH_PASS][LOW_PASS];
        details[vector][VERTICAL] = bands[LOW_PASS][HIGH_PASS];
        details[vector][DIAGONAL] = bands[HIGH_PASS][HIGH_PASS];
        u32v coarse = bands[LOW_PASS][LOW_PASS];
        if (scale < ADM_SCALES - 1) store_narrow(row_of(to.low, y) + x, scale ? coarse ^ CENTRE : coarse);
        if (scale == 1 || scale == 2) store_narrow(row_of(to.high, y) + x, coarse >> HALF_BITS);
    }
}

/* Row y of the three detail bands goes to `details`, and that of the approximation to `to`. */
static void transform_row(u32v (*details)[ORIENTATIONS], Approximation to, Approximation from, WaveletLines lines,
                          Transform shape, int y, int scale) {
    if (scale == 0 && shape.depth == BYTE_DEPTH)
        transform_down(lines, from, shape, y, 0, 1);
    else if (scale == 0)
        transform_down(lines, from, shape, y, 0, 0);
    else if (scale == 1)
        transform_down(lines, from, shape, y, 1, 0);
    else
        transform_down(lines, from, shape, y, 2, 0);
    if (scale == 0)
        transform_across(details, to, lines, shape, y, 0);
    else
        transform_across(details, to, lines, shape, y, most(scale, 1));
}
