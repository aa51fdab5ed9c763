/* How visible a band's differences are, where the contrast that both videos have masks them. */
#pragma once

#include "powers.h"

/* The eye's channels: sustained brightness, red-green, yellow-violet, and transient brightness. */
enum { PATHWAYS = 4, TRANSIENT = PATHWAYS - 1 };
enum { MASK_REACH = 6, MASK_ROWS = 2 * MASK_REACH + 1 };

/* The parameters of ColorVideoVDP 0.5.7. */
static const float DIFFERENCE_EXPONENT = 2.2643552f, LARGEST_DIFFERENCE = 366.64474f, MASK_GAIN = 0.16014113f;
static const float MASK_EXPONENTS[PATHWAYS] = {1.3026227f, 2.8885908f, 3.6807714f, 3.5887873f};
static const float MASKS[PATHWAYS][PATHWAYS] = {
    /* how much each channel masks each */
    {0.8769089f, 0.01604034f, 0.0501243f, 0.2620368f},
    {5.919845f, 1.26933f, 0.1518116f, 0.7085578f},
    {14.04356f, 0.4982112f, 0.6976921f, 0.6757845f},
    {0.007521461f, 0.02168512f, 0.08773876f, 0.2351984f},
};
/* A Gaussian with a deviation of 3, from its centre. It stands for the eye's uncertainty about phase. */
static const float MASK_BLUR[MASK_REACH + 1] = {0.1370228f, 0.129618f, 0.1097193f, 0.08310854f, 0.05633176f, 0.03416694f, 0.01854402f};
static const float POWER_OFFSET = 1e-5f; /* keeps a power's slope finite at zero */
static const float LARGEST_MASK = 1e8f;  /* its power still fits in a float */

/* The last rows of a band, each with all channels. */
typedef struct {
    f32v *differences, *masks; /* the masks are blurred along the row */
    int width, height, reach;
} Band;

INLINE Band take_band(Scratch *scratch, int width, int height) {
    Band band = {NULL, NULL, width, height, least(width, height) > MASK_REACH ? MASK_REACH : 0};
    band.differences = take_rows(scratch, width, PATHWAYS * MASK_ROWS);
    band.masks = take_rows(scratch, width, PATHWAYS * MASK_ROWS);
    return band;
}

INLINE f32v *band_row(const Band *band, f32v *ring, int y, int pathway) {
    int inside = y < 0 ? -y : least(y, 2 * band->height - 2 - y);
    return ring + (inside % MASK_ROWS * PATHWAYS + pathway) * pitch_for(band->width);
}

/* Keeps one channel's mutual contrast in row y. It is given in a line, whose margins are overwritten. */
static void keep_mask(const Band *band, int y, int pathway, float *line) {
    f32v *to = band_row(band, band->masks, y, pathway);
    for (int n = 1; n <= band->reach; n++) line[-n] = line[n], line[band->width - 1 + n] = line[band->width - 1 - n];
    for (int at = 0; at < vectors_for(band->width, LANES); at++, line += LANES) {
        f32v sum = load_floats(line);
        if (band->reach) {
            sum *= MASK_BLUR[0];
            UNROLLED for (int n = 1; n <= MASK_REACH; n++)
                sum = multiply_add(load_floats(line - n) + load_floats(line + n), all(MASK_BLUR[n]), sum);
        }
        to[at] = sum;
    }
}

/* Adds the squares of row y's visible differences to each channel's sum. */
static void add_visible(double sums[PATHWAYS], const Band *band, int y) {
    int pitch = pitch_for(band->width);
    const f32v *differences = band_row(band, band->differences, y, 0), *masks[MASK_ROWS];
    for (int n = -MASK_REACH; n <= MASK_REACH; n++) masks[MASK_REACH + n] = band_row(band, band->masks, band->reach ? y + n : y, 0);
    f32v squares[PATHWAYS], no_mask[PATHWAYS], no_difference = power_of(all(POWER_OFFSET), DIFFERENCE_EXPONENT);
    UNROLLED for (int c = 0; c < PATHWAYS; c++) squares[c] = all(0), no_mask[c] = power_of(all(POWER_OFFSET), MASK_EXPONENTS[c]);
    for (int at = 0; at < vectors_for(band->width, LANES); at++) {
        f32v mask[PATHWAYS];
        UNROLLED for (int c = 0; c < PATHWAYS; c++) {
            f32v sum = masks[MASK_REACH][c * pitch + at];
            if (band->reach) {
                sum *= MASK_BLUR[0];
                UNROLLED for (int n = 1; n <= MASK_REACH; n++)
                    sum = multiply_add(masks[MASK_REACH - n][c * pitch + at] + masks[MASK_REACH + n][c * pitch + at], all(MASK_BLUR[n]), sum);
            }
            f32v base = at_most(multiply_add(sum, all(MASK_GAIN), all(POWER_OFFSET)), LARGEST_MASK);
            mask[c] = power_of(base, MASK_EXPONENTS[c]) - no_mask[c];
        }
        u32v is_inside = (u32v)(lane_numbers() < band->width - at * LANES);
        UNROLLED for (int c = 0; c < PATHWAYS; c++) {
            f32v masking = all(1);
            UNROLLED for (int from = 0; from < PATHWAYS; from++) masking = multiply_add(mask[from], all(MASKS[from][c]), masking);
            f32v difference = power_of(differences[c * pitch + at] + POWER_OFFSET, DIFFERENCE_EXPONENT) - no_difference;
            f32v visible = difference / multiply_add(difference, all(1 / LARGEST_DIFFERENCE), masking);
            squares[c] += (f32v)((u32v)(visible * (visible + 2 * POWER_OFFSET)) & is_inside);
        }
    }
    for (int c = 0; c < PATHWAYS; c++)
        for (int lane = 0; lane < LANES; lane++) sums[c] += squares[c][lane];
}
