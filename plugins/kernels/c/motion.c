/* Motion: the sum of the blurred difference between two frames of the reference. */

#include "gaussian.h"

enum { MOTION_REACH = 2, BYTE_ROUNDING = 1 << (BYTE_DEPTH - 1) };

/* The difference of two vertical sums needs 33 bits, so each is shifted first. */
INLINE u32v shifted_difference(u32v a, u32v b, int shift) {
    uint32_t rest = (1u << shift) - 1;
    return (a >> shift) - (b >> shift) + (u32v)((i32v)(a & rest) < (i32v)(b & rest));
}

INLINE void blur_difference(Halves *halves, Samples *const frames[2], Place tile, int depth) {
    for (int band = 0; band < bands_of(tile, MOTION_REACH); band++) {
        const u16v *earlier = frames[0]->bands[band], *later = frames[1]->bands[band];
        u16v *change = halves->band[0]; /* at 8 bits, the difference itself fits */
        if (depth == BYTE_DEPTH)
            for (int y = 0; y < rows_of(tile, MOTION_REACH); y++) change[y] = earlier[y] - later[y];
        for (int y = 0; y < tile.height; y += 2) {
            u32v a[2][2], b[2][2];
            uint32_t round = depth == BYTE_DEPTH ? STILL_CENTRED + BYTE_ROUNDING : 1u << (depth - 1);
            filter_down(MOTION_REACH, depth == BYTE_DEPTH ? change : earlier, y, round, a);
            if (depth > BYTE_DEPTH) filter_down(MOTION_REACH, later, y, 0, b);
            UNROLLED for (int row = 0; row < 2; row++) {
                u32v sums[2];
                UNROLLED for (int odd = 0; odd < 2; odd++)
                    sums[odd] = depth == BYTE_DEPTH ? (u32v)((i32v)a[odd][row] >> BYTE_DEPTH)
                                                    : shifted_difference(a[odd][row], b[odd][row], depth);
                halves->low[y + row][band] = centred(low_halves(sums[0], sums[1]));
                halves->high[y + row][band] = high_halves(sums[0], sums[1]); /* signed already */
            }
        }
    }
}

static u32v row_motion(const Halves *halves, int y, int width) {
    u32v sum = {0};
    for (int band = 0; band < vectors_for(width, LANES16); band++) {
        u32v parts[2][2];
        filter_across(MOTION_REACH, &halves->low[y][band], &halves->high[y][band], STILL_CENTRED, parts);
        UNROLLED for (int odd = 0; odd < 2; odd++) {
            u32v of_low = (parts[0][odd] + (CENTRING_LOSS + WEIGHT_ROUNDING)) >> WEIGHT_BITS;
            u32v blurred = of_low + parts[1][odd];
            sum += abs_i32(blurred) & (u32v)(columns_of(2 * band + odd) < width);
        }
    }
    return sum;
}

/* planes: the earlier frame and the later one. sums: one uint64_t. */
EXPORT size_t motion(const Job *job) {
    Scratch scratch = {job->scratch, 0};
    Samples *frames[2];
    for (int n = 0; n < 2; n++) frames[n] = take(&scratch, sizeof(Samples));
    Halves *halves = take(&scratch, sizeof *halves);
    if (!job->scratch) return scratch.used;

    for (int y = 0; y < job->height; y += TILE_HEIGHT) {
        u32v rows[TILE_HEIGHT];
        clear(rows, TILE_HEIGHT);
        for (int x = 0; x < job->width; x += TILE_WIDTH) {
            Place tile = tile_at(x, y, job->width, job->height);
            for (int n = 0; n < 2; n++) read_tile(frames[n], job->planes[n], job->depth == BYTE_DEPTH, tile, MOTION_REACH);
            if (job->depth == BYTE_DEPTH)
                blur_difference(halves, frames, tile, BYTE_DEPTH);
            else
                blur_difference(halves, frames, tile, most(job->depth, LEAST_WIDE_DEPTH));
            for (int row = 0; row < tile.height; row++) rows[row] += row_motion(halves, row, tile.width);
        }
        /* libvmaf keeps a row's sum in 32 bits, which samples out of range can overflow. */
        for (int row = 0; row < TILE_HEIGHT; row++) *(uint64_t *)job->sums += (uint32_t)total(widened_sums(rows[row]));
    }
    return scratch.used;
}
