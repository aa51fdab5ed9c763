/* ColorVideoVDP (Mantiuk, Hanji, Ashraf, Asano and Chapiro, 2024), up to each band's sums.
 *
 * Rows flow through all levels of the pyramid as they come, so no level is ever held whole. One call
 * scores a few neighbouring frames, which share the work of turning samples into light.
 */

#include "light.h"
#include "masking.h"
#include "pyramid.h"

enum { VIDEOS = 2, SIGNALS = VIDEOS * PATHWAYS }; /* the reference's channels, then the encode's */

/* A sensitivity is looked up by the top bits of a luminance, from 2^-7 to 2^14 cd/m2. */
enum { STEP_BITS = 7, DARKEST_OCTAVE = -7, LUMINANCES = 21 << STEP_BITS };
static const float LEAST_BACKGROUND = 0.01f, LARGEST_CONTRAST = 1000;

/* From one video's linear RGB to the display's light, in the DKL colour space. */
typedef struct {
    float to_opponent[CHANNELS][CHANNELS + 1];
    float system_gamma; /* HLG's, or 1 */
} Display;

/* cvvdp/kernel.py has the other side. */
typedef struct {
    const Picture (*pictures)[VIDEOS]; /* by frame, the oldest first */
    const int32_t *scored;             /* the frames to score; the first frame stands for any before it */
    const float *filters;              /* by channel, then by a frame's age */
    const float (*sensitivities)[PATHWAYS][LUMINANCES]; /* by band */
    uint8_t *scratch;
    double (*sums)[PATHWAYS]; /* by scored frame, then by band */
    float *bases;             /* each scored frame's last level, by signal and row */
    int32_t width, height, bands, taps, frame_count, scored_count;
    Display displays[VIDEOS];
} Viewing;
ASSERT_OFFSET(Viewing, width, 7 * POINTER);
ASSERT_OFFSET(Viewing, displays, 7 * POINTER + 24);
ASSERT_SIZE(Viewing, 7 * POINTER + 128);

/* One level of one scored frame. The next level follows it in memory. */
typedef struct {
    f32v *rows; /* the last few, each with all signals */
    Band band;
    int rows_reduced, rows_compared, rows_summed;
    const float (*sensitivities)[LUMINANCES];
    float gain;
    double *sums;
    float *base; /* only the last level has it, and no band */
} Level;

typedef struct {
    f32v *light, *spare, *expanded;
    float *line, *masks[PATHWAYS];
} Rows;

INLINE f32v *level_row(const Level *level, int y, int signal) {
    return level->rows + (y % PYRAMID_ROWS * SIGNALS + signal) * pitch_for(level->band.width);
}

/* Row y of both videos' contrasts, in units of the threshold at which each is seen. */
static void compare_row(Level *level, int y, const Rows *work) {
    const Band *band = &level->band;
    const Level *coarse = level + 1;
    int pitch = pitch_for(band->width), last = coarse->band.height - 1;
    for (int signal = 0; signal < SIGNALS; signal++) {
        const f32v *around[3];
        for (int n = 0; n < 3; n++) around[n] = level_row(coarse, least(most(y / 2 + n - 1, 0), last), signal);
        expand_row(work->expanded + signal * pitch, around, y, work->line, coarse->band.width);
    }
    const f32v *fine = level_row(level, y, 0), *blurred = work->expanded;
    f32v *differences = band_row(band, band->differences, y, 0);
    for (int at = 0; at < vectors_for(band->width, LANES); at++) {
        f32v background = at_least(blurred[at], LEAST_BACKGROUND);
        f32v inverses[VIDEOS] = {1 / background, 1 / at_least(blurred[PATHWAYS * pitch + at], LEAST_BACKGROUND)};
        u32v step = ((u32v)background >> (FLOAT_FRACTION_BITS - STEP_BITS)) - ((FLOAT_BIAS + DARKEST_OCTAVE) << STEP_BITS);
        step = min_u32(step, all32(LUMINANCES - 1));
        UNROLLED for (int c = 0; c < PATHWAYS; c++) {
            f32v sensitivity = (f32v)look_up((const uint32_t *)level->sensitivities[c], step) * level->gain, seen[VIDEOS];
            UNROLLED for (int video = 0; video < VIDEOS; video++) {
                int place = (video * PATHWAYS + c) * pitch + at;
                seen[video] = at_most((fine[place] - blurred[place]) * inverses[video], LARGEST_CONTRAST) * sensitivity;
            }
            differences[c * pitch + at] = magnitude(seen[0] - seen[1]);
            ((f32v *)work->masks[c])[at] = (f32v)min_u32((u32v)magnitude(seen[0]), (u32v)magnitude(seen[1]));
        }
    }
    for (int c = 0; c < PATHWAYS; c++) keep_mask(band, y, c, work->masks[c]);
    while (level->rows_summed < band->height && least(level->rows_summed + band->reach, band->height - 1) <= y)
        add_visible(level->sums, band, level->rows_summed++);
}

/* Does all that a level's row y makes possible, here and in the levels below. */
static void take_row(Level *level, int y, const Rows *work) {
    int width = level->band.width, height = level->band.height;
    if (level->base) {
        for (int signal = 0; signal < SIGNALS; signal++)
            for (int x = 0; x < width; x++) level->base[(signal * height + y) * width + x] = ((float *)level_row(level, y, signal))[x];
        return;
    }
    Level *coarse = level + 1;
    while (level->rows_reduced < coarse->band.height && least(2 * level->rows_reduced + PYRAMID_REACH, height - 1) <= y) {
        int row = level->rows_reduced++;
        for (int signal = 0; signal < SIGNALS; signal++) {
            const f32v *around[PYRAMID_ROWS];
            for (int n = 0, from = 2 * row - PYRAMID_REACH; n < PYRAMID_ROWS; n++, from++)
                around[n] = level_row(level, from < 0 ? -1 - from : least(from, 2 * height - 1 - from), signal);
            reduce_row(level_row(coarse, row, signal), around, work->line, width, height);
        }
        while (level->rows_compared < height && least(level->rows_compared / 2 + 1, coarse->band.height - 1) <= row)
            compare_row(level, level->rows_compared++, work);
        take_row(coarse, row, work);
    }
}

/* Turns three rows of linear RGB into brightness, red-green and yellow-violet. */
static void to_opponent(f32v *rows, const Display *display, int width) {
    static const float luminance[CHANNELS] = {0.2627f, 0.6780f, 0.0593f}, nearly_black = 1e-20f;
    int pitch = pitch_for(width);
    for (int at = 0; at < vectors_for(width, LANES); at++) {
        f32v rgb[CHANNELS] = {rows[at], rows[pitch + at], rows[2 * pitch + at]};
        if (display->system_gamma != 1) {
            f32v gain = power_of(weighed(luminance, rgb, nearly_black), display->system_gamma - 1);
            UNROLLED for (int c = 0; c < CHANNELS; c++) rgb[c] *= gain;
        }
        UNROLLED for (int c = 0; c < CHANNELS; c++)
            rows[c * pitch + at] = weighed(display->to_opponent[c], rgb, display->to_opponent[c][CHANNELS]);
    }
}

/* One video's four channels at a frame, from the rows of light that lead up to it. */
static void filter_in_time(f32v *to, const f32v *light, int frame, const Viewing *job) {
    int pitch = pitch_for(job->width), taps = job->taps;
    for (int at = 0; at < vectors_for(job->width, LANES); at++) {
        f32v sums[PATHWAYS];
        UNROLLED for (int c = 0; c < PATHWAYS; c++) sums[c] = all(0);
        for (int age = 0; age < taps; age++) {
            const f32v *then = light + most(frame - age, 0) * CHANNELS * pitch + at;
            UNROLLED for (int c = 0; c < PATHWAYS; c++)
                sums[c] = multiply_add(then[c == TRANSIENT ? 0 : c * pitch], all(job->filters[c * taps + age]), sums[c]);
        }
        UNROLLED for (int c = 0; c < PATHWAYS; c++) to[c * pitch + at] = sums[c];
    }
}

/* Takes one scored frame's levels, and fills them in unless only their size is wanted. */
static void take_levels(Level *levels, int which, const Viewing *job, Scratch *scratch) {
    for (int n = 0, width = job->width, height = job->height; n <= job->bands; n++) {
        f32v *rows = take_rows(scratch, width, PYRAMID_ROWS * SIGNALS);
        Band band = take_band(scratch, width, height);
        if (levels) {
            Level *level = &levels[n];
            level->rows = rows, level->band = band;
            level->rows_reduced = level->rows_compared = level->rows_summed = 0;
            level->sensitivities = job->sensitivities[n], level->sums = job->sums[which * job->bands + n];
            level->gain = n ? 2 : 1; /* only the first band keeps its amplitude in the pyramid */
            level->base = n < job->bands ? NULL : job->bases + (size_t)which * SIGNALS * width * height;
        }
        width = (width + 1) / 2, height = (height + 1) / 2;
    }
}

EXPORT size_t cvvdp(const Viewing *job) {
    Scratch scratch = {job->scratch, 0};
    int width = job->width, pitch = pitch_for(width), each = job->bands + 1;
    Rows work;
    work.light = take_rows(&scratch, width, CHANNELS * job->frame_count);
    work.spare = take_rows(&scratch, width, 2);
    work.expanded = take_rows(&scratch, width, SIGNALS);
    work.line = take_line(&scratch, width);
    for (int c = 0; c < PATHWAYS; c++) work.masks[c] = take_line(&scratch, width);
    Level *levels = take(&scratch, sizeof(Level) * each * job->scored_count);
    for (int n = 0; n < job->scored_count; n++) take_levels(levels ? levels + n * each : NULL, n, job, &scratch);
    if (!job->scratch) return scratch.used;

    for (int y = 0; y < job->height; y++) {
        for (int video = 0; video < VIDEOS; video++) {
            for (int frame = 0; frame < job->frame_count; frame++) {
                f32v *light = work.light + frame * CHANNELS * pitch;
                read_light(light, work.spare, &job->pictures[frame][video], y, width, job->height);
                to_opponent(light, &job->displays[video], width);
            }
            for (int n = 0; n < job->scored_count; n++)
                filter_in_time(level_row(levels + n * each, y, video * PATHWAYS), work.light, job->scored[n], job);
        }
        for (int n = 0; n < job->scored_count; n++) take_row(levels + n * each, y, &work);
    }
    return scratch.used;
}
