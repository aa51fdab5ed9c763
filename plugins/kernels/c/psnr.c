/* PSNR: the squared error of one plane, which may be a chroma plane of any size. */

#include "squares.h"

/* planes: the reference and the encodes. sums: a uint64_t for each encode. */
EXPORT size_t psnr(const Job *job) {
    if (!job->scratch) return SCRATCH_ALIGNMENT;
    for (int encode = 1; encode < job->plane_count; encode++) {
        u64v sums = {0};
        for (int y = 0; y < job->height; y++) {
            const void *had = samples_of(job->planes[0], y), *has = samples_of(job->planes[encode], y);
            sums += job->depth == BYTE_DEPTH ? squared_errors(had, has, 0, job->width, job->width, 1)
                                             : squared_errors(had, has, 0, job->width, job->width, 0);
        }
        ((uint64_t *)job->sums)[encode - 1] += total(sums);
    }
    return SCRATCH_ALIGNMENT;
}
