/* From a frame's samples to linear light, and from that to the XYB colour space. */
#pragma once

#include "floats.h"

enum { CHANNELS = 3 }; /* in every colour space here */
enum { ACROSS, DOWN, AXES };

/* One frame, and how to read it. library.py has the other side. */
typedef struct {
    Plane planes[CHANNELS];
    const float *curves[CHANNELS];          /* the light of each code of red, green and blue */
    float to_codes[CHANNELS][CHANNELS + 1]; /* from the three samples, and 1 */
    float gamut[CHANNELS][CHANNELS];        /* to sRGB's primaries */
    float top_code;
    float siting[AXES]; /* how far chroma lies past its first luma sample */
    int32_t shift[AXES], is_8_bit, has_gamut;
} Picture;
ASSERT_OFFSET(Picture, planes, 0);
ASSERT_OFFSET(Picture, curves, 6 * POINTER);
ASSERT_OFFSET(Picture, to_codes, 9 * POINTER);
ASSERT_OFFSET(Picture, gamut, 9 * POINTER + 48);
ASSERT_OFFSET(Picture, top_code, 9 * POINTER + 84);
ASSERT_OFFSET(Picture, siting, 9 * POINTER + 88);
ASSERT_OFFSET(Picture, shift, 9 * POINTER + 96);
ASSERT_OFFSET(Picture, is_8_bit, 9 * POINTER + 104);
ASSERT_OFFSET(Picture, has_gamut, 9 * POINTER + 108);
ASSERT_SIZE(Picture, 9 * POINTER + 112);

/* It reads nothing past the row's end. */
static void widen(float *to, const void *row, int count, int is_8_bit) {
    int x = 0;
    for (; x + LANES16 <= count; x += LANES16) {
        u32v pairs = (u32v)load_samples(row, x, is_8_bit);
        f32v even = __builtin_convertvector((i32v)(pairs & LOW_HALF), f32v);
        f32v odd = __builtin_convertvector((i32v)(pairs >> HALF_BITS), f32v);
        store_floats(to + x, zip_first(even, odd));
        store_floats(to + x + LANES, zip_second(even, odd));
    }
    for (; x < count; x++) to[x] = sample_at(row, x, is_8_bit);
    store_floats(to + count, all(to[count - 1]));
    store_floats(to + count + LANES, all(to[count - 1]));
}

/* Row y of a plane at full size, by bilinear interpolation. `spare` has two rows. */
static void read_row(f32v *to, f32v *spare, const Picture *picture, int plane, int y, int width, int height) {
    int across = plane && picture->shift[ACROSS];
    int down = plane && picture->shift[DOWN];
    int count = (width + across) >> across;
    Plane from = picture->planes[plane];
    f32v *own = across ? spare + 1 : to, *other = spare + pitch_for(width);
    widen((float *)own, samples_of(from, y >> down), count, picture->is_8_bit);
    if (down) {
        int nearest = least(most((y >> 1) + (y & 1 ? 1 : -1), 0), (height - 1) >> 1);
        float share = (y & 1 ? 1 - picture->siting[DOWN] : picture->siting[DOWN]) / 2;
        widen((float *)other, samples_of(from, nearest), count, picture->is_8_bit);
        for (int at = 0; at <= count / LANES; at++) own[at] += (other[at] - own[at]) * share;
    }
    if (across) {
        float before = picture->siting[ACROSS] / 2, after = 0.5f - before;
        float *line = (float *)own;
        line[-1] = line[0];
        for (int at = 0; at < vectors_for(count, LANES); at++) {
            f32v even = own[at] + (load_floats(line + at * LANES - 1) - own[at]) * before;
            f32v odd = own[at] + (load_floats(line + at * LANES + 1) - own[at]) * after;
            to[2 * at] = zip_first(even, odd);
            to[2 * at + 1] = zip_second(even, odd);
        }
    }
}

INLINE f32v weighed(const float *weights, const f32v *three, float rest) {
    f32v sum = multiply_add(all(weights[2]), three[2], all(rest));
    return multiply_add(all(weights[0]), three[0], multiply_add(all(weights[1]), three[1], sum));
}

/* Three rows: red, green and blue. */
static void read_light(f32v *restrict rgb, f32v *spare, const Picture *restrict picture, int y, int width, int height) {
    int pitch = pitch_for(width);
    for (int plane = 0; plane < CHANNELS; plane++) read_row(rgb + plane * pitch, spare, picture, plane, y, width, height);
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        f32v samples[CHANNELS] = {rgb[at], rgb[pitch + at], rgb[2 * pitch + at]};
        f32v light[CHANNELS];
        UNROLLED for (int c = 0; c < CHANNELS; c++) {
            f32v code = positive(weighed(picture->to_codes[c], samples, picture->to_codes[c][CHANNELS]));
            f32v clipped = (f32v)min_i32((u32v)code, (u32v)all(picture->top_code));
            i32v index = __builtin_convertvector(clipped + 0.5f, i32v);
            light[c] = (f32v)look_up((const uint32_t *)picture->curves[c], (u32v)index);
        }
        UNROLLED for (int c = 0; c < CHANNELS; c++)
            rgb[c * pitch + at] = picture->has_gamut ? weighed(picture->gamut[c], light, 0) : light[c];
    }
}

/* The mean of each 2x2 block. An odd row's last sample counts twice. */
static void halve(f32v *to, f32v *above, f32v *below, int width) {
    store_floats((float *)above + width, all(((float *)above)[width - 1]));
    store_floats((float *)below + width, all(((float *)below)[width - 1]));
    for (int at = 0; at < vectors_for(width, 2 * LANES); at++, above += 2, below += 2) {
        f32v upper = evens(above[0], above[1]) + odds(above[0], above[1]);
        to[at] = (upper + evens(below[0], below[1]) + odds(below[0], below[1])) * 0.25f;
    }
}

/* Added to each cone's response, so that its cube root is not steep at black. */
static const float BIAS = 0.0037930732552754493f, ROOT_OF_BIAS = 0.15595420054924863f;
/* What moves X, Y and B to about 0..1. */
static const float X_GAIN = 14.0f, X_OFFSET = 0.42f, Y_OFFSET = 0.01f, B_OFFSET = 0.55f;

/* The cube root of a cone's response, by Newton's method for its reciprocal. */
INLINE f32v cone(const float *weights, const f32v *rgb) {
    /* The first guess takes a third of the exponent from a constant that puts the bias right. */
    enum { GUESS_AT_EXPONENT_0 = 0x54800000, THIRD_OF_EXPONENT = (1 << FLOAT_FRACTION_BITS) / 3 };
    enum { ROUGH_STEPS = 3 }; /* before the last, which is arranged to round less */
    f32v value = positive(weighed(weights, rgb, BIAS));
    f32v third = value * (1.0f / 3);
    i32v guess = GUESS_AT_EXPONENT_0 - ((i32v)value >> FLOAT_FRACTION_BITS) * THIRD_OF_EXPONENT;
    f32v root = (f32v)(guess & ((i32v)value != 0));
    UNROLLED for (int n = 0; n < ROUGH_STEPS; n++)
        root = multiply_add(-third, (root * root) * (root * root), root * (4.0f / 3));
    root = multiply_add(all(1.0f / 3), multiply_add(-value, (root * root) * (root * root), root), root);
    return multiply_add(root * root, value, all(-ROOT_OF_BIAS));
}

/* X, Y and B, for those that have a row to go to. */
static void to_xyb(f32v *const *xyb, const f32v *rgb, int width) {
    enum { LONG_WAVES, MEDIUM_WAVES, SHORT_WAVES, CONES };
    /* How much of red, green and blue each absorbs. A row adds up to 1. */
    static const float cones[CONES][CHANNELS] = {
        {0.30f, 1.0f - 0.078f - 0.30f, 0.078f},
        {0.23f, 1.0f - 0.078f - 0.23f, 0.078f},
        {0.24342268924547819f, 0.20476744424496821f, 1.0f - 0.24342268924547819f - 0.20476744424496821f},
    };
    int pitch = pitch_for(width);
    f32v *x = xyb[0], *y = xyb[1], *b = xyb[2];
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        f32v light[CHANNELS] = {rgb[at], rgb[pitch + at], rgb[2 * pitch + at]};
        f32v l = cone(cones[LONG_WAVES], light);
        f32v m = cone(cones[MEDIUM_WAVES], light);
        f32v mean = (l + m) * 0.5f;
        if (x) x[at] = (l - m) * 0.5f * X_GAIN + X_OFFSET;
        if (y) y[at] = mean + Y_OFFSET;
        if (b) b[at] = (cone(cones[SHORT_WAVES], light) - mean) + B_OFFSET;
    }
}
