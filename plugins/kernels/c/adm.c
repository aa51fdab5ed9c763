/* ADM (Li, Zhang, Ma and Ngan, 2011), in libvmaf's fixed point.
 *
 * Each wavelet coefficient of the encode is split into what restores the reference's and what was
 * added. Both are weighted by the eye's sensitivity, each masks the other, and what stays visible
 * is cubed and summed: detail kept, and additive impairment (AIM). All this runs row by row, inside
 * a border of 10%. A row of the reference is worked out once for every encode and set of options.
 */

#include "wavelet.h"

enum { RESTORED, ADDED, PARTS };
enum { MASKING_SIDE = 3 }; /* a coefficient is masked by the square around it */
static const double BORDER_SHARE = 0.1;

/* A share is the encode's coefficient over the reference's, by way of the reciprocal of the latter. */
enum {
    RECIPROCAL_BITS = 30,
    SHARE_BITS = 15,
    WHOLE_SHARE = 1 << SHARE_BITS,
    DIVISOR_BITS = 15,
    MOST_CUT = WORD_BITS - 1 - DIVISOR_BITS, /* the bits that a divisor can have beyond those */
    QUOTIENT_SHIFT = RECIPROCAL_BITS - SHARE_BITS,
    WIDE_QUOTIENT_SHIFT = QUOTIENT_SHIFT + MOST_CUT,
};
_Static_assert((int)WORD_BITS >= WIDE_QUOTIENT_SHIFT, "scaled() shifts by a word at most");

/* What libvmaf drops from a coefficient times its weight. "Wide" is every scale but the first. */
enum { WEIGHED_SHIFT = 15, DIAGONAL_WEIGHED_SHIFT = 17, WIDE_WEIGHED_SHIFT = 28 };

/* The shares of a coefficient that mask its neighbours, and itself, to the nearest whole number. */
enum {
    MASKING_BITS = 17,
    THIRTIETH = ((1 << MASKING_BITS) + 15) / 30,
    FIFTEENTH = ((1 << MASKING_BITS) + 7) / 15,
    MASKING_SHIFT = 12,
    MASKING_GAIN_BITS = MASKING_BITS - MASKING_SHIFT, /* the fraction that the shift leaves */
    WIDE_MASKING_BITS = 32,
    WIDE_THIRTIETH = ((1ll << WIDE_MASKING_BITS) + 15) / 30,
    WIDE_FIFTEENTH = ((1ll << WIDE_MASKING_BITS) + 7) / 15,
};
_Static_assert(FIFTEENTH <= INT16_MAX, "dot() takes signed 16-bit weights");

/* What libvmaf drops from squares, to keep them in 32 bits. Sums of cubes drop a bit for each
 * doubling of their count, less the bits that they have to spare. adm.py undoes both. */
enum {
    SQUARE_SHIFT = 29,
    CUBE_SPARE_BITS = 4,
    DIAGONAL_SQUARE_SHIFT = 30,
    DIAGONAL_CUBE_SPARE_BITS = 3,
    WIDE_SQUARE_SHIFT = 30,
    REFERENCE_SPARE_BITS = 20,
    WIDE_REFERENCE_SQUARE_SHIFT = 31,
    SCALE_2_REFERENCE_SQUARE_SHIFT = 30,
};
_Static_assert((LEAST_SIDE + 1) / 2 > 1 << (CUBE_SPARE_BITS - 1), "the shift of a cube must not be negative");

/* Vectors of room around a line, for its mirrored edges and for loads that pass its end. */
enum { ROOM_BEFORE = 1, ROOM_AFTER = 3 };

typedef struct {
    double gain_limit;
    uint32_t weights[ADM_SCALES][ORIENTATIONS];
} AdmOptions;
ASSERT_OFFSET(AdmOptions, gain_limit, 0);
ASSERT_OFFSET(AdmOptions, weights, 8);
ASSERT_SIZE(AdmOptions, 56);

/* For each encode, set of options and scale. */
typedef struct {
    uint64_t visible[PARTS][ORIENTATIONS];
    uint64_t reference[ORIENTATIONS];
} AdmSums;
ASSERT_OFFSET(AdmSums, visible[RESTORED], 0);
ASSERT_OFFSET(AdmSums, visible[ADDED], 24);
ASSERT_OFFSET(AdmSums, reference, 48);
ASSERT_SIZE(AdmSums, 72);

/* Along one axis of a scale: how many coefficients it has, which count, and which are needed. */
typedef struct {
    int size, start, stop, first, end;
} Span;

/* What divides by a coefficient of the reference. */
typedef struct {
    u32v reciprocal[ORIENTATIONS], headroom[ORIENTATIONS];
} Divisor;

/* The restored or the added part of one row. */
typedef struct {
    u32v (*strength)[ORIENTATIONS];
    uint32_t *on_neighbours; /* how much it masks the 3x3 around it; there is room at both ends */
    u32v *on_itself;         /* and itself, beyond that */
} Part;

/* The last three rows of one encode under one set of options. */
typedef struct {
    Part rows[MASKING_SIDE][PARTS];
} History;

typedef struct {
    Span across, down;
    int scale, vectors;
    u32v (*reference)[ORIENTATIONS], (*encode)[ORIENTATIONS];
    Divisor *divisors;
    u32v *counted; /* all ones inside the border */
} AdmWork;

INLINE int ceil_log2(uint32_t value) { return value > 1 ? WORD_BITS - __builtin_clz(value - 1) : 0; }
INLINE uint64_t half_of(int shift) { return ((uint64_t)1 << shift) / 2; }
INLINE u32v negated_where(u32v value, u32v sign) { return (value ^ sign) - sign; }
INLINE u32v sign_of(u32v value) { return (u32v)((i32v)value >> (WORD_BITS - 1)); }
INLINE f32v as_floats(u32v value) { return __builtin_convertvector((i32v)value, f32v); }

/* 2^30 / n rounded down, for n from 1 to 32768: a float's estimate, kept low, and then what it left. */
INLINE u32v reciprocal_of(u32v n) {
    enum { DIVIDEND = 1 << RECIPROCAL_BITS, MARGIN = 256 }; /* more than the division can round up */
    static const float unit = 1.0f / DIVIDEND, half_unit = 0.5f / DIVIDEND;
    f32v estimate = (float)(DIVIDEND - MARGIN) / as_floats(n);
    u32v most_of_it = (u32v)__builtin_convertvector(estimate, i32v);
    f32v left = multiply_add(as_floats(DIVIDEND - most_of_it * n), (f32v){0} + unit, (f32v){0} + half_unit);
    return most_of_it + (u32v)__builtin_convertvector(left * estimate, i32v);
}

/* Past scale 0, a divisor is cut to its first DIVISOR_BITS. */
INLINE void prepare_divisors(const AdmWork *work, int is_wide) {
    for (int x = 0; x < work->vectors; x++)
        UNROLLED for (int band = 0; band < ORIENTATIONS; band++) {
            u32v size = abs_i32(work->reference[x][band]);
            if (is_wide) {
                /* A float's exponent counts the bits that are too many. */
                u32v exponent = (u32v)as_floats(size >> DIVISOR_BITS) >> FLOAT_FRACTION_BITS;
                u32v cut = min_u32(max_i32(exponent - (FLOAT_BIAS - 1), all32(0)), all32(MOST_CUT));
                size = (size + (all32(1) << cut >> 1)) >> cut;
                work->divisors[x].headroom[band] = MOST_CUT - cut;
            }
            work->divisors[x].reciprocal[band] = reciprocal_of(max_i32(size, all32(1)));
        }
}

INLINE void sum_reference(const AdmWork *work, uint64_t sums[ORIENTATIONS], int is_wide) {
    int width = work->across.stop - work->across.start, height = work->down.stop - work->down.start;
    int square_shift = work->scale == 2 ? SCALE_2_REFERENCE_SQUARE_SHIFT : WIDE_REFERENCE_SQUARE_SHIFT;
    int cube_shift = ceil_log2(width);
    int row_shift = is_wide ? ceil_log2(height) : most(0, ceil_log2(width * height) - REFERENCE_SPARE_BITS);
    u64v cubes[ORIENTATIONS] = {{0}, {0}, {0}};
    for (int x = 0; x < work->vectors; x++)
        UNROLLED for (int band = 0; band < ORIENTATIONS; band++) {
            u32v size = abs_i32(work->reference[x][band]) & work->counted[x];
            u32v square = dot(all32(0), (u16v)size, (u16v)size);
            UNROLLED for (int odd = 0; odd < 2; odd++) {
                u32v one = odd ? odd_lanes(size) : size;
                if (is_wide) {
                    u32v rounded_up = (u32v)((multiply_even(one, one) >> square_shift) + 1);
                    cubes[band] += (multiply_even(rounded_up, one) + half_of(cube_shift)) >> cube_shift;
                } else
                    cubes[band] += multiply_even(odd ? odd_lanes(square) : square, one);
            }
        }
    for (int band = 0; band < ORIENTATIONS; band++) sums[band] += (total(cubes[band]) + half_of(row_shift)) >> row_shift;
}

static const float COS_SQUARED_OF_1_DEGREE = 0.999695413509548f;

/* Whether two edges point the same way within a degree, with libvmaf's roundings. */
static int are_parallel(int64_t oh, int64_t ov, int64_t th, int64_t tv) {
    double product = (float)(int64_t)((uint64_t)(oh * th) + (uint64_t)(ov * tv));
    double reference = (float)(int64_t)((uint64_t)(oh * oh) + (uint64_t)(ov * ov));
    double encode = (float)(int64_t)((uint64_t)(th * th) + (uint64_t)(tv * tv));
    return product >= 0 && product * product >= COS_SQUARED_OF_1_DEGREE * reference * encode;
}

/* Floats settle nearly every lane: they are within 23 roundings, or 1.4e-6, of the test above. */
INLINE i32v parallel_lanes(const u32v *o, const u32v *t) {
    static const float too_close = 2e-6f;
    f32v oh = as_floats(o[HORIZONTAL]), ov = as_floats(o[VERTICAL]);
    f32v th = as_floats(t[HORIZONTAL]), tv = as_floats(t[VERTICAL]);
    f32v product = oh * th + ov * tv;
    f32v needed = COS_SQUARED_OF_1_DEGREE * (oh * oh + ov * ov) * (th * th + tv * tv);
    f32v lead = product * (f32v)((u32v)product & FLOAT_WITHOUT_SIGN) - needed;
    i32v is_parallel = lead >= 0;
    i32v is_close = (f32v)((u32v)lead & FLOAT_WITHOUT_SIGN) < needed * too_close;
    if (__builtin_expect(any(is_close), 0)) {
        int32_t lanes[LANES32];
        store(lanes, (u16v)is_parallel);
        for (uint32_t left = lane_bits((i16v)is_close) & EVEN_BITS; left; left &= left - 1) {
            int i = __builtin_ctz(left) / 2;
            const int32_t *reference = (const int32_t *)o + i, *encode = (const int32_t *)t + i;
            lanes[i] = -are_parallel(reference[HORIZONTAL * LANES32], reference[VERTICAL * LANES32],
                                     encode[HORIZONTAL * LANES32], encode[VERTICAL * LANES32]);
        }
        is_parallel = (i32v)load(lanes);
    }
    return is_parallel;
}

/* The reference's coefficient, times the share of it (0 to 1, in SHARE_BITS) that the encode has. */
INLINE u32v restored_part(u32v reference, u32v alike, const Divisor *divisor, int band, int is_wide) {
    u32v bounded = min_u32(alike, abs_i32(reference) * 2);
    u32v reciprocal = divisor->reciprocal[band];
    enum { ROUNDING = 1 << (QUOTIENT_SHIFT - 1), WIDE_ROUNDING = 1 << (WIDE_QUOTIENT_SHIFT - 1) };
    u32v share = is_wide ? scaled(bounded << divisor->headroom[band], reciprocal, WIDE_ROUNDING, WIDE_QUOTIENT_SHIFT)
                         : (bounded * reciprocal + ROUNDING) >> QUOTIENT_SHIFT;
    share = min_u32(share, all32(WHOLE_SHARE));
    return is_wide ? scaled_signed(share, reference, WHOLE_SHARE / 2, SHARE_BITS)
                   : (u32v)((i32v)(share * reference + WHOLE_SHARE / 2) >> SHARE_BITS);
}

/* The lesser of size * gain, rounded down, and `ceiling`. */
INLINE u32v amplified(u32v size, double gain, u32v ceiling) {
    f64v halves[2];
    UNROLLED for (int odd = 0; odd < 2; odd++)
        halves[odd] = floor_f64(min_f64(as_doubles(size, odd) * gain, as_doubles(ceiling, odd))) + WHOLE_DOUBLES;
    return merge_lanes((u64v)halves[0], (u64v)halves[1] << WORD_BITS);
}

/* Weighs one coefficient. Returns its strength, and adds 1/30 and 1/15 of that to the masking. */
INLINE u32v weigh(u32v value, uint32_t weight, int band, u32v *thirtieths, u32v *fifteenths, int is_wide) {
    enum {
        ROUNDING = 1 << (WEIGHED_SHIFT - 1),
        DIAGONAL_ROUNDING = (1 << (DIAGONAL_WEIGHED_SHIFT - 1)) - 1, /* libvmaf's is one short of a half */
        WIDE_ROUNDING = 1 << (WIDE_WEIGHED_SHIFT - 1),
        MASKING_ROUNDING = 1 << (MASKING_SHIFT - 1),
    };
    if (is_wide) {
        u32v size = abs_i32(scaled_signed(value, all32(weight), WIDE_ROUNDING, WIDE_WEIGHED_SHIFT));
        /* libvmaf's rounding constant is an int32_t, and so negative. */
        *thirtieths += scaled_signed(size, all32(WIDE_THIRTIETH), (uint64_t)INT32_MIN, WIDE_MASKING_BITS);
        *fifteenths += scaled_signed(size, all32(WIDE_FIFTEENTH), (uint64_t)INT32_MIN, WIDE_MASKING_BITS);
        return size;
    }
    u32v weighted = value * weight;
    u32v size = abs_i32((u32v)(band == DIAGONAL ? (i32v)(weighted + DIAGONAL_ROUNDING) >> DIAGONAL_WEIGHED_SHIFT
                                                : (i32v)(weighted + ROUNDING) >> WEIGHED_SHIFT));
    /* Both are kept in 16 bits there, and the second can overflow. */
    *thirtieths += dot(all32(MASKING_ROUNDING), (u16v)size, (u16v)all32(THIRTIETH)) >> MASKING_SHIFT;
    u32v fifteenth = dot(all32(MASKING_ROUNDING), (u16v)size, (u16v)all32(FIFTEENTH));
    *fifteenths += (u32v)((i32v)(fifteenth << (HALF_BITS - MASKING_SHIFT)) >> HALF_BITS);
    return abs_i32(weighted);
}

INLINE void decouple_row(const AdmWork *work, const AdmOptions *options, const Part parts[PARTS], int is_wide) {
    const uint32_t *weights = options->weights[work->scale];
    uint32_t whole_gain = (uint32_t)options->gain_limit;
    uint32_t overflowing = ((uint32_t)INT32_MAX + 1) / whole_gain + 1; /* times the gain, it passes any coefficient */
    int is_whole = whole_gain == options->gain_limit;
    for (int x = 0; x < work->vectors; x++) {
        const u32v *reference = work->reference[x], *encode = work->encode[x];
        i32v is_parallel = parallel_lanes(reference, encode);
        u32v thirtieths[PARTS] = {{0}, {0}}, fifteenths[PARTS] = {{0}, {0}};
        UNROLLED for (int band = 0; band < ORIENTATIONS; band++) {
            u32v sign = sign_of(reference[band]);
            u32v alike = max_i32(negated_where(encode[band], sign), all32(0));
            u32v restored = restored_part(reference[band], alike, &work->divisors[x], band, is_wide);
            /* An edge that only gained contrast counts as restored, up to the limit. */
            u32v size = abs_i32(restored);
            if (__builtin_expect(is_whole, 1))
                size = min_u32((is_wide ? min_u32(size, all32(overflowing)) : size) * whole_gain, alike);
            else
                size = amplified(size, options->gain_limit, alike);
            restored = choose(is_parallel, negated_where(size, sign), restored);
            u32v values[PARTS] = {[RESTORED] = restored, [ADDED] = encode[band] - restored};
            UNROLLED for (int part = 0; part < PARTS; part++)
                parts[part].strength[x][band] =
                    weigh(values[part], weights[band], band, &thirtieths[part], &fifteenths[part], is_wide);
        }
        UNROLLED for (int part = 0; part < PARTS; part++) {
            store(parts[part].on_neighbours + x * LANES32, (u16v)thirtieths[part]);
            parts[part].on_itself[x] = fifteenths[part] - thirtieths[part];
        }
    }
    if (work->across.start == 0)
        for (int part = 0; part < PARTS; part++) {
            uint32_t *row = parts[part].on_neighbours;
            row[-1] = row[1];
            row[work->across.size] = row[work->across.size - 1];
        }
}

INLINE u64v cubed(u32v size, int square_shift, int cube_shift) {
    u64v sum = {0};
    UNROLLED for (int odd = 0; odd < 2; odd++) {
        u32v one = odd ? odd_lanes(size) : size;
        u32v square = (u32v)((multiply_even(one, one) + half_of(square_shift)) >> square_shift);
        sum += (u64v)((i64v)(multiply_even_signed(square, one) + half_of(cube_shift)) >> cube_shift);
    }
    return sum;
}

/* Sums what the other part leaves visible of one part, in row y. */
INLINE void sum_visible(const AdmWork *work, const History *history, int y, int part, uint64_t sums[ORIENTATIONS],
                        int is_wide) {
    const Part *own = &history->rows[y % MASKING_SIDE][part];
    const Part *other = &history->rows[y % MASKING_SIDE][!part];
    const uint32_t *around[MASKING_SIDE];
    for (int n = 0; n < MASKING_SIDE; n++)
        around[n] = history->rows[wavelet_index(y - 1 + n, work->down.size) % MASKING_SIDE][!part].on_neighbours;
    int width_bits = ceil_log2(work->across.size), row_shift = ceil_log2(work->down.size);
    u64v cubes[ORIENTATIONS] = {{0}, {0}, {0}};
    for (int x = 0; x < work->vectors; x++) {
        u32v masking = other->on_itself[x], visible[ORIENTATIONS];
        UNROLLED for (int n = 0; n < MASKING_SIDE * MASKING_SIDE; n++)
            masking += (u32v)load(around[n / MASKING_SIDE] + x * LANES32 + n % MASKING_SIDE - 1);
        UNROLLED for (int band = 0; band < ORIENTATIONS; band++) {
            /* At scale 0, a strength still has the bits that its masking has dropped. */
            enum {
                LIFT = WEIGHED_SHIFT - MASKING_GAIN_BITS,
                DIAGONAL_LIFT = DIAGONAL_WEIGHED_SHIFT - MASKING_GAIN_BITS,
            };
            u32v threshold = is_wide ? masking : masking << (band == DIAGONAL ? DIAGONAL_LIFT : LIFT);
            visible[band] = max_i32(own->strength[x][band] - threshold, all32(0)) & work->counted[x];
        }
        if (!any((i32v)(visible[HORIZONTAL] | visible[VERTICAL] | visible[DIAGONAL]))) continue;
        UNROLLED for (int band = 0; band < ORIENTATIONS; band++)
            cubes[band] +=
                is_wide            ? cubed(visible[band], WIDE_SQUARE_SHIFT, width_bits)
                : band == DIAGONAL ? cubed(visible[band], DIAGONAL_SQUARE_SHIFT, width_bits - DIAGONAL_CUBE_SPARE_BITS)
                                   : cubed(visible[band], SQUARE_SHIFT, width_bits - CUBE_SPARE_BITS);
    }
    for (int band = 0; band < ORIENTATIONS; band++)
        sums[band] += (uint64_t)((int64_t)(total(cubes[band]) + half_of(row_shift)) >> row_shift);
}

INLINE int counts(Span span, int place) { return span.start <= place && place < span.stop; }

INLINE void compare_row(const AdmWork *work, const AdmOptions *options, const History *history, int y, AdmSums *sums,
                        int is_wide) {
    decouple_row(work, options, history->rows[y % MASKING_SIDE], is_wide);
    /* A row is masked once the one below it is known. The last has none below. */
    for (int row = y - 1; row < y + (y == work->down.size - 1); row++)
        for (int part = 0; part < PARTS && counts(work->down, row); part++)
            sum_visible(work, history, row, part, sums->visible[part], is_wide);
}

/* A scale needs what is inside its border, one more for masking, and what the next scale reads. */
static void lay_out(Span spans[ADM_SCALES], int size) {
    for (int scale = 0; scale < ADM_SCALES; scale++) {
        size = (size + 1) / 2;
        int border = (int)(size * BORDER_SHARE - 0.5);
        spans[scale] = (Span){size, border, size - border, most(0, border - 1), least(size, size - border + 1)};
    }
    for (int scale = ADM_SCALES - 2; scale >= 0; scale--) {
        Span *span = &spans[scale];
        Span next = spans[scale + 1];
        span->first = most(0, least(span->first, 2 * next.first - 1));
        span->end = least(span->size, most(span->end, 2 * next.end + 1));
    }
}

static void adm_scale(const Job *job, const AdmWork *work, Transform shape, WaveletLines lines,
                      const Approximation *from, const Approximation *to, const History *histories) {
    int scale = work->scale, comparisons = (job->plane_count - 1) * job->option_count;
    AdmSums *sums = (AdmSums *)job->sums + scale;
    for (int x = 0; x < work->vectors; x++) {
        i32v columns = lane_numbers() + (shape.first + x * LANES32);
        work->counted[x] = (u32v)((columns >= work->across.start) & (columns < work->across.stop));
    }
    for (int y = work->down.first; y < work->down.end; y++) {
        int is_compared = work->down.start - 1 <= y && y <= work->down.stop;
        transform_row(work->reference, to[0], from[0], lines, shape, y, scale);
        if (is_compared) {
            if (scale)
                prepare_divisors(work, 1);
            else
                prepare_divisors(work, 0);
        }
        if (counts(work->down, y)) {
            if (scale)
                sum_reference(work, sums->reference, 1);
            else
                sum_reference(work, sums->reference, 0);
        }
        for (int n = 1; n < job->plane_count; n++) {
            transform_row(work->encode, to[n], from[n], lines, shape, y, scale);
            for (int set = 0; set < job->option_count && is_compared; set++) {
                const AdmOptions *options = (const AdmOptions *)job->options + set;
                int which = (n - 1) * job->option_count + set;
                if (scale)
                    compare_row(work, options, &histories[which], y, &sums[which * ADM_SCALES], 1);
                else
                    compare_row(work, options, &histories[which], y, &sums[which * ADM_SCALES], 0);
            }
        }
    }
    for (int which = 1; which < comparisons; which++)
        for (int band = 0; band < ORIENTATIONS; band++) sums[which * ADM_SCALES].reference[band] = sums->reference[band];
}

INLINE void *take_line(Scratch *scratch, size_t bytes) {
    uint8_t *line = take(scratch, bytes + (ROOM_BEFORE + ROOM_AFTER) * BYTES);
    return line ? line + ROOM_BEFORE * BYTES : NULL;
}

/* options: AdmOptions. sums: AdmSums[encode][options][scale]. */
EXPORT size_t adm(const Job *job) {
    Span across[ADM_SCALES], down[ADM_SCALES];
    lay_out(across, job->width);
    lay_out(down, job->height);
    size_t row = (size_t)vectors_for(across[0].size, LANES32) * BYTES;
    int comparisons = (job->plane_count - 1) * job->option_count;

    Scratch scratch = {job->scratch, 0};
    AdmWork work;
    work.reference = take(&scratch, ORIENTATIONS * row);
    work.encode = take(&scratch, ORIENTATIONS * row);
    work.divisors = take(&scratch, sizeof(Divisor) / BYTES * row);
    work.counted = take(&scratch, row);
    WaveletLines lines;
    for (int pass = 0; pass < PASSES; pass++) {
        lines.low[pass] = take_line(&scratch, row);
        lines.high[pass] = take_line(&scratch, row);
    }
    History *histories = take(&scratch, comparisons * sizeof(History));
    enum { PARTS_OF_HISTORY = MASKING_SIDE * PARTS };
    for (int n = 0; n < comparisons * PARTS_OF_HISTORY; n++) {
        Part part;
        part.strength = take(&scratch, ORIENTATIONS * row);
        part.on_neighbours = take_line(&scratch, row);
        part.on_itself = take(&scratch, row);
        if (job->scratch) histories[n / PARTS_OF_HISTORY].rows[n / PARTS % MASKING_SIDE][n % PARTS] = part;
    }
    Approximation *inputs[ADM_SCALES];
    for (int scale = 0; scale < ADM_SCALES; scale++) {
        inputs[scale] = take(&scratch, job->plane_count * sizeof(Approximation));
        for (int n = 0; n < job->plane_count; n++) {
            Plane low = {0}, high = {0};
            if (scale > 0) low = take_plane(&scratch, across[scale - 1].size, down[scale - 1].size);
            if (scale > 1) high = take_plane(&scratch, across[scale - 1].size, down[scale - 1].size);
            if (job->scratch) inputs[scale][n] = (Approximation){scale ? low : job->planes[n], high};
        }
    }
    if (!job->scratch) return scratch.used;

    int width = job->width, height = job->height;
    for (int scale = 0; scale < ADM_SCALES; scale++) {
        work.scale = scale;
        work.across = across[scale];
        work.down = down[scale];
        work.vectors = vectors_for(work.across.end - work.across.first, LANES32);
        Transform shape = {width, height, job->depth, work.across.first, work.vectors};
        adm_scale(job, &work, shape, lines, inputs[scale], inputs[least(scale + 1, ADM_SCALES - 1)], histories);
        width = work.across.size;
        height = work.down.size;
    }
    return scratch.used;
}
