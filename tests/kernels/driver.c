/* Runs the kernels for a parent process, so that an emulator can stand between them. */

#include <stdio.h>
#include <stdlib.h>

#include "kernels.c"

/* The numbers that test_exact.py sends ahead of each job. */
enum { KERNEL, WIDTH, HEIGHT, DEPTH, PLANE_COUNT, OPTION_COUNT, OPTIONS_BYTES, SUMS_BYTES, HEAD_NUMBERS };
enum { MOST_PLANES = 11 };

static void *received(size_t bytes) {
    void *data = malloc(bytes + 1);
    if (fread(data, 1, bytes, stdin) != bytes) exit(0);
    return data;
}

int main(void) {
    size_t (*kernels[])(const Job *) = {adm, cambi, float_ms_ssim, float_ssim, motion, psnr, vif, xpsnr};
    for (;;) {
        int32_t *head = received(HEAD_NUMBERS * sizeof(int32_t));
        Plane planes[MOST_PLANES];
        Job job = {
            .width = head[WIDTH],
            .height = head[HEIGHT],
            .depth = head[DEPTH],
            .plane_count = head[PLANE_COUNT],
            .option_count = head[OPTION_COUNT],
            .planes = planes,
            .options = received(head[OPTIONS_BYTES]),
            .scratch = NULL,
            .sums = calloc(head[SUMS_BYTES], 1),
        };
        for (int n = 0; n < job.plane_count; n++) {
            int32_t *rows_and_stride = received(2 * sizeof(int32_t));
            planes[n] = (Plane){received((size_t)rows_and_stride[0] * rows_and_stride[1]), rows_and_stride[1]};
            free(rows_and_stride);
        }
        job.scratch = aligned_alloc(SCRATCH_ALIGNMENT, kernels[head[KERNEL]](&job));
        kernels[head[KERNEL]](&job);
        fwrite(job.sums, 1, head[SUMS_BYTES], stdout);
        fflush(stdout);
        for (int n = 0; n < job.plane_count; n++) free((void *)planes[n].samples);
        free(job.scratch);
        free(job.sums);
        free((void *)job.options);
        free(head);
    }
}
