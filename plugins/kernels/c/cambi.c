/* CAMBI (Tandon, Afonso, Sole and Krasula, 2021), with libvmaf's roundings.
 *
 * A mask marks the flat parts of a 10-bit picture. At five scales, each flat pixel is scored by how
 * evenly its window is shared between its own level and one that is up to four steps away, and the
 * worst scores are averaged.
 */

#include "job.h"

enum { CAMBI_SCALES = 5, STEPS = 4, MOST_SIDE = 7680, MOST_WINDOW = 65 }; /* as in cambi.py */
enum { LEVEL_DEPTH = 10, IS_FLAT = 0x8000, LEVEL_MASK = IS_FLAT - 1 };
enum {
    MASK_REACH = 3,
    MASK_SIDE = 2 * MASK_REACH + 1,
    MASK_LINES = MASK_SIDE + 1, /* its rows, and the sums of their columns */
    MASK_LAG = 2,               /* undithering waits for the row below, and so does the comparison */
    MODE_SIDE = 3,
    BOX_PADDING = 3 * LANES16,  /* a vector of zeros before the window's ones, and two after */
};
/* A score is ranked by the digits of its bits, from the top. */
enum { DIGIT_BITS = 11, DIGITS = 3, BUCKETS = 1 << DIGIT_BITS };

_Static_assert(1 << LEVEL_DEPTH <= LEVEL_MASK, "a level, even if rounded up, leaves IS_FLAT clear");
_Static_assert(MOST_SIDE <= UINT16_MAX, "columns and rows are 16-bit");
_Static_assert(STEPS * MOST_WINDOW * MOST_WINDOW <= INT16_MAX, "a count times a step goes through dot()");
_Static_assert((int)LANES16 >= MASK_REACH, "the mask reaches into one vector on either side");
_Static_assert(MODE_SIDE <= MASK_LINES, "the mode filter borrows the mask's lines");
_Static_assert(DIGITS * DIGIT_BITS >= WORD_BITS, "the digits cover a float");
_Static_assert(BUCKETS % LANES32 == 0, "the buckets are cleared as whole vectors");

typedef struct {
    double pooled_share;
    int32_t width, height; /* of the picture that is judged */
    int32_t is_resized, is_dithered, is_halved;
    int32_t window, mask_threshold;
    int32_t darkest[STEPS], brightest[STEPS]; /* the levels at which each step can be seen */
    uint16_t columns[MOST_SIDE], rows[MOST_SIDE]; /* which samples a resized picture takes */
    uint32_t reciprocals[MOST_WINDOW * MOST_WINDOW + 1]; /* floats */
} CambiOptions;
ASSERT_OFFSET(CambiOptions, pooled_share, 0);
ASSERT_OFFSET(CambiOptions, width, 8);
ASSERT_OFFSET(CambiOptions, height, 12);
ASSERT_OFFSET(CambiOptions, is_resized, 16);
ASSERT_OFFSET(CambiOptions, is_dithered, 20);
ASSERT_OFFSET(CambiOptions, is_halved, 24);
ASSERT_OFFSET(CambiOptions, window, 28);
ASSERT_OFFSET(CambiOptions, mask_threshold, 32);
ASSERT_OFFSET(CambiOptions, darkest, 36);
ASSERT_OFFSET(CambiOptions, brightest, 52);
ASSERT_OFFSET(CambiOptions, columns, 68);
ASSERT_OFFSET(CambiOptions, rows, 15428);
ASSERT_OFFSET(CambiOptions, reciprocals, 30788);
ASSERT_SIZE(CambiOptions, PADDED(47692, _Alignof(double)));

typedef struct {
    const CambiOptions *options;
    Plane picture; /* levels, with IS_FLAT */
    Plane lines;
    /* For each level, how many flat pixels have it in the window around each column of this row. */
    Plane counts;
    int lowest_level, levels, margin;
    uint16_t *box;
    u32v *scores;
    uint32_t *buckets;
} CambiWork;

/* Returns the bits that any sample has. */
static int read_as_10_bits(uint16_t *line, const Job *job, Plane plane, const CambiOptions *options, int y) {
    int is_8_bit = job->depth == BYTE_DEPTH;
    const void *row = samples_of(plane, options->is_resized ? options->rows[y] : y);
    store(line + options->width, all16(0));
    if (options->is_resized)
        for (int x = 0; x < options->width; x++) line[x] = sample_at(row, options->columns[x], is_8_bit);
    else if (is_8_bit)
        copy_samples(line, row, 0, options->width, 1);
    else
        copy_samples(line, row, 0, options->width, 0);
    u16v bits = {0};
    for (int x = 0; x < options->width; x += LANES16) {
        u16v samples = load(line + x);
        bits |= samples;
        /* The last bit is dropped apart, so that rounding cannot overflow. */
        u16v levels = job->depth <= LEVEL_DEPTH ? samples << (LEVEL_DEPTH - job->depth)
                                                : ((samples >> (job->depth - (LEVEL_DEPTH + 1))) + 1) >> 1;
        store(line + x, levels);
    }
    line[options->width] = line[options->width - 1];
    return job->depth < MOST_DEPTH && any((i32v)(bits >> job->depth));
}

/* The mean of each 2x2 block. */
static void undither(uint16_t *line, const uint16_t *below, int width) {
    for (int x = 0; x < width; x += LANES16)
        store(line + x, (load(line + x) + load(line + x + 1) + load(below + x) + load(below + x + 1)) >> 2);
    line[width] = line[width - 1];
}

/* A pixel is flat where enough of the 7x7 around it equal their right and lower neighbours.
 * Each step runs a few rows behind the one before. Returns whether a sample is out of range. */
static int read_and_mask(const CambiWork *work, const Job *job, Plane plane) {
    const CambiOptions *options = work->options;
    int width = options->width, height = options->height;
    int is_out_of_range = 0;
    ptrdiff_t bytes_of_lines = MASK_LINES * work->lines.stride;
    clear(row_of(work->lines, 0), bytes_of_lines / BYTES);
    uint16_t *columns = row_of(work->lines, MASK_SIDE) + LANES16;
    for (int y = 0; y < height + MASK_LAG + MASK_REACH; y++) {
        if (y < height) is_out_of_range |= read_as_10_bits(row_of(work->picture, y), job, plane, options, y);
        if (options->is_dithered && 1 <= y && y <= height)
            undither(row_of(work->picture, y - 1), row_of(work->picture, least(y, height - 1)), width);
        if (y < MASK_LAG) continue;

        int entering = y - MASK_LAG, middle = entering - MASK_REACH;
        const uint16_t *line = row_of(work->picture, least(entering, height - 1));
        const uint16_t *below = row_of(work->picture, least(entering + 1, height - 1));
        uint16_t *leaving = row_of(work->lines, entering % MASK_SIDE);
        for (int x = 0; x < width; x += LANES16) {
            u16v here = load(line + x), is_even = {0};
            if (entering < height) is_even = (u16v)(((here ^ load(line + x + 1)) | (here ^ load(below + x))) == 0);
            store(columns + x, load(columns + x) - is_even + load(leaving + x));
            store(leaving + x, is_even);
        }
        if (middle < 0 || (options->is_halved && middle % 2)) continue;
        for (int x = width; x < width + MASK_REACH; x++) columns[x] = 0;
        uint16_t *masked = row_of(work->picture, middle);
        for (int x = 0; x < width; x += LANES16) {
            u16v count = {0};
            UNROLLED for (int n = -MASK_REACH; n <= MASK_REACH; n++) count += load(columns + x + n);
            store(masked + x, load(masked + x) | ((u16v)((i16v)count > (int16_t)options->mask_threshold) & IS_FLAT));
        }
    }
    return is_out_of_range;
}

static void halve(Plane picture, int width, int height) {
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x += LANES32)
            store_narrow(row_of(picture, y) + x, (u32v)load(row_of(picture, 2 * y) + 2 * x));
}

/* The level that two of three have, or else the lowest. */
INLINE u16v mode_of(u16v a, u16v b, u16v c) {
    u16v lowest = min_u16(min_u16(a, b), c), highest = max_u16(max_u16(a, b), c);
    return max_u16(lowest, highest & (u16v)((a ^ b ^ c) == lowest));
}

INLINE u16v levels_at(const uint16_t *from) { return load(from) & LEVEL_MASK; }

/* The first and last rows stay as they are. Nothing past the width is left flat. */
static void filter_by_mode(const CambiWork *work, int width, int height) {
    for (int y = 0; y < height; y++) {
        uint16_t *row = row_of(work->picture, y), *line = row_of(work->lines, y % MODE_SIDE);
        for (int x = 1; x < width - 1; x += LANES16)
            store(line + x, mode_of(levels_at(row + x - 1), levels_at(row + x), levels_at(row + x + 1)));
        line[0] = row[0] & LEVEL_MASK;
        line[width - 1] = row[width - 1] & LEVEL_MASK;
        store(row + width, all16(0));
        if (y < MODE_SIDE - 1) continue;
        uint16_t *above = row_of(work->picture, y - 1);
        const uint16_t *a = row_of(work->lines, 0), *b = row_of(work->lines, 1), *c = row_of(work->lines, 2);
        for (int x = 0; x < width; x += LANES16)
            store(above + x, (load(above + x) & IS_FLAT) | mode_of(load(a + x), load(b + x), load(c + x)));
    }
}

/* A pixel's row of `counts`; `levels` if it is not flat, or too dark or bright to matter. */
INLINE u16v keys_at(const CambiWork *work, const uint16_t *row, int x) {
    u16v none = all16(work->levels);
    return row ? min_u16(load(row + x) - (uint16_t)(IS_FLAT + work->lowest_level), none) : none;
}

/* Counts some pixels in, or out, at every column whose window holds them. Only whole, aligned
 * vectors are changed, because a load that overlaps a recent store has to wait for it. */
INLINE void count_pixels(const CambiWork *work, const uint16_t *row, int x, uint32_t lanes, int is_entering) {
    int window = work->options->window, vectors = vectors_for(window + LANES16 - 1, LANES16);
    for (; lanes; lanes &= lanes - 1) {
        int column = x + __builtin_ctz(lanes);
        unsigned first = work->margin + column - window / 2;
        int key = STEPS + row[column] - IS_FLAT - work->lowest_level;
        u16v *counts = (u16v *)row_of(work->counts, key) + first / LANES16;
        const uint16_t *box = work->box + LANES16 - first % LANES16;
        for (int n = 0; n < vectors; n++)
            counts[n] = is_entering ? counts[n] + load(box + n * LANES16) : counts[n] - load(box + n * LANES16);
    }
}

static void slide_window(const CambiWork *work, const uint16_t *leaving, const uint16_t *entering, int width) {
    u16v none = all16(work->levels);
    for (int x = 0; x < width; x += LANES16) {
        u16v old = keys_at(work, leaving, x), new = keys_at(work, entering, x);
        uint32_t changed = lane_bits(old != new);
        count_pixels(work, leaving, x, changed & lane_bits(old != none), 0);
        count_pixels(work, entering, x, changed & lane_bits(new != none), 1);
    }
}

/* Appends the scores of a row, as floats, leaving out most of those that are 0. */
static u32v *score_row(const CambiWork *work, const uint16_t *row, int width, u32v *scores) {
    for (int x = 0; x < width; x += LANES16) {
        u16v keys = keys_at(work, row, x);
        u16v counts[2 * STEPS + 1];
        uint32_t left = lane_bits(keys != all16(work->levels));
        if (!left) continue;
        UNROLLED for (int n = 0; n <= 2 * STEPS; n++) counts[n] = all16(0);
        /* Flat pixels side by side have few levels, so this is quicker than a look-up for each. */
        while (left) {
            int key = row[x + __builtin_ctz(left)] - IS_FLAT - work->lowest_level;
            i16v has_it = keys == all16(key);
            left &= ~lane_bits(has_it);
            UNROLLED for (int n = 0; n <= 2 * STEPS; n++)
                counts[n] |= load(row_of(work->counts, key + n) + work->margin + x) & (u16v)has_it;
        }
        i16v levels = (i16v)levels_at(row + x);
        u32v best[2] = {{0}, {0}};
        UNROLLED for (int step = 1; step <= STEPS; step++) {
            i16v is_visible = (levels >= (int16_t)work->options->darkest[step - 1]) &
                              (levels <= (int16_t)work->options->brightest[step - 1]);
            u16v own = counts[STEPS];
            u16v near = max_u16(counts[STEPS - step], counts[STEPS + step]) & (u16v)is_visible;
            if (!any((i32v)near)) continue;
            UNROLLED for (int odd = 0; odd < 2; odd++) {
                uint32_t half = odd ? HIGH_HALF : LOW_HALF;
                u32v product = dot(all32(0), own * (uint16_t)step, (u16v)((u32v)near & half));
                u32v both = ((u32v)(own + near) & half) >> (HALF_BITS * odd);
                f32v reciprocal = (f32v)look_up(work->options->reciprocals, both);
                best[odd] = max_i32(best[odd], (u32v)(__builtin_convertvector((i32v)product, f32v) * reciprocal));
            }
        }
        if (any((i32v)(best[0] | best[1]))) {
            *scores++ = best[0];
            *scores++ = best[1];
        }
    }
    return scores;
}

/* The score of some rank, from the highest. Positive floats sort as their bits do. */
static uint32_t score_of_rank(const CambiWork *work, size_t vectors, int64_t rank) {
    const uint32_t *scores = (const uint32_t *)work->scores;
    uint32_t found = 0;
    for (int shift = (DIGITS - 1) * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        uint32_t known = (uint32_t)(LOW_WORD << (shift + DIGIT_BITS));
        clear(work->buckets, BUCKETS / LANES32);
        for (size_t n = 0; n < vectors; n++) {
            i32v is_candidate = (work->scores[n] & known) == found;
            for (uint32_t left = lane_bits((i16v)is_candidate) & EVEN_BITS; left; left &= left - 1) {
                uint32_t score = scores[n * LANES32 + __builtin_ctz(left) / 2];
                work->buckets[score >> shift & (BUCKETS - 1)]++;
            }
        }
        uint32_t bucket = BUCKETS - 1;
        while (rank > work->buckets[bucket]) rank -= work->buckets[bucket--];
        found |= bucket << shift;
    }
    return found;
}

/* Counts the scores above some float, and sums them. */
static int64_t sum_above(const CambiWork *work, size_t vectors, uint32_t floor, double *sum) {
    typedef double Doubles VECTOR(2 * BYTES);
    Doubles sums = {0};
    i32v count = {0};
    for (size_t n = 0; n < vectors; n++) {
        i32v is_above = (i32v)work->scores[n] > (int32_t)floor;
        count -= is_above;
        sums += __builtin_convertvector((f32v)(work->scores[n] & (u32v)is_above), Doubles);
    }
    *sum = 0;
    for (int lane = 0; lane < LANES32; lane++) *sum += sums[lane];
    return total_signed(count);
}

static double mean_of_worst(const CambiWork *work, size_t vectors, int pixels) {
    int wanted = most(1, least(pixels, (int)(work->options->pooled_share * pixels)));
    double sum;
    if (sum_above(work, vectors, 0, &sum) <= wanted) return sum / wanted;
    uint32_t last = score_of_rank(work, vectors, wanted);
    int64_t ties = wanted - sum_above(work, vectors, last, &sum);
    return (sum + (double)ties * ((f32v)all32(last))[0]) / wanted;
}

static double score_scale(const CambiWork *work, int width, int height) {
    int reach = work->options->window / 2;
    u32v *end = work->scores;
    filter_by_mode(work, width, height);
    for (int level = 0; level < work->levels + 2 * STEPS; level++)
        clear(row_of(work->counts, level), vectors_for(width + 2 * work->margin, LANES16) + ROW_PADDING);
    for (int y = -reach; y < height; y++) {
        const uint16_t *leaving = y > reach ? row_of(work->picture, y - reach - 1) : NULL;
        slide_window(work, leaving, y + reach < height ? row_of(work->picture, y + reach) : NULL, width);
        if (y >= 0) end = score_row(work, row_of(work->picture, y), width, end);
    }
    return mean_of_worst(work, end - work->scores, width * height);
}

/* planes: the encodes. options: one CambiOptions. sums: double[encode][scale], with NaN for
 * a picture that has samples out of range. */
EXPORT size_t cambi(const Job *job) {
    const CambiOptions *options = job->options;
    int window = options->window, halved = options->is_halved;
    int first_width = (options->width + halved) >> halved;
    int first_height = (options->height + halved) >> halved;
    Scratch scratch = {job->scratch, 0};
    CambiWork work;
    work.options = options;
    work.lowest_level = most(0, options->darkest[STEPS - 1] - STEPS);
    work.levels = most(0, options->brightest[STEPS - 1] + STEPS + 1 - work.lowest_level);
    work.margin = vectors_for(window / 2, LANES16) * LANES16;
    work.picture = take_plane(&scratch, options->width, options->height);
    work.lines = take_plane(&scratch, options->width + LANES16, MASK_LINES);
    work.counts = take_plane(&scratch, first_width + 2 * work.margin, work.levels + 2 * STEPS);
    work.box = take(&scratch, (window + BOX_PADDING) * sizeof(uint16_t));
    work.scores = take(&scratch, (size_t)vectors_for(first_width, LANES16) * 2 * BYTES * first_height);
    work.buckets = take(&scratch, BUCKETS * sizeof(uint32_t));
    if (!job->scratch) return scratch.used;

    for (int x = 0; x < window + BOX_PADDING; x++) work.box[x] = LANES16 <= x && x < LANES16 + window;
    for (int n = 0; n < job->plane_count; n++) {
        int is_out_of_range = read_and_mask(&work, job, job->planes[n]);
        int width = options->width, height = options->height;
        for (int scale = 0; scale < CAMBI_SCALES; scale++) {
            if (scale || halved) {
                width = (width + 1) / 2;
                height = (height + 1) / 2;
                halve(work.picture, width, height);
            }
            double score = is_out_of_range ? __builtin_nan("") : score_scale(&work, width, height);
            ((double *)job->sums)[n * CAMBI_SCALES + scale] = score;
        }
    }
    return scratch.used;
}
