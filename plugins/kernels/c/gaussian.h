/* The Gaussian filters of VIF and motion, on tiles that stay in the cache.
 *
 * Everything goes through dot(), which multiplies a pair of 16-bit neighbours by a pair of weights.
 * The same pairs give two neighbouring outputs, with the weights moved by one. So results come as
 * two vectors, of the even and of the odd columns, and nothing ever crosses lanes. A 32-bit value
 * is filtered as its two halves. The sums are exact, so their order does not matter.
 */
#pragma once

#include "job.h"

enum {
    TILE_WIDTH = 480,
    TILE_HEIGHT = 24,
    MOST_REACH = 8,
    LINE = TILE_WIDTH + MOST_LANES16, /* with the columns that the filter reaches, in whole vectors */
    COLUMN = TILE_HEIGHT + 2 * MOST_REACH,
    TILE_VECTORS = TILE_WIDTH / LANES32,
    LINE_VECTORS = LINE / LANES16,
    PADDED_LINE_VECTORS = LINE_VECTORS + 1, /* the horizontal pass loads from between two vectors */
    PAIR_BYTES = 2 * sizeof(uint16_t),
    ROWS_AHEAD = 8, /* of the one being read, for the prefetch */
};
_Static_assert(TILE_WIDTH % LANES16 == 0 && LINE % LANES16 == 0, "tiles and lines are whole vectors");
_Static_assert(TILE_WIDTH + 2 * MOST_REACH <= LINE, "a line holds what the filter reaches on both sides");
_Static_assert(TILE_HEIGHT % 2 == 0, "rows are filtered two by two");
_Static_assert(MOST_REACH < LEAST_SIDE - 1, "an edge is mirrored only once");

/* A filter's weights add up to 1 << WEIGHT_BITS. */
enum { WEIGHT_BITS = 16, WEIGHT_ROUNDING = 1 << (WEIGHT_BITS - 1) };
_Static_assert((int)WEIGHT_BITS == HALF_BITS, "the sum of high halves is added without a shift");

/* What a sum lacks because its samples were centred; and the round that leaves it lacking. */
#define CENTRING_LOSS ((uint32_t)CENTRE << WEIGHT_BITS)
#define STILL_CENTRED (0 - CENTRING_LOSS)

/* Where a tile lies in a picture. */
typedef struct {
    int x, y, width, height;
    int picture_width, picture_height;
} Place;

/* A tile's samples and those around it, centred. In each band of LANES16 columns, rows go two by two:
 * first the even columns of both, as pairs, and then the odd columns. */
typedef struct {
    u16v bands[LINE_VECTORS][COLUMN];
} Samples;

/* A tile after the vertical pass: the halves of its values, with the columns in order. */
typedef struct {
    u16v low[TILE_HEIGHT][PADDED_LINE_VECTORS], high[TILE_HEIGHT][PADDED_LINE_VECTORS];
    u16v band[2][COLUMN]; /* on its way into that pass */
} Halves;

/* A filter has `reach` weights on each side of the middle. These two are for one pair of samples,
 * in the first or the second of its outputs. */
INLINE u16v weights_of(int reach, int pair, int output) {
    /* From the middle outwards. 43728 would not fit a signed lane, so that filter is halved. */
    static const int16_t sides[MOST_REACH + 1][MOST_REACH + 2] = {
        [8] = {7784, 7455, 6547, 5274, 3896, 2640, 1640, 935, 489},
        [4] = {14692, 12590, 7925, 3663, 1244},
        [2] = {26386, 16004, 3571},
        [1] = {43728 / 2, 10904 / 2},
    };
    int first = 2 * pair - output - reach;
    return two_weights(sides[reach][most(first, -first)], sides[reach][most(first + 1, -first - 1)]);
}

/* Filters two runs of centred pairs, `step` bytes apart: sums[run][output], plus `round`.
 * A round of STILL_CENTRED leaves them 2^31 low, and saves an addition. */
INLINE void filter_pairs(int reach, const void *first, const void *second, int step,
                         uint32_t round, u32v sums[2][2]) {
    int is_halved = reach == 1;
    u32v start = all32((CENTRING_LOSS + round) >> is_halved);
    u32v a = start, b = start, c = start, d = start;
    UNROLLED for (int pair = 0; pair <= reach; pair++) {
        u16v one = in_register(load((const char *)first + pair * step));
        u16v other = in_register(load((const char *)second + pair * step));
        u16v here = weights_of(reach, pair, 0), next = weights_of(reach, pair, 1);
        a = dot(a, one, here);
        b = dot(b, one, next);
        c = dot(c, other, here);
        d = dot(d, other, next);
    }
    sums[0][0] = a << is_halved;
    sums[0][1] = b << is_halved;
    sums[1][0] = c << is_halved;
    sums[1][1] = d << is_halved;
}

/* Rows y and y + 1 of one band: sums[odd column][row]. */
INLINE void filter_down(int reach, const u16v *band, int y, uint32_t round, u32v sums[2][2]) {
    filter_pairs(reach, band + y, band + y + 1, 2 * BYTES, round, sums);
}

/* One vector of columns, from two lines: sums[line][odd column]. */
INLINE void filter_across(int reach, const u16v *one, const u16v *other, uint32_t round,
                          u32v sums[2][2]) {
    filter_pairs(reach, one, other, PAIR_BYTES, round, sums);
}

INLINE int bands_of(Place tile, int reach) { return vectors_for(tile.width + 2 * reach, LANES16); }

/* The columns that the lanes of a result stand for. */
INLINE i32v columns_of(int vector) { return lane_numbers() * 2 + (vector / 2 * LANES16 + vector % 2); }

/* Pictures are mirrored at their edges, which are not repeated. */
INLINE int mirrored(int place, int size) { return place < 0 ? -place : most(0, least(place, 2 * size - 2 - place)); }

static void read_tile(Samples *samples, Plane plane, int is_8_bit, Place tile, int reach) {
    int first = tile.x - reach, end = tile.x + tile.width + reach;
    int from = most(first, 0), to = least(end, tile.picture_width);
    u16v lines[2][LINE_VECTORS];
    lines[0][bands_of(tile, reach) - 1] = lines[1][bands_of(tile, reach) - 1] = (u16v){0};
    for (int y = 0; y < tile.height + 2 * reach; y += 2) {
        for (int n = 0; n < 2; n++) {
            int ahead = least(tile.y - reach + y + n + ROWS_AHEAD, tile.picture_height - 1);
            prefetch(samples_of(plane, ahead), from, to, is_8_bit);
            const void *row = samples_of(plane, mirrored(tile.y - reach + y + n, tile.picture_height));
            uint16_t *line = (uint16_t *)lines[n];
            if (is_8_bit)
                copy_samples(line + from - first, row, from, to, 1);
            else
                copy_samples(line + from - first, row, from, to, 0);
            for (int x = first; x < from; x++) line[x - first] = sample_at(row, -x, is_8_bit);
            for (int x = to; x < end; x++) line[x - first] = sample_at(row, 2 * to - 2 - x, is_8_bit);
        }
        for (int band = 0; band < bands_of(tile, reach); band++) {
            u32v upper = (u32v)lines[0][band], lower = (u32v)lines[1][band];
            samples->bands[band][y] = centred(low_halves(upper, lower));
            samples->bands[band][y + 1] = centred(high_halves(upper, lower));
        }
    }
}

/* How many vectors of each band read_tile() has filled. */
INLINE int rows_of(Place tile, int reach) { return (tile.height + 1) / 2 * 2 + 2 * reach; }

INLINE Place tile_at(int x, int y, int width, int height) {
    return (Place){x, y, least(TILE_WIDTH, width - x), least(TILE_HEIGHT, height - y), width, height};
}
