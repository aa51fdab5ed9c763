/* The recursive Gaussian of Charalampidis (2016) for a sigma of 1.5, with zeros beyond the edges.
 *
 * In exact arithmetic it is a filter of nine taps. But its rounding errors add up along each row and
 * column, and lower a good encode's score by up to a point, so every operation here rounds as in the
 * makers' program. It takes bands of LANES rows, and its output is DELAY rows behind.
 */
#pragma once

#include "floats.h"

enum {
    RADIUS = 5, /* kernel.py's _RADIUS */
    WAVES = 3,
    DELAY = RADIUS - 1,
    SPAN = 2 * RADIUS, /* between the two inputs of a step */
    BLOCK = 4,         /* the steps that the makers' program takes at once along a row */
    FIRST_BLOCK = 8,   /* and the column at which it starts to */
};
_Static_assert(WAVES == 3, "the sums of the waves are spelt out, in the makers' order");
_Static_assert(DELAY <= SPAN, "the steps along a row go DELAY past its ends, within the SPAN zeros");
enum { MEMORY = SPAN + 2 * WAVES }; /* the rows that one band leaves for the next */

/* How each of the three waves goes on, for one to four steps. */
typedef struct {
    float of_input[WAVES][BLOCK], of_last[WAVES][BLOCK], of_second_last[WAVES][BLOCK];
} Recurrence;
ASSERT_OFFSET(Recurrence, of_input, 0);
ASSERT_OFFSET(Recurrence, of_last, 48);
ASSERT_OFFSET(Recurrence, of_second_last, 96);
ASSERT_SIZE(Recurrence, 144);

/* A band with one vector for each column. SPAN zeros lie on either side. */
INLINE f32v *take_columns(Scratch *scratch, int width) {
    f32v *start = take(scratch, (size_t)(vectors_for(width, LANES) * LANES + 2 * SPAN) * BYTES);
    return start ? start + SPAN : NULL;
}

static void to_columns(f32v *columns, const f32v *rows, int width) {
    int pitch = pitch_for(width);
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        f32v tile[LANES];
        UNROLLED for (int y = 0; y < LANES; y++) tile[y] = rows[y * pitch + at];
        transpose(tile);
        UNROLLED for (int x = 0; x < LANES; x++) columns[at * LANES + x] = tile[x];
    }
    clear(columns - SPAN, SPAN);
    clear(columns + width, SPAN);
}

INLINE void step_along(f32v *out, const f32v *in, int count, f32v (*waves)[2], const Recurrence *by) {
    f32v sums[BLOCK], values[WAVES][BLOCK];
    UNROLLED for (int n = 0; n < count; n++) sums[n] = in[n + DELAY - SPAN] + in[n + DELAY];
    UNROLLED for (int k = 0; k < WAVES; k++) {
        UNROLLED for (int n = 0; n < count; n++) {
            f32v value = sums[0] * by->of_input[k][n];
            UNROLLED for (int m = 1; m <= n; m++) value = multiply_add(all(by->of_input[k][n - m]), sums[m], value);
            value = multiply_add(all(by->of_second_last[k][n]), waves[k][1], value);
            values[k][n] = multiply_add(all(by->of_last[k][n]), waves[k][0], value);
        }
        waves[k][1] = count > 1 ? values[k][count - 2] : waves[k][0];
        waves[k][0] = values[k][count - 1];
    }
    UNROLLED for (int n = 0; n < count; n++) out[n] = values[0][n] + (values[1][n] + values[2][n]);
}

static void blur_along(f32v *restrict out, const f32v *restrict in, int width, const Recurrence *restrict by) {
    f32v waves[WAVES][2] = {0};
    int x = -DELAY;
    for (; x < least(FIRST_BLOCK, width); x++) step_along(out + x, in + x, 1, waves, by);
    for (; x + BLOCK + DELAY <= width; x += BLOCK) step_along(out + x, in + x, BLOCK, waves, by);
    for (; x < width; x++) step_along(out + x, in + x, 1, waves, by);
    clear(out + width, LANES - 1 - (width - 1) % LANES);
}

static void blur_down(f32v *restrict rows, const f32v *columns, f32v *restrict memory, int width, const Recurrence *by) {
    int pitch = pitch_for(width);
    for (int at = 0; at < vectors_for(width, LANES); at++, memory += MEMORY) {
        f32v tile[LANES], waves[WAVES][2];
        UNROLLED for (int x = 0; x < LANES; x++) tile[x] = columns[at * LANES + x];
        transpose(tile);
        UNROLLED for (int n = 0; n < 2 * WAVES; n++) waves[n / 2][n % 2] = memory[SPAN + n];
        UNROLLED for (int y = 0; y < LANES; y++) {
            f32v sum = tile[y] + (y < SPAN ? memory[y] : tile[y < SPAN ? 0 : y - SPAN]);
            UNROLLED for (int k = 0; k < WAVES; k++) {
                f32v carried = multiply_add(all(by->of_last[k][0]), waves[k][0], -waves[k][1]);
                waves[k][1] = waves[k][0];
                waves[k][0] = multiply_add(all(by->of_input[k][0]), sum, carried);
            }
            rows[y * pitch + at] = waves[0][0] + (waves[1][0] + waves[2][0]);
        }
        UNROLLED for (int y = 0; y < SPAN; y++) {
            int from = y + LANES - SPAN;
            memory[y] = from < 0 ? memory[from + SPAN] : tile[from < 0 ? 0 : from];
        }
        UNROLLED for (int n = 0; n < 2 * WAVES; n++) memory[SPAN + n] = waves[n / 2][n % 2];
    }
}
