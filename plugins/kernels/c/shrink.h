/* Pictures as floats on the 8-bit scale, and the two ways in which SSIM makes them smaller.
 *
 * Every filter here and in ssim.c rounds each product to a float and adds it to a double, in
 * libvmaf's order. A variance is a small difference of large sums, so in a flat picture any other
 * rounding moves the score in its fourth decimal.
 */
#pragma once

#include "job.h"

enum { LOW_PASS_REACH = 4, LOW_PASS_SIDE = 2 * LOW_PASS_REACH + 1, MOST_SHRINK = 32 };

typedef struct {
    Plane plane;
    int width, height;
    int depth; /* 0 if the samples are floats already */
} Picture;

/* A row of floats has room for some vectors past its end, whose lanes are computed and never used. */
INLINE size_t float_row_bytes(int width) { return PADDED((width + 2 * MOST_SHRINK) * sizeof(float), MOST_BYTES); }

INLINE Picture take_picture(Scratch *scratch, int width, int height) {
    size_t stride = float_row_bytes(width);
    return (Picture){{take(scratch, stride * height), (ptrdiff_t)stride}, width, height, 0};
}

/* Unlike VIF, these filters repeat the edge when they mirror it. */
INLINE int reflected(int at, int size) { return at < 0 ? -1 - at : at < size ? at : 2 * size - 1 - at; }

INLINE f32h load_floats(const float *from) {
    f32h value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

/* A picture's row as floats. It is converted in `line` if need be, which must be aligned. */
static const float *float_row(const Picture *picture, int y, float *line) {
    const void *row = samples_of(picture->plane, reflected(y, picture->height));
    if (!picture->depth) return row;
    int x = 0, width = picture->width, is_8_bit = picture->depth == BYTE_DEPTH;
    float scale = 1.0f / (float)(1 << (picture->depth - BYTE_DEPTH));
    for (; x + LANES32 <= width; x += LANES32)
        *(f32v *)(line + x) = __builtin_convertvector((i32v)load_words(row, x, is_8_bit), f32v) * scale;
    for (; x < width; x++) line[x] = sample_at(row, x, is_8_bit) * scale;
    return line;
}

/* libvmaf adds a pixel to an odd side, whatever the factor. */
INLINE int shrunk(int side, int factor) { return side / factor + side % 2; }

/* The mean of a square around every factor-th pixel. These sums are exact, so their order is free. */
static void shrink_by_means(const Picture *to, const Picture *from, int factor, float *line, double *columns) {
    float weight = 1.0f / (float)(factor * factor);
    int vectors = vectors_for(from->width, LANES64), reach = factor / 2;
    for (int y = 0; y < to->height; y++) {
        clear(columns, vectors);
        for (int down = 0; down < factor; down++) {
            const float *row = float_row(from, y * factor - reach + down, line);
            for (int n = 0; n < vectors; n++) ((f64v *)columns)[n] += widened(load_floats(row + n * LANES64) * weight);
        }
        float *means = (float *)row_of(to->plane, y);
        for (int x = 0, left = -reach; x < to->width; x++, left += factor) {
            double sum = 0;
            if (left >= 0 && left + factor <= from->width)
                for (int n = left; n < left + factor; n++) sum += columns[n];
            else
                for (int n = left; n < left + factor; n++) sum += columns[reflected(n, from->width)];
            means[x] = (float)sum;
        }
    }
}

/* The rows that the low-pass filter is over, each as its even columns and its odd ones. */
typedef struct {
    float *columns[LOW_PASS_SIDE][2];
} LowPassRows;

static void split_row(float *const columns[2], const float *row, int width) {
    enum { MARGIN = LOW_PASS_REACH / 2 };
    float *evens = columns[0] + MARGIN, *odds = columns[1] + MARGIN;
    for (int x = 0; x < width / 2; x++) evens[x] = row[2 * x], odds[x] = row[2 * x + 1];
    for (int n = -MARGIN; n <= MARGIN; n++) {
        int x = n < 0 ? n : width / 2 + n;
        evens[x] = row[reflected(2 * x, width)], odds[x] = row[reflected(2 * x + 1, width)];
    }
}

/* Halves a picture with the 9/7 wavelet's low-pass filter. Its weights are rounded to six decimals
 * in two dimensions, so it does not separate. */
static void shrink_by_half(const Picture *to, const Picture *from, const LowPassRows *rows, float *line) {
    enum { AT_ONCE = 4 };
    static const float quarter[LOW_PASS_REACH + 1][LOW_PASS_REACH + 1] = {
        /* by the distances from the centre */
        {0.363505f, 0.160885f, -0.047149f, -0.010146f, 0.016114f},
        {0.160885f, 0.071207f, -0.020867f, -0.004490f, 0.007132f},
        {-0.047149f, -0.020867f, 0.006115f, 0.001316f, -0.002090f},
        {-0.010146f, -0.004490f, 0.001316f, 0.000283f, -0.000450f},
        {0.016114f, 0.007132f, -0.002090f, -0.000450f, 0.000714f},
    };
    for (int y = 0, read = 0; y < to->height; y++) {
        for (; read < 2 * y + LOW_PASS_SIDE; read++)
            split_row(rows->columns[read % LOW_PASS_SIDE], float_row(from, read - LOW_PASS_REACH, line), from->width);
        f32h *halved = (f32h *)row_of(to->plane, y);
        for (int x = 0; x < to->width; x += AT_ONCE * LANES64) {
            f64v sums[AT_ONCE];
            UNROLLED for (int n = 0; n < AT_ONCE; n++) sums[n] = (f64v){0};
            for (int down = 0; down < LOW_PASS_SIDE; down++) {
                float *const *columns = rows->columns[(2 * y + down) % LOW_PASS_SIDE];
                const float *weights = quarter[distance(down, LOW_PASS_REACH)];
                UNROLLED for (int across = 0; across < LOW_PASS_SIDE; across++)
                    UNROLLED for (int n = 0; n < AT_ONCE; n++) {
                        f32h samples = load_floats(columns[across % 2] + x + n * LANES64 + across / 2);
                        sums[n] += widened(samples * weights[distance(across, LOW_PASS_REACH)]);
                    }
            }
            UNROLLED for (int n = 0; n < AT_ONCE; n++) *halved++ = narrowed(sums[n]);
        }
    }
}
