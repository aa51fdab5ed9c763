/* Runs the kernels for a parent process, so that an emulator can stand between them. */

#include <stdio.h>
#include <stdlib.h>

#include "kernels.c"

static void *received(size_t bytes) {
    void *data = malloc(bytes + 1);
    if (fread(data, 1, bytes, stdin) != bytes) exit(0);
    return data;
}

int main(void) {
    size_t (*kernels[])(const Job *) = {adm, cambi, motion, vif};
    for (;;) {
        /* The kernel, the job's five numbers, and the bytes of its options and of its sums. */
        int32_t *head = received(8 * sizeof(int32_t));
        Plane planes[4];
        Job job = {head[1], head[2], head[3], head[4], head[5], planes, received(head[6]), NULL, calloc(head[7], 1)};
        size_t stride = (size_t)job.width << (job.depth > 8);
        for (int n = 0; n < job.plane_count; n++) planes[n] = (Plane){received(stride * job.height), stride};
        job.scratch = aligned_alloc(64, kernels[head[0]](&job));
        kernels[head[0]](&job);
        fwrite(job.sums, 1, head[7], stdout), fflush(stdout);
        for (int n = 0; n < job.plane_count; n++) free((void *)planes[n].samples);
        free(job.scratch), free(job.sums), free((void *)job.options), free(head);
    }
}
