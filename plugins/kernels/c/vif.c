/* VIF (Sheikh and Bovik, 2006), in libvmaf's fixed point.
 *
 * At each of four scales, a Gaussian window gives the local variances and the covariance. From them
 * follow the information in the reference, and how much of it the encode keeps. A tile of the
 * reference is worked out once, and serves every encode and every gain limit.
 */

#include "gaussian.h"
#include "logarithm.h"

enum {
    VIF_SCALES = 4,
    MEAN_BITS = 24,     /* of fraction, in a mean of 8-bit levels */
    VARIANCE_BITS = 16, /* and in their variance */
    NOISE_VARIANCE = 2 << VARIANCE_BITS, /* the eye's own */
    LIMITS_AT_ONCE = 2, /* enough for VMAF and its NEG model */
    LAG = 3,            /* in vectors, of the logarithms behind the divisions */
};
/* libvmaf's guard against a division by zero. It moves the roundings, so it is kept. */
static const double VARIANCE_EPSILON = (1 << VARIANCE_BITS) * 1.0e-10;

_Static_assert(MOST_REACH == 8 && VIF_SCALES == 4, "vif_filters has the reaches 8, 4, 2 and 1");
_Static_assert((int)NOISE_VARIANCE >= LEAST_LOG_INTEGER, "bits_of_integers() takes the noise");
_Static_assert(LIMITS_AT_ONCE == 2, "vif_tile() and measure_encode() spell out one limit or two");
_Static_assert(TILE_WIDTH + LANES32 <= LINE, "a whole vector is stored after a row's last busy pixel");
/* A pixel's information is the logarithm of a ratio of powers, which is far under 64 bits. */
_Static_assert((int64_t)TILE_HEIGHT * TILE_VECTORS * (64 << LOG_FRACTION_BITS) <= INT32_MAX,
               "a tile's information is summed in 32-bit lanes");

/* For each encode, gain limit and scale. Information is in 1/2048 bit. */
typedef struct {
    int64_t kept, offered;
    int64_t flat_pixels, flat_variance; /* where the reference varies less than the noise */
} VifSums;
ASSERT_OFFSET(VifSums, kept, 0);
ASSERT_OFFSET(VifSums, offered, 8);
ASSERT_OFFSET(VifSums, flat_pixels, 16);
ASSERT_OFFSET(VifSums, flat_variance, 24);
ASSERT_SIZE(VifSums, 32);

typedef struct {
    u32v rows[TILE_HEIGHT][TILE_VECTORS];
} Moment;

/* Of one row of a tile, side by side. */
typedef struct {
    u32v noise[TILE_VECTORS], seen[LIMITS_AT_ONCE][TILE_VECTORS];
    int32_t source[LINE], variance[LINE], covariance[LINE];
} BusyPixels;

typedef struct {
    Samples *reference, *encode;
    Halves *halves;
    Moment *reference_mean, *reference_variance, *encode_mean, *encode_square, *product;
    BusyPixels *busy;
} VifWork;

/* The local means, with 16 more bits than the samples would have at a depth of 16. */
INLINE void blur_samples(Moment *mean, Halves *halves, const Samples *samples, Place tile, int reach, int depth) {
    for (int band = 0; band < bands_of(tile, reach); band++) {
        const u16v *column = samples->bands[band];
        for (int y = 0; y < tile.height; y += 2) {
            u32v sums[2][2];
            filter_down(reach, column, y, 1u << (depth - 1), sums);
            UNROLLED for (int row = 0; row < 2; row++)
                halves->low[y + row][band] = centred(low_halves(sums[0][row] >> depth, sums[1][row] >> depth));
        }
    }
    for (int y = 0; y < tile.height; y += 2)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            u32v sums[2][2];
            filter_across(reach, &halves->low[y][band], &halves->low[y + 1][band], 0, sums);
            UNROLLED for (int n = 0; n < 4; n++) mean->rows[y + n / 2][2 * band + n % 2] = sums[n / 2][n % 2];
        }
}

/* The vertical pass over a * b, for one band. A product of 8-bit samples has no high half. */
INLINE void blur_band_product(Halves *halves, const u16v *a, const u16v *b, int band, Place tile, int reach,
                              int depth) {
    int shift = 2 * (depth - BYTE_DEPTH);
    u16v *low = halves->band[0], *high = halves->band[1];
    for (int pair = 0; pair < rows_of(tile, reach); pair += 2)
        UNROLLED for (int y = pair; y < pair + 2; y++) {
            u16v one = centred(a[y]), other = centred(b[y]);
            low[y] = centred(one * other);
            if (depth > BYTE_DEPTH) high[y] = centred(multiply_high(one, other));
        }
    for (int y = 0; y < tile.height; y += 2) {
        u32v sums[2][2], more[2][2];
        filter_down(reach, low, y, depth > BYTE_DEPTH ? (1u << shift) / 2 : STILL_CENTRED, sums);
        if (depth > BYTE_DEPTH) {
            filter_down(reach, high, y, 0, more);
            UNROLLED for (int n = 0; n < 4; n++)
                sums[n / 2][n % 2] = (sums[n / 2][n % 2] >> shift) + (more[n / 2][n % 2] << (HALF_BITS - shift));
        }
        UNROLLED for (int row = 0; row < 2; row++) {
            halves->low[y + row][band] = centred(low_halves(sums[0][row], sums[1][row]));
            u16v upper = high_halves(sums[0][row], sums[1][row]);
            halves->high[y + row][band] = depth > BYTE_DEPTH ? centred(upper) : upper;
        }
    }
}

/* The local means of a * b, in 1/65536 of an 8-bit level squared. */
INLINE void blur_product(Moment *moment, Halves *halves, const Samples *a, const Samples *b, Place tile,
                         int reach, int depth) {
    for (int band = 0; band < bands_of(tile, reach); band++)
        if (reach == MOST_REACH && depth == BYTE_DEPTH)
            blur_band_product(halves, a->bands[band], b->bands[band], band, tile, reach, BYTE_DEPTH);
        else
            blur_band_product(halves, a->bands[band], b->bands[band], band, tile, reach, most(depth, LEAST_WIDE_DEPTH));
    for (int y = 0; y < tile.height; y++)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            u32v parts[2][2];
            filter_across(reach, &halves->low[y][band], &halves->high[y][band], STILL_CENTRED, parts);
            UNROLLED for (int odd = 0; odd < 2; odd++) {
                u32v of_low = (parts[0][odd] + (CENTRING_LOSS + WEIGHT_ROUNDING)) >> WEIGHT_BITS;
                moment->rows[y][2 * band + odd] = of_low + parts[1][odd] + CENTRING_LOSS;
            }
        }
}

/* The tile's part of the next scale. Only the pixels that are kept get filtered. */
INLINE void decimate(Plane next, Halves *halves, const Samples *samples, Place tile, int reach, int depth) {
    int next_reach = reach / 2, skipped = reach - next_reach;
    int first = skipped / 2 * 2, output = skipped % 2;
    u16v(*lines)[PADDED_LINE_VECTORS] = halves->low;
    for (int band = 0; band < bands_of(tile, reach); band++) {
        const u16v *column = samples->bands[band];
        for (int y = 0; y < tile.height / 2; y++) {
            u32v sums[2][2];
            filter_down(next_reach, column, first + 2 * y, 1u << (depth - 1), sums);
            lines[y][band] = centred(low_halves(sums[0][output] >> depth, sums[1][output] >> depth));
        }
    }
    for (int y = 0; y < tile.height / 2; y++)
        for (int band = 0; band < vectors_for(tile.width, LANES16); band++) {
            const uint16_t *line = (const uint16_t *)&lines[y][band] + first;
            u32v sums[2][2];
            filter_pairs(next_reach, line, line, PAIR_BYTES, WEIGHT_ROUNDING, sums);
            store_narrow(row_of(next, tile.y / 2 + y) + tile.x / 2 + band * LANES32, sums[0][output] >> WEIGHT_BITS);
        }
}

/* The filters are compiled once for each reach, so that their loops unroll. */
typedef struct {
    void (*blur_samples)(Moment *, Halves *, const Samples *, Place, int depth);
    void (*blur_product)(Moment *, Halves *, const Samples *, const Samples *, Place, int depth);
    void (*decimate)(Plane, Halves *, const Samples *, Place, int depth);
} VifFilters;

#define FILTERS_OF_REACH(reach)                                                                                  \
    static void samples_##reach(Moment *m, Halves *w, const Samples *a, Place t, int depth) {             \
        blur_samples(m, w, a, t, reach, depth);                                                                  \
    }                                                                                                            \
    static void product_##reach(Moment *m, Halves *w, const Samples *a, const Samples *b, Place t, int depth) { \
        blur_product(m, w, a, b, t, reach, depth);                                                               \
    }                                                                                                            \
    static void decimate_##reach(Plane p, Halves *w, const Samples *a, Place t, int depth) {              \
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

INLINE u32v product_of_means(u32v a, u32v b) {
    enum { SHIFT = 2 * MEAN_BITS - VARIANCE_BITS };
    _Static_assert((int)WORD_BITS >= SHIFT, "scaled() shifts by a word at most");
    return scaled(a, b, 1u << (SHIFT - 1), SHIFT);
}

/* Leaves the variance where it is above the noise, 0 where it is not, and -1 outside the tile. */
static VifSums measure_reference(const VifWork *work, Place tile) {
    u32v of_noise = logarithm(bits_of_integers(all32(NOISE_VARIANCE))), offered = {0};
    int32_t *busy = work->busy->source;
    int busy_pixels = 0;
    for (int y = 0; y < tile.height; y++) {
        const u32v *means = work->reference_mean->rows[y];
        u32v *variances = work->reference_variance->rows[y];
        int count = 0;
        for (int x = 0; x < 2 * vectors_for(tile.width, LANES16); x++) {
            u32v variance = variances[x] - product_of_means(means[x], means[x]);
            i32v is_inside = columns_of(x) < tile.width;
            i32v is_busy = is_inside & ((i32v)variance >= NOISE_VARIANCE);
            variances[x] = (variance & (u32v)is_busy) | (u32v)~is_inside;
            count += store_chosen(busy + count, variance, is_busy);
        }
        store(busy + count, all16(0));
        for (int x = 0; x < count; x += LANES32)
            offered += logarithm(bits_of_integers((u32v)load(busy + x) + NOISE_VARIANCE)) - of_noise;
        busy_pixels += count;
    }
    return (VifSums){0, total_signed((i32v)offered), tile.width * tile.height - busy_pixels, 0};
}

/* Lists the pixels of a row that keep some information, and returns how many there are. */
INLINE int list_busy(const VifWork *work, int y, int width, u64v *flat_variance) {
    const u32v *reference_means = work->reference_mean->rows[y], *sources = work->reference_variance->rows[y];
    const u32v *means = work->encode_mean->rows[y], *squares = work->encode_square->rows[y];
    const u32v *products = work->product->rows[y];
    BusyPixels *busy = work->busy;
    int count = 0;
    for (int x = 0; x < 2 * vectors_for(width, LANES16); x++) {
        u32v mean = means[x], source = sources[x];
        u32v variance = max_i32(squares[x] - product_of_means(mean, mean), all32(0));
        u32v covariance = products[x] - product_of_means(reference_means[x], mean);
        *flat_variance += widened_sums(variance & (u32v)(source == 0));
        i32v is_busy = (i32v)min_i32(min_i32(source, variance), covariance) > 0;
        int chosen = store_chosen(busy->source + count, source, is_busy);
        store_chosen(busy->variance + count, variance, is_busy);
        store_chosen(busy->covariance + count, covariance, is_busy);
        count += chosen;
    }
    store(busy->covariance + count, all16(0)); /* so that the rest of the last vector adds nothing */
    store(busy->source + count, all16(0));
    return count;
}

/* The encode is taken for the reference times a gain, plus noise. This leaves the power of the noise,
 * and that of all that is seen under each limit of the gain. */
INLINE void fit_channel(BusyPixels *busy, int x, const double *limits, int limit_count) {
    f64v noise[2], seen[LIMITS_AT_ONCE][2];
    UNROLLED for (int half = 0; half < 2; half++) {
        int at = x * LANES32 + half * LANES64;
        f64v source = load_as_doubles(busy->source + at), covariance = load_as_doubles(busy->covariance + at);
        f64v gain = covariance / (source + VARIANCE_EPSILON);
        f64v added = load_as_doubles(busy->variance + at) - gain * covariance;
        noise[half] = floor_f64(max_f64(added, (f64v){0})) + NOISE_VARIANCE;
        UNROLLED for (int n = 0; n < limit_count; n++) {
            f64v limited = min_f64(gain, limits[n] - (f64v){0});
            seen[n][half] = floor_f64(limited * limited * source) + noise[half];
        }
    }
    busy->noise[x] = bits_of_doubles(noise[0], noise[1]);
    UNROLLED for (int n = 0; n < limit_count; n++) busy->seen[n][x] = bits_of_doubles(seen[n][0], seen[n][1]);
}

/* For one or two gain limits. The logarithms run a little behind, to fill the wait for the divider. */
INLINE void measure_encode(const VifWork *work, Place tile, const double *limits, int count,
                           VifSums reference, VifSums *sums) {
    BusyPixels *busy = work->busy;
    double own_limits[LIMITS_AT_ONCE] = {limits[0], limits[count - 1]}; /* which no store can change */
    u32v kept[LIMITS_AT_ONCE] = {{0}, {0}};
    u64v flat_variance = {0};
    for (int y = 0; y < tile.height; y++) {
        int vectors = vectors_for(list_busy(work, y, tile.width, &flat_variance), LANES32);
        for (int x = 0; x < vectors + LAG; x++) {
            if (x < vectors) fit_channel(busy, x, own_limits, count);
            if (x < LAG) continue;
            u32v of_noise = logarithm(busy->noise[x - LAG]);
            UNROLLED for (int n = 0; n < count; n++) kept[n] += logarithm(busy->seen[n][x - LAG]) - of_noise;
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
    int reach = MOST_REACH >> scale, depth = scale ? MOST_DEPTH : job->depth;

    read_tile(work->reference, planes[0], depth == BYTE_DEPTH, tile, reach);
    filters->decimate(next[0], work->halves, work->reference, tile, depth);
    filters->blur_samples(work->reference_mean, work->halves, work->reference, tile, depth);
    filters->blur_product(work->reference_variance, work->halves, work->reference, work->reference, tile, depth);
    VifSums reference = measure_reference(work, tile);

    for (int n = 1; n < job->plane_count; n++) {
        read_tile(work->encode, planes[n], depth == BYTE_DEPTH, tile, reach);
        filters->decimate(next[n], work->halves, work->encode, tile, depth);
        filters->blur_samples(work->encode_mean, work->halves, work->encode, tile, depth);
        filters->blur_product(work->encode_square, work->halves, work->encode, work->encode, tile, depth);
        if (reference.flat_pixels < tile.width * tile.height)
            filters->blur_product(work->product, work->halves, work->reference, work->encode, tile, depth);
        for (int first = 0; first < job->option_count; first += LIMITS_AT_ONCE) {
            const double *limits = (const double *)job->options + first;
            VifSums *sums = (VifSums *)job->sums + ((n - 1) * job->option_count + first) * VIF_SCALES + scale;
            if (first + 1 < job->option_count)
                measure_encode(work, tile, limits, LIMITS_AT_ONCE, reference, sums);
            else
                measure_encode(work, tile, limits, 1, reference, sums);
        }
    }
}

/* options: the gain limits, as doubles. sums: VifSums[encode][limit][scale]. */
EXPORT size_t vif(const Job *job) {
    Scratch scratch = {job->scratch, 0};
    VifWork work;
    work.reference = take(&scratch, sizeof(Samples));
    work.encode = take(&scratch, sizeof(Samples));
    work.halves = take(&scratch, sizeof(Halves));
    work.reference_mean = take(&scratch, sizeof(Moment));
    work.reference_variance = take(&scratch, sizeof(Moment));
    work.encode_mean = take(&scratch, sizeof(Moment));
    work.encode_square = take(&scratch, sizeof(Moment));
    work.product = take(&scratch, sizeof(Moment));
    work.busy = take(&scratch, sizeof(BusyPixels));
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
        for (int y = 0; y < height; y += TILE_HEIGHT)
            for (int x = 0; x < width; x += TILE_WIDTH)
                vif_tile(job, &work, planes, smaller[scale % 2], scale, tile_at(x, y, width, height));
        planes = smaller[scale % 2];
    }
    return scratch.used;
}
