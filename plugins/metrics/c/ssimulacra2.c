/* SSIMULACRA 2's three error maps, summed for each scale and channel. */

#include "blur.h"
#include "light.h"

enum { SCALES = 6, MAPS = 3, SUMS = 2 * MAPS };
enum { REFERENCE, ENCODE, SIDES, NEITHER = -1 };
enum {
    LIGHT_ROWS = 2 * CHANNELS, /* the first scale keeps only the two rows that are halved together */
    SPARE_ROWS = 2,            /* for read_row() */
};
/* SSIM's C2, which steadies the ratio where both pictures are flat. */
static const float VARIANCE_FLOOR = 0.0009f;

/* One frame of a reference and its encodes. Scratch works as in a Job. */
typedef struct {
    int32_t width, height, scales, picture_count;
    int32_t is_wanted[SCALES][CHANNELS];
    Recurrence recurrence;
    const Picture *pictures; /* the reference first */
    uint8_t *scratch;
    double (*sums)[SCALES][CHANNELS][SUMS]; /* for each encode: of each map, then of its fourth power */
} Comparison;
ASSERT_OFFSET(Comparison, width, 0);
ASSERT_OFFSET(Comparison, height, 4);
ASSERT_OFFSET(Comparison, scales, 8);
ASSERT_OFFSET(Comparison, picture_count, 12);
ASSERT_OFFSET(Comparison, is_wanted, 16);
ASSERT_OFFSET(Comparison, recurrence, 88);
ASSERT_OFFSET(Comparison, pictures, 232);
ASSERT_OFFSET(Comparison, scratch, 232 + POINTER);
ASSERT_OFFSET(Comparison, sums, 232 + 2 * POINTER);
ASSERT_SIZE(Comparison, 232 + 3 * POINTER);
_Static_assert(SCALES == 6 && CHANNELS == 3 && SUMS == 6, "weights.py gives an encode's sums another shape");

/* One channel at one scale. The reference's blurs are kept for all its encodes. */
typedef struct {
    f32v *values[SIDES], *mean, *square;
} Channel;

typedef struct {
    int width, height;
    f32v *light; /* rows of red, green and blue by turns; not at the first scale */
    Channel channels[CHANNELS];
} Scale;

enum { MEAN, SQUARE, OTHER_MEAN, OTHER_SQUARE, PRODUCT, BLURS };

typedef struct {
    f32v *columns[SIDES], *product, *along, *memory[BLURS], *rows[BLURS];
    f32v *light, *spare;
} Work;

INLINE int rows_for(int height) { return vectors_for(height + DELAY, LANES) * LANES; }

static void take_all(Scale *scales, Work *work, const Comparison *job, Scratch *scratch) {
    int width = job->width, height = job->height;
    for (int side = 0; side < SIDES; side++) work->columns[side] = take_columns(scratch, width);
    work->product = take_columns(scratch, width);
    work->along = take_columns(scratch, width);
    for (int n = 0; n < BLURS; n++) {
        work->memory[n] = take_rows(scratch, width, MEMORY);
        work->rows[n] = take_rows(scratch, width, LANES);
    }
    work->light = take_rows(scratch, width, LIGHT_ROWS);
    work->spare = take_rows(scratch, width, SPARE_ROWS);
    for (int s = 0; s < job->scales; s++, width = (width + 1) / 2, height = (height + 1) / 2) {
        scales[s].width = width;
        scales[s].height = height;
        scales[s].light = s ? take_rows(scratch, width, CHANNELS * height) : NULL;
        for (int c = 0; c < CHANNELS; c++) {
            Channel *channel = &scales[s].channels[c];
            int rows = job->is_wanted[s][c] ? rows_for(height) : 0;
            for (int side = 0; side < SIDES; side++) channel->values[side] = take_rows(scratch, width, rows);
            channel->mean = take_rows(scratch, width, job->picture_count > SIDES ? rows : 0);
            channel->square = take_rows(scratch, width, job->picture_count > SIDES ? rows : 0);
        }
    }
}

/* Fills one side's channels at every scale. */
static void read_picture(const Scale *scales, const Work *work, const Comparison *job, const Picture *picture, int side) {
    for (int s = 0; s < job->scales; s++) {
        const Scale *scale = scales + s;
        ptrdiff_t pitch = pitch_for(scale->width);
        f32v *above = NULL;
        for (int y = 0; y < rows_for(scale->height); y++) {
            f32v *xyb[CHANNELS];
            for (int c = 0; c < CHANNELS; c++) {
                xyb[c] = job->is_wanted[s][c] ? scale->channels[c].values[side] + y * pitch : NULL;
                if (xyb[c] && y >= scale->height) clear(xyb[c], (size_t)pitch);
            }
            if (y >= scale->height) continue;
            f32v *rgb = s ? scale->light + CHANNELS * y * pitch : work->light + CHANNELS * (y & 1) * pitch;
            if (!s) read_light(rgb, work->spare, picture, y, scale->width, scale->height);
            to_xyb(xyb, rgb, scale->width);
            above = y & 1 ? above : rgb;
            for (int c = 0; c < CHANNELS && s + 1 < job->scales && (y & 1 || y + 1 == scale->height); c++) {
                f32v *half = scale[1].light + (ptrdiff_t)(y / 2 * CHANNELS + c) * pitch_for(scale[1].width);
                halve(half, above + c * pitch, rgb + c * pitch, scale->width);
            }
        }
    }
}

static void add_errors(double *sums, const f32v *first, const f32v *second, f32v *const *blurs, int row, int width) {
    f32v totals[SUMS] = {0};
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        f32v mean = blurs[MEAN][row + at], other = blurs[OTHER_MEAN][row + at];
        f32v level = 1.0f - (mean - other) * (mean - other);
        f32v common = 2.0f * (blurs[PRODUCT][row + at] - mean * other) + VARIANCE_FLOOR;
        f32v spread = (blurs[SQUARE][row + at] - mean * mean) +
                      (blurs[OTHER_SQUARE][row + at] - other * other) + VARIANCE_FLOOR;
        f32v edge = magnitude(first[at] - mean);
        f32v gain = (magnitude(second[at] - other) - edge) / (1.0f + edge);
        f32v errors[MAPS] = {1.0f - level * common / spread, gain, -gain};
        i32v is_inside = lane_numbers() < width - at * LANES;
        UNROLLED for (int map = 0; map < MAPS; map++) {
            f32v error = (f32v)((i32v)positive(errors[map]) & is_inside);
            totals[map] += error;
            totals[MAPS + map] += (error * error) * (error * error);
        }
    }
    for (int n = 0; n < SUMS; n++)
        for (int lane = 0; lane < LANES; lane++) sums[n] += totals[n][lane];
}

static void compare(double *sums, const Scale *scale, const Channel *channel, const Work *work, const Comparison *job, int is_first) {
    static const int factors[BLURS][2] = {
        [MEAN] = {REFERENCE, NEITHER},
        [SQUARE] = {REFERENCE, REFERENCE},
        [OTHER_MEAN] = {ENCODE, NEITHER},
        [OTHER_SQUARE] = {ENCODE, ENCODE},
        [PRODUCT] = {REFERENCE, ENCODE},
    };
    int width = scale->width;
    ptrdiff_t pitch = pitch_for(width);
    for (int n = 0; n < BLURS; n++) clear(work->memory[n], (size_t)pitch * MEMORY);
    for (int top = 0; top < rows_for(scale->height); top += LANES) {
        f32v *blurs[BLURS];
        for (int n = 0; n < BLURS; n++) blurs[n] = work->rows[n];
        if (job->picture_count > SIDES) {
            blurs[MEAN] = channel->mean + top * pitch;
            blurs[SQUARE] = channel->square + top * pitch;
        }
        for (int side = 0; side < SIDES; side++) to_columns(work->columns[side], channel->values[side] + top * pitch, width);
        for (int n = is_first ? MEAN : OTHER_MEAN; n < BLURS; n++) {
            const f32v *in = work->columns[factors[n][0]];
            if (factors[n][1] > NEITHER) {
                const f32v *other = work->columns[factors[n][1]];
                for (int x = -SPAN; x < width + SPAN; x++) work->product[x] = in[x] * other[x];
                in = work->product;
            }
            blur_along(work->along, in, width, &job->recurrence);
            blur_down(blurs[n], work->along, work->memory[n], width, &job->recurrence);
        }
        for (int y = most(0, top - DELAY); y < least(scale->height, top - DELAY + LANES); y++)
            add_errors(sums, channel->values[REFERENCE] + y * pitch, channel->values[ENCODE] + y * pitch, blurs,
                       (y + DELAY - top) * (int)pitch, width);
    }
}

EXPORT size_t ssimulacra2(const Comparison *job) {
    Scratch scratch = {job->scratch, 0};
    Scale scales[SCALES];
    Work work;
    take_all(scales, &work, job, &scratch);
    for (int n = 0; job->scratch && n < job->picture_count; n++) {
        read_picture(scales, &work, job, job->pictures + n, n > 0);
        for (int s = 0; n && s < job->scales; s++)
            for (int c = 0; c < CHANNELS; c++)
                if (job->is_wanted[s][c])
                    compare(job->sums[n - 1][s][c], scales + s, scales[s].channels + c, &work, job, n == 1);
    }
    return scratch.used;
}
