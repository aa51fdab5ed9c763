/* VIF (Sheikh and Bovik, 2006), in libvmaf's fixed point.
 *
 * At each of four scales, a Gaussian window gives the local variances and the covariance. From them
 * follow the information in the reference, and how much of it the encode keeps. A tile of the
 * reference is worked out once, and serves every encode and every gain limit.
 */

#include "gaussian.h"

enum { VIF_SCALES = 4, NOISE_VARIANCE = 2 << 16 };

/* For each encode, gain limit and scale. Information is in 1/2048 bit. */
typedef struct {
    int64_t kept, offered;
    int64_t flat_pixels, flat_variance; /* where the reference varies less than the noise */
} VifSums;

typedef struct {
    u32v rows[TILE_HEIGHT][TILE_VECTORS];
} Moment;

typedef struct {
    Gaussian *window, *next_window;
    Samples *reference, *encode;
    Halves *halves;
    Moment *reference_mean, *reference_variance, *encode_mean, *encode_square, *product;
} VifWork;

/* The local means, with 16 more bits than the samples would have at a depth of 16. */
INLINE void blur_samples(Moment *mean, const VifWork *work, const Samples *samples, Place tile, int reach, int depth) {
    Halves *halves = work->halves;
    for (int band = 0; band < bands_of(tile, reach); band++) {
        u16v column[COLUMN];
        centre_band(column, samples->bands[band], rows_of(tile, reach));
        for (int y = 0; y < tile.height; y += 2) {
            u32v sums[2][2];
            filter_down(work->window, reach, column, y, 1u << (depth - 1), sums);
            UNROLLED for (int row = 0; row < 2; row++)
                halves->low[y + row][band] = centred(low_halves(sums[0][row] >> depth, sums[1][row] >> depth));
        }
    }
    for (int y = 0; y < tile.height; y += 2)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            u32v sums[2][2];
            filter_across(work->window, reach, &halves->low[y][band], &halves->low[y + 1][band], 0, sums);
            UNROLLED for (int n = 0; n < 4; n++) mean->rows[y + n / 2][2 * band + n % 2] = sums[n / 2][n % 2];
        }
}

/* The vertical pass over a * b, for one band. A product of 8-bit samples has no high half. */
INLINE void blur_band_product(const VifWork *work, const u16v *a, const u16v *b, int band, Place tile, int reach,
                              int depth) {
    int shift = 2 * (depth - 8);
    u16v low[COLUMN], high[COLUMN];
    for (int y = 0; y < rows_of(tile, reach); y++) {
        low[y] = centred(a[y] * b[y]);
        if (depth > 8) high[y] = centred(multiply_high(a[y], b[y]));
    }
    for (int y = 0; y < tile.height; y += 2) {
        u32v sums[2][2], more[2][2];
        filter_down(work->window, reach, low, y, (1u << shift) / 2, sums);
        if (depth > 8) {
            filter_down(work->window, reach, high, y, 0, more);
            UNROLLED for (int n = 0; n < 4; n++)
                sums[n / 2][n % 2] = (sums[n / 2][n % 2] >> shift) + (more[n / 2][n % 2] << (16 - shift));
        }
        UNROLLED for (int row = 0; row < 2; row++) {
            work->halves->low[y + row][band] = centred(low_halves(sums[0][row], sums[1][row]));
            work->halves->high[y + row][band] = centred(high_halves(sums[0][row], sums[1][row]));
        }
    }
}

/* The local means of a * b, in 1/65536 of an 8-bit level squared. */
INLINE void blur_product(Moment *moment, const VifWork *work, const Samples *a, const Samples *b, Place tile,
                         int reach, int depth) {
    for (int band = 0; band < bands_of(tile, reach); band++)
        if (reach == MOST_REACH && depth == 8)
            blur_band_product(work, a->bands[band], b->bands[band], band, tile, reach, 8);
        else
            blur_band_product(work, a->bands[band], b->bands[band], band, tile, reach, most(depth, 9));
    for (int y = 0; y < tile.height; y++)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            u32v parts[2][2];
            filter_across(work->window, reach, &work->halves->low[y][band], &work->halves->high[y][band], 32768, parts);
            UNROLLED for (int odd = 0; odd < 2; odd++)
                moment->rows[y][2 * band + odd] = (parts[0][odd] >> 16) + parts[1][odd] - 32768;
        }
}

/* The tile's part of the next scale. Only the pixels that are kept get filtered. */
INLINE void decimate(Plane next, const VifWork *work, const Samples *samples, Place tile, int reach, int depth) {
    int next_reach = reach / 2, skipped = reach - next_reach;
    int first = skipped / 2 * 2, output = skipped % 2;
    u16v(*lines)[LINE / LANES16 + 1] = work->halves->low;
    for (int band = 0; band < bands_of(tile, reach); band++) {
        u16v column[COLUMN];
        centre_band(column, samples->bands[band], rows_of(tile, reach));
        for (int y = 0; y < tile.height / 2; y++) {
            u32v sums[2][2];
            filter_down(work->next_window, next_reach, column, first + 2 * y, 1u << (depth - 1), sums);
            lines[y][band] = centred(low_halves(sums[0][output] >> depth, sums[1][output] >> depth));
        }
    }
    for (int y = 0; y < tile.height / 2; y++)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            const uint16_t *line = (const uint16_t *)&lines[y][band] + first;
            u32v sums[2][2];
            filter_pairs(work->next_window, next_reach, line, line, 4, 32768, sums);
            store_narrow(row_of(next, tile.y / 2 + y) + tile.x / 2 + band * LANES32, sums[0][output] >> 16);
        }
}

/* The filters are compiled once for each reach, so that their loops unroll. */
typedef struct {
    void (*blur_samples)(Moment *, const VifWork *, const Samples *, Place, int depth);
    void (*blur_product)(Moment *, const VifWork *, const Samples *, const Samples *, Place, int depth);
    void (*decimate)(Plane, const VifWork *, const Samples *, Place, int depth);
} VifFilters;

#define FILTERS_OF_REACH(reach)                                                                                  \
    static void samples_##reach(Moment *m, const VifWork *w, const Samples *a, Place t, int depth) {             \
        blur_samples(m, w, a, t, reach, depth);                                                                  \
    }                                                                                                            \
    static void product_##reach(Moment *m, const VifWork *w, const Samples *a, const Samples *b, Place t, int depth) { \
        blur_product(m, w, a, b, t, reach, depth);                                                               \
    }                                                                                                            \
    static void decimate_##reach(Plane p, const VifWork *w, const Samples *a, Place t, int depth) {              \
        if (reach > 1) decimate(p, w, a, t, reach, depth);                                                       \
    }
FILTERS_OF_REACH(8)
FILTERS_OF_REACH(4)
FILTERS_OF_REACH(2)
FILTERS_OF_REACH(1)

static const VifFilters vif_filters[VIF_SCALES] = {
    {samples_8, product_8, decimate_8},
    {samples_4, product_4, decimate_4},
    {samples_2, product_2, decimate_2},
    {samples_1, product_1, decimate_1},
};

INLINE u32v product_of_means(u32v a, u32v b) { return scaled(a, b, 1u << 31, 32); }

/* 2048 * log2 of an integer's first 16 bits, plus a constant. A double's high word holds those. */
INLINE u32v logarithm(const uint32_t *table, f64v even, f64v odd) {
    u32v high = merge_lanes((u64v)even >> 32, (u64v)odd);
    return (high >> 20 << 11) + look_up(table, high >> 5 & 0x7fff);
}

/* Leaves the variance where it is above the noise, 0 where it is not, and -1 outside the tile. */
static VifSums measure_reference(const VifWork *work, const uint32_t *table, Place tile) {
    u32v of_noise = logarithm(table, (f64v){0} + NOISE_VARIANCE, (f64v){0} + NOISE_VARIANCE), offered = {0};
    i32v busy_pixels = {0};
    for (int y = 0; y < tile.height; y++)
        for (int x = 0; x < 2 * vectors_for(tile.width, LANES16); x++) {
            u32v mean = work->reference_mean->rows[y][x];
            u32v variance = work->reference_variance->rows[y][x] - product_of_means(mean, mean);
            i32v is_inside = columns_of(x) < tile.width, is_busy = is_inside & ((i32v)variance >= NOISE_VARIANCE);
            variance &= (u32v)is_busy;
            work->reference_variance->rows[y][x] = variance | (u32v)~is_inside;
            if (!any(is_busy)) continue;
            busy_pixels -= is_busy;
            variance += NOISE_VARIANCE;
            offered += logarithm(table, as_doubles(variance, 0), as_doubles(variance, 1)) - of_noise;
        }
    return (VifSums){0, total_signed((i32v)offered), tile.width * tile.height - total_signed(busy_pixels), 0};
}

/* The encode is taken for the reference times a gain, plus noise. `sums` has one for each limit. */
INLINE void measure_encode(const VifWork *work, const uint32_t *table, Place tile, const double *limits, int count,
                           VifSums reference, VifSums *sums) {
    u32v kept[2] = {{0}, {0}};
    u64v flat_variance = {0};
    for (int y = 0; y < tile.height; y++)
        for (int x = 0; x < 2 * vectors_for(tile.width, LANES16); x++) {
            u32v mean = work->encode_mean->rows[y][x], zero = {0};
            u32v variance = max_i32(work->encode_square->rows[y][x] - product_of_means(mean, mean), zero);
            i32v source = (i32v)work->reference_variance->rows[y][x];
            flat_variance += widened_sums(variance & (u32v)(source == 0));
            if (!any(source > 0)) continue;

            /* With a covariance of 0, the two logarithms below cancel. */
            u32v covariance = work->product->rows[y][x] - product_of_means(work->reference_mean->rows[y][x], mean);
            covariance = max_i32(covariance, zero) & (u32v)((source > 0) & ((i32v)variance > 0));
            f64v signal[2], gain[2], noise[2];
            UNROLLED for (int odd = 0; odd < 2; odd++) {
                f64v shared = as_doubles(covariance, odd);
                signal[odd] = as_doubles((u32v)source, odd);
                gain[odd] = shared / (signal[odd] + 65536 * 1.0e-10);
                f64v added = as_doubles(variance, odd) - gain[odd] * shared;
                noise[odd] = floor_f64(max_f64(added, (f64v){0})) + NOISE_VARIANCE;
            }
            u32v of_noise = logarithm(table, noise[0], noise[1]);
            UNROLLED for (int n = 0; n < count; n++) {
                f64v seen[2];
                UNROLLED for (int odd = 0; odd < 2; odd++) {
                    f64v limited = min_f64(gain[odd], (f64v){0} + limits[n]);
                    seen[odd] = floor_f64(limited * limited * signal[odd]) + noise[odd];
                }
                kept[n] += logarithm(table, seen[0], seen[1]) - of_noise;
            }
        }
    for (int n = 0; n < count; n++) {
        VifSums *sum = sums + n * VIF_SCALES;
        sum->kept += total_signed((i32v)kept[n]);
        sum->offered += reference.offered;
        sum->flat_pixels += reference.flat_pixels;
        sum->flat_variance += (int64_t)total(flat_variance);
    }
}

/* `planes` are this scale's pictures, and `next` the next one's. */
static void vif_tile(const Job *job, const VifWork *work, const Plane *planes, const Plane *next, int scale, Place tile) {
    const VifFilters *filters = &vif_filters[scale];
    int reach = MOST_REACH >> scale, depth = scale ? 16 : job->depth;

    read_tile(work->reference, planes[0], depth == 8, tile, reach);
    filters->decimate(next[0], work, work->reference, tile, depth);
    filters->blur_samples(work->reference_mean, work, work->reference, tile, depth);
    filters->blur_product(work->reference_variance, work, work->reference, work->reference, tile, depth);
    VifSums reference = measure_reference(work, job->table, tile);

    for (int n = 1; n < job->plane_count; n++) {
        read_tile(work->encode, planes[n], depth == 8, tile, reach);
        filters->decimate(next[n], work, work->encode, tile, depth);
        filters->blur_samples(work->encode_mean, work, work->encode, tile, depth);
        filters->blur_product(work->encode_square, work, work->encode, work->encode, tile, depth);
        if (reference.flat_pixels < tile.width * tile.height)
            filters->blur_product(work->product, work, work->reference, work->encode, tile, depth);
        for (int first = 0; first < job->option_count; first += 2) {
            const double *limits = (const double *)job->options + first;
            VifSums *sums = (VifSums *)job->sums + ((n - 1) * job->option_count + first) * VIF_SCALES + scale;
            if (first + 1 < job->option_count)
                measure_encode(work, job->table, tile, limits, 2, reference, sums);
            else
                measure_encode(work, job->table, tile, limits, 1, reference, sums);
        }
    }
}

/* options: the gain limits, as doubles. sums: VifSums[encode][limit][scale]. */
EXPORT size_t vif(const Job *job) {
    Scratch scratch = {job->scratch, 0};
    VifWork work;
    work.window = take(&scratch, sizeof(Gaussian));
    work.next_window = take(&scratch, sizeof(Gaussian));
    work.reference = take(&scratch, sizeof(Samples));
    work.encode = take(&scratch, sizeof(Samples));
    work.halves = take(&scratch, sizeof(Halves));
    work.reference_mean = take(&scratch, sizeof(Moment));
    work.reference_variance = take(&scratch, sizeof(Moment));
    work.encode_mean = take(&scratch, sizeof(Moment));
    work.encode_square = take(&scratch, sizeof(Moment));
    work.product = take(&scratch, sizeof(Moment));
    Plane *smaller[2]; /* the scales use them in turn */
    for (int turn = 0; turn < 2; turn++) {
        smaller[turn] = take(&scratch, job->plane_count * sizeof(Plane));
        for (int n = 0; n < job->plane_count; n++) {
            Plane plane = take_plane(&scratch, job->width >> (turn + 1), job->height >> (turn + 1));
            if (job->scratch) smaller[turn][n] = plane;
        }
    }
    if (!job->scratch) return scratch.used;

    const Plane *planes = job->planes;
    for (int scale = 0; scale < VIF_SCALES; scale++) {
        int width = job->width >> scale, height = job->height >> scale;
        make_gaussian(work.window, MOST_REACH >> scale);
        make_gaussian(work.next_window, MOST_REACH >> (scale + 1));
        for (int y = 0; y < height; y += TILE_HEIGHT)
            for (int x = 0; x < width; x += TILE_WIDTH)
                vif_tile(job, &work, planes, smaller[scale % 2], scale, tile_at(x, y, width, height));
        planes = smaller[scale % 2];
    }
    return scratch.used;
}
