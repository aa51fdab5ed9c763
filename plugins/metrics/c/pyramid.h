/* The two steps of a Laplacian pyramid, a row at a time, with Burt and Adelson's filter at a = 0.4. */
#pragma once

#include "floats.h"

enum { PYRAMID_REACH = 2, PYRAMID_ROWS = 2 * PYRAMID_REACH + 1 };
enum { LINE_MARGIN = MOST_BYTES / sizeof(float) };
static const float CENTRE_TAP = 0.4f, NEAR_TAP = 0.25f, FAR_TAP = 0.05f;

/* A row of floats with room for a filter to pass either end. */
INLINE float *take_line(Scratch *scratch, int width) {
    float *line = (float *)take_rows(scratch, width + 3 * LINE_MARGIN, 1);
    return line ? line + LINE_MARGIN : NULL;
}

INLINE f32v smoothed(f32v far_pair, f32v near_pair, f32v centre) {
    return multiply_add(far_pair, all(FAR_TAP), multiply_add(near_pair, all(NEAR_TAP), centre * CENTRE_TAP));
}

INLINE f32v smoothed_along(const float *at) {
    return smoothed(load_floats(at - 2) + load_floats(at + 2), load_floats(at - 1) + load_floats(at + 1), load_floats(at));
}

/* One row of the next level, from the five of this one that lie around it. */
static void reduce_row(f32v *to, const f32v *const rows[PYRAMID_ROWS], float *line, int width, int height) {
    for (int at = 0; at < vectors_for(width, LANES); at++)
        ((f32v *)line)[at] = smoothed(rows[0][at] + rows[4][at], rows[1][at] + rows[3][at], rows[2][at]);
    line[-1] = line[0], line[-2] = line[1];
    for (int n = 0; n < 3; n++) store_floats(line + width + n * LANES, all(0));
    for (int at = 0; at < vectors_for(width, 2 * LANES); at++)
        to[at] = evens(smoothed_along(line + 2 * at * LANES), smoothed_along(line + (2 * at + 1) * LANES));
    /* The metric was calibrated with this edge, which goes by the height where the width was meant. */
    float last = line[width - 1];
    ((float *)to)[(width - 1) / 2] += height % 2 ? last * NEAR_TAP + line[width - 2] * FAR_TAP : last * FAR_TAP;
}

/* Between the samples of a level lie zeros, so the filter has two phases. */
INLINE f32v on_sample(f32v before, f32v own, f32v after) {
    return multiply_add(before + after, all(2 * FAR_TAP), own * (2 * CENTRE_TAP));
}
INLINE f32v between_samples(f32v own, f32v after) { return (own + after) * (2 * NEAR_TAP); }

/* Row y of the level above, from this level's row y / 2 and its two neighbours. */
static void expand_row(f32v *to, const f32v *const rows[3], int y, float *line, int width) {
    for (int at = 0; at < vectors_for(width, LANES); at++)
        ((f32v *)line)[at] = y % 2 ? between_samples(rows[1][at], rows[2][at]) : on_sample(rows[0][at], rows[1][at], rows[2][at]);
    line[-1] = line[0];
    store_floats(line + width, all(line[width - 1]));
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        const float *own = line + at * LANES;
        f32v even = on_sample(load_floats(own - 1), load_floats(own), load_floats(own + 1));
        f32v odd = between_samples(load_floats(own), load_floats(own + 1));
        to[2 * at] = zip_first(even, odd);
        to[2 * at + 1] = zip_second(even, odd);
    }
}
