/* XPSNR: each block's squared error, divided by how much detail and motion the reference has there.
 *
 * The method is that of Helmrich and others (ITU Journal, 2020). Where FFmpeg's filter departs from
 * the paper, this follows the filter, so that the digits are the same.
 */

#include "squares.h"

/* xpsnr.py has the other side. */
typedef struct {
    int32_t block_side;
    int32_t cell_side;      /* 2 if activity is measured on sums of 2x2 pixels, or else 1 */
    int32_t temporal_order; /* 1 for the change since the last frame, 2 for the change of that */
    int32_t is_smoothed;
    int32_t chroma_shift_across, chroma_shift_down;
    int32_t earlier_count; /* a video's first frames have fewer, and black stands in for the rest */
} XpsnrOptions;
ASSERT_SIZE(XpsnrOptions, 7 * sizeof(int32_t));

enum { COMPONENTS = 3, TEMPORAL_GAIN = 2, LEAST_ACTIVITY_BITS = 6, NARROWEST_DETAIL = 13 };

/* Rows as words, with room for a vector on either side. */
typedef struct {
    int32_t *middle, *near, *far; /* the sums of a cell's rows, and of those one and two beyond it */
    int32_t *change;
    int32_t *detail_down, *change_down; /* by column, for one row of blocks */
} ActivityLines;

INLINE u32v words_at(const int32_t *line, int x) { return (u32v)load(line + x); }

static void add_row(int32_t *line, Plane plane, int y, int weight, const Job *job) {
    const void *row = samples_of(plane, y);
    int x = 0, is_8_bit = job->depth == BYTE_DEPTH, width = job->width;
    for (; x + LANES32 <= width; x += LANES32) *(u32v *)(line + x) += load_words(row, x, is_8_bit) * (uint32_t)weight;
    for (; x < width; x++) line[x] += sample_at(row, x, is_8_bit) * weight;
}

INLINE void add_two_rows(int32_t *line, int first, int second, const Job *job) {
    clear(line, vectors_for(job->width, LANES32));
    add_row(line, job->planes[0], first, 1, job);
    if (second != first) add_row(line, job->planes[0], second, 1, job);
}

/* The high-pass filter of the cells in row y. Of 2x2 cells, only the even columns mean anything. */
static void add_detail(const ActivityLines *lines, int y, int cell, const Job *job) {
    const int32_t *middle = lines->middle, *near = lines->near, *far = lines->far;
    add_two_rows(lines->middle, y, y + cell - 1, job);
    add_two_rows(lines->near, y - 1, y + cell, job);
    if (cell > 1) add_two_rows(lines->far, y - 2, y + 3, job);
    for (int x = 0, width = job->width; x < width; x += LANES32) {
        u32v inside = words_at(middle, x), beside = words_at(near, x) + words_at(middle, x - 1) + words_at(middle, x + cell);
        u32v corners = words_at(near, x - 1) + words_at(near, x + cell), around = 2 * beside + corners;
        if (cell > 1) {
            inside += words_at(middle, x + 1);
            around = 3 * (beside + words_at(near, x + 1)) + 2 * corners;
            UNROLLED for (int n = -1; n <= 2; n++) around += words_at(far, x + n);
            around += words_at(middle, x - 2) + words_at(near, x - 2) + words_at(middle, x + 3) + words_at(near, x + 3);
        }
        *(u32v *)(lines->detail_down + x) += abs_i32(12 * inside - around);
    }
}

static void add_change(const ActivityLines *lines, int y, const XpsnrOptions *options, const Job *job) {
    static const int weights[][3] = {{1, -1, 0}, {1, -2, 1}};
    clear(lines->change, vectors_for(job->width, LANES32));
    for (int age = 0; age <= options->earlier_count; age++)
        for (int row = y; row < y + options->cell_side; row++)
            add_row(lines->change, job->planes[age ? COMPONENTS + age - 1 : 0], row,
                    weights[options->temporal_order - 1][age], job);
    for (int x = 0, width = job->width; x < width; x += LANES32) {
        u32v change = words_at(lines->change, x);
        if (options->cell_side > 1) change += words_at(lines->change, x + 1);
        *(u32v *)(lines->change_down + x) += abs_i32(change);
    }
}

INLINE double sum_of_columns(const int32_t *line, int from, int to, int step) {
    int64_t sum = 0;
    for (int x = from; x < to; x += step) sum += line[x];
    return (double)sum;
}

/* The weights of the blocks whose top row is given. Detail is not measured at the frame's edge. */
static void weigh_blocks(double *weights, int top, const ActivityLines *lines, const Job *job) {
    const XpsnrOptions *options = job->options;
    int cell = options->cell_side, bottom = least(top + options->block_side, job->height);
    int first_row = most(top, cell), last_row = bottom < job->height ? bottom : bottom - cell;
    clear(lines->detail_down, vectors_for(job->width, LANES32));
    clear(lines->change_down, vectors_for(job->width, LANES32));
    for (int y = top; y < bottom; y += cell) {
        if (first_row <= y && y < last_row) add_detail(lines, y, cell, job);
        add_change(lines, y, options, job);
    }
    for (int left = 0; left < job->width; left += options->block_side, weights++) {
        int right = least(left + options->block_side, job->width);
        int from = most(left, cell), to = right < job->width ? right : right - cell;
        *weights = 1;
        if (to <= from || last_row <= first_row) continue;
        int has_detail = cell == 1 || to - left >= NARROWEST_DETAIL;
        double detail = has_detail ? sum_of_columns(lines->detail_down, from, to, cell) : 0;
        double change = TEMPORAL_GAIN * sum_of_columns(lines->change_down, left, right, cell);
        double activity = detail / ((to - from) * (last_row - first_row)) + change / ((right - left) * (bottom - top));
        double floor = 1 << (job->depth - LEAST_ACTIVITY_BITS);
        *weights = 1 / (activity > floor ? activity : floor);
    }
}

INLINE double greater(double a, double b) { return a > b ? a : b; }
INLINE void hold_under(double *weight, double limit) { *weight = *weight > limit ? limit : *weight; }

/* In a small picture, no block outweighs all of its neighbours to the left, to the right and above. */
static void smooth_weights(double *weights, int across, int count) {
    for (int block = 0; block + 1 < count; block++) {
        int is_first = block % across == 0, is_last = (block + 1) % across == 0;
        double limit = is_last ? 0 : weights[block + 1];
        if (block && (is_last || !is_first)) limit = greater(limit, weights[block - 1]);
        if (block >= across) limit = greater(limit, weights[block - across]);
        hold_under(&weights[block], limit);
    }
    if (count - 1 > across) hold_under(&weights[count - 1], greater(weights[count - 2], weights[count - 1 - across]));
}

INLINE double weighted_error(Plane reference, Plane encode, int component, const double *weights, u64v *errors,
                             const Job *job, int is_8_bit) {
    const XpsnrOptions *options = job->options;
    int across = component ? options->chroma_shift_across : 0, down = component ? options->chroma_shift_down : 0;
    int width = vectors_for(job->width, 1 << across), height = vectors_for(job->height, 1 << down);
    int block_width = options->block_side >> across, block_height = options->block_side >> down;
    int blocks = vectors_for(width, block_width);
    double sum = 0;
    for (int top = 0; top < height; top += block_height) {
        clear(errors, blocks);
        for (int y = top; y < least(top + block_height, height); y++)
            for (int block = 0, left = 0; block < blocks; block++, left += block_width)
                errors[block] += squared_errors(samples_of(reference, y), samples_of(encode, y), left,
                                                least(left + block_width, width), width, is_8_bit);
        for (int block = 0; block < blocks; block++) sum += (double)(int64_t)total(errors[block]) * *weights++;
    }
    return sum;
}

/* planes: the reference's Y, U and V; its earlier luma planes, the latest first; each encode's Y, U and V.
 * sums: three doubles for each encode. */
EXPORT size_t xpsnr(const Job *job) {
    const XpsnrOptions *options = job->options;
    int across = vectors_for(job->width, options->block_side), down = vectors_for(job->height, options->block_side);
    Scratch scratch = {job->scratch, 0};
    double *weights = take(&scratch, sizeof(double) * across * down);
    u64v *errors = take(&scratch, (size_t)BYTES * across);
    int32_t *line[sizeof(ActivityLines) / POINTER];
    for (size_t n = 0; n < sizeof line / POINTER; n++) {
        line[n] = take(&scratch, (size_t)BYTES * (vectors_for(job->width, LANES32) + 2));
        if (line[n]) line[n] += LANES32;
    }
    if (!job->scratch) return scratch.used;

    ActivityLines lines = {line[0], line[1], line[2], line[3], line[4], line[5]};
    for (int row = 0; row < down; row++) weigh_blocks(weights + row * across, row * options->block_side, &lines, job);
    if (options->is_smoothed) smooth_weights(weights, across, across * down);
    int first_encode = COMPONENTS + options->earlier_count;
    for (int n = 0; first_encode + n < job->plane_count; n++) {
        Plane reference = job->planes[n % COMPONENTS], encode = job->planes[first_encode + n];
        ((double *)job->sums)[n] = job->depth == BYTE_DEPTH
                                       ? weighted_error(reference, encode, n % COMPONENTS, weights, errors, job, 1)
                                       : weighted_error(reference, encode, n % COMPONENTS, weights, errors, job, 0);
    }
    return scratch.used;
}
