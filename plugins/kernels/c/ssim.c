/* SSIM and multi-scale SSIM: how alike brightness, contrast and structure are under a Gaussian window. */

#include "shrink.h"

enum { WINDOW_REACH = 5, WINDOW_SIDE = 2 * WINDOW_REACH + 1, SSIM_SCALES = 5 };
enum { HAD, HAS, HAD_SQUARED, HAS_SQUARED, HAD_TIMES_HAS, SSIM_MOMENTS };

/* Sums over the places where the whole window fits. ssim.py has the other side. */
typedef struct {
    double places, ssim, luminance, contrast, structure;
} Likeness;
ASSERT_SIZE(Likeness, 5 * sizeof(double));

typedef struct {
    float *samples[SSIM_MOMENTS];
    f32h *across; /* by column, then by row of the window in a ring, then by moment */
    double *luminance, *contrast, *structure;
} SsimLines;

static SsimLines take_ssim_lines(Scratch *scratch, int width) {
    SsimLines lines;
    size_t bytes = float_row_bytes(width);
    for (int moment = 0; moment < SSIM_MOMENTS; moment++) lines.samples[moment] = take(scratch, bytes);
    lines.across = take(scratch, bytes * WINDOW_SIDE * SSIM_MOMENTS);
    lines.luminance = take(scratch, 2 * bytes);
    lines.contrast = take(scratch, 2 * bytes);
    lines.structure = take(scratch, 2 * bytes);
    return lines;
}

INLINE float window_weight(int tap) {
    static const float weights[WINDOW_REACH + 1] = {0.266012f, 0.213006f, 0.109361f, 0.036001f, 0.007599f, 0.001028f};
    return weights[distance(tap, WINDOW_REACH)];
}

INLINE f32h where(i32h holds, f32h value) { return (f32h)(holds & (i32h)value); }

/* Stores the three comparisons of one vector of places, from their means under the window. */
INLINE void compare_moments(const SsimLines *lines, int vector, const f32h mean[SSIM_MOMENTS]) {
    const float for_luminance = (0.01f * 255) * (0.01f * 255), for_contrast = (0.03f * 255) * (0.03f * 255);
    const float for_structure = for_contrast / 2;
    f32h had_squared = mean[HAD] * mean[HAD], has_squared = mean[HAS] * mean[HAS];
    f32h had_variance = mean[HAD_SQUARED] - had_squared, has_variance = mean[HAS_SQUARED] - has_squared;
    had_variance = where(had_variance > 0, had_variance);
    has_variance = where(has_variance > 0, has_variance);
    f32h deviations = square_root(had_variance * has_variance);
    f32h covariance = mean[HAD_TIMES_HAS] - mean[HAD] * mean[HAS];
    covariance = where((covariance >= 0) | (deviations > 0), covariance);
    ((f64v *)lines->luminance)[vector] = (2 * widened(mean[HAD]) * widened(mean[HAS]) + (double)for_luminance) /
                                         widened(had_squared + has_squared + for_luminance);
    ((f64v *)lines->contrast)[vector] =
        (2 * widened(deviations) + (double)for_contrast) / widened(had_variance + has_variance + for_contrast);
    ((f64v *)lines->structure)[vector] = widened((covariance + for_structure) / (deviations + for_structure));
}

static void add_likeness(Likeness *likeness, const Picture *reference, const Picture *encode, const SsimLines *lines) {
    int places = reference->width - WINDOW_SIDE + 1;
    double ssim = 0, luminance = 0, contrast = 0, structure = 0;
    for (int y = 0; y < reference->height; y++) {
        const float *row[SSIM_MOMENTS];
        for (int moment = HAD_SQUARED; moment < SSIM_MOMENTS; moment++) row[moment] = lines->samples[moment];
        row[HAD] = float_row(reference, y, lines->samples[HAD]);
        row[HAS] = float_row(encode, y, lines->samples[HAS]);
        for (int n = 0; n < vectors_for(reference->width, LANES32); n++) {
            f32v had = ((const f32v *)row[HAD])[n], has = ((const f32v *)row[HAS])[n];
            ((f32v *)lines->samples[HAD_SQUARED])[n] = had * had;
            ((f32v *)lines->samples[HAS_SQUARED])[n] = has * has;
            ((f32v *)lines->samples[HAD_TIMES_HAS])[n] = had * has;
        }
        int has_window = y >= WINDOW_SIDE - 1, newest = y % WINDOW_SIDE;
        for (int vector = 0; vector < vectors_for(places, LANES64); vector++) {
            f32h *ring = lines->across + vector * WINDOW_SIDE * SSIM_MOMENTS, mean[SSIM_MOMENTS];
            UNROLLED for (int moment = 0; moment < SSIM_MOMENTS; moment++) {
                const float *first = row[moment] + vector * LANES64;
                f64v sum = widened(load_floats(first) * window_weight(0));
                UNROLLED for (int tap = 1; tap < WINDOW_SIDE; tap++) sum += widened(load_floats(first + tap) * window_weight(tap));
                ring[newest * SSIM_MOMENTS + moment] = narrowed(sum);
            }
            if (!has_window) continue;
            f64v sums[SSIM_MOMENTS];
            UNROLLED for (int tap = 0; tap < WINDOW_SIDE; tap++) {
                int place = newest + 1 + tap;
                const f32h *across = ring + (place < WINDOW_SIDE ? place : place - WINDOW_SIDE) * SSIM_MOMENTS;
                UNROLLED for (int moment = 0; moment < SSIM_MOMENTS; moment++) {
                    f64v product = widened(across[moment] * window_weight(tap));
                    sums[moment] = tap ? sums[moment] + product : product;
                }
            }
            UNROLLED for (int moment = 0; moment < SSIM_MOMENTS; moment++) mean[moment] = narrowed(sums[moment]);
            compare_moments(lines, vector, mean);
        }
        /* One by one, so that the sums do not depend on the length of a vector. */
        for (int x = 0; has_window && x < places; x++) {
            ssim += lines->luminance[x] * lines->contrast[x] * lines->structure[x];
            luminance += lines->luminance[x];
            contrast += lines->contrast[x];
            structure += lines->structure[x];
        }
    }
    *likeness = (Likeness){places * (reference->height - WINDOW_SIDE + 1), ssim, luminance, contrast, structure};
}

INLINE Picture given_picture(const Job *job, int plane) {
    return (Picture){job->planes[plane], job->width, job->height, job->depth};
}

/* planes: the reference and the encodes. options: one int32_t, by which both are first shrunk.
 * sums: a Likeness for each encode. */
EXPORT size_t float_ssim(const Job *job) {
    int factor = *(const int32_t *)job->options;
    Scratch scratch = {job->scratch, 0};
    SsimLines lines = take_ssim_lines(&scratch, job->width);
    Picture sides[2];
    for (int side = 0; factor > 1 && side < 2; side++)
        sides[side] = take_picture(&scratch, shrunk(job->width, factor), shrunk(job->height, factor));
    if (!job->scratch) return scratch.used;

    for (int plane = 0; plane < job->plane_count; plane++) {
        Picture given = given_picture(job, plane);
        if (factor > 1)
            shrink_by_means(&sides[plane > 0], &given, factor, lines.samples[HAD], lines.luminance);
        else
            sides[plane > 0] = given;
        if (plane) add_likeness((Likeness *)job->sums + plane - 1, &sides[0], &sides[1], &lines);
    }
    return scratch.used;
}

/* planes: the reference and the encodes. sums: a Likeness for each encode and scale. */
EXPORT size_t float_ms_ssim(const Job *job) {
    Scratch scratch = {job->scratch, 0};
    SsimLines lines = take_ssim_lines(&scratch, job->width);
    LowPassRows rows;
    for (int n = 0; n < 2 * LOW_PASS_SIDE; n++) rows.columns[n / 2][n % 2] = take(&scratch, float_row_bytes(job->width / 2));
    Picture scales[2][SSIM_SCALES];
    for (int scale = 1, width = job->width, height = job->height; scale < SSIM_SCALES; scale++) {
        width = shrunk(width, 2), height = shrunk(height, 2);
        for (int side = 0; side < 2; side++) scales[side][scale] = take_picture(&scratch, width, height);
    }
    if (!job->scratch) return scratch.used;

    for (int plane = 0; plane < job->plane_count; plane++) {
        Picture *own = scales[plane > 0];
        own[0] = given_picture(job, plane);
        for (int scale = 1; scale < SSIM_SCALES; scale++) shrink_by_half(&own[scale], &own[scale - 1], &rows, lines.samples[HAD]);
        for (int scale = 0; plane && scale < SSIM_SCALES; scale++)
            add_likeness((Likeness *)job->sums + (plane - 1) * SSIM_SCALES + scale, &scales[0][scale], &own[scale], &lines);
    }
    return scratch.used;
}
