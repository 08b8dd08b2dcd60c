// Streams, events and host functions. Since work is done when it is issued, there is never anything to wait for.
#include "conformance/driver/cuda/report.h"

#include <time.h>

enum { PER_THREAD_STREAM = 2 }; // The handles up to this one are the default streams.
enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5, DISABLE_TIMING = 2 };

typedef struct {
    unsigned flags;
    int priority;
} stream_state;

typedef struct {
    unsigned flags;
    bool is_recorded;
    struct timespec time;
} event_state;

static bool is_default(const void *stream) { return (uintptr_t)stream <= PER_THREAD_STREAM; }

int cf_check_stream(const void *stream) {
    CF_ENTER();
    return is_default(stream) ? CU_SUCCESS : cf_handle_check(CF_STREAM, stream);
}

int cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = LEAST_PRIORITY;
    if (greatest) *greatest = GREATEST_PRIORITY;
    return CU_SUCCESS;
}

int cuStreamCreateWithPriority(void **out, unsigned flags, int priority) {
    CF_ENTER();
    if (!out) return CU_ERROR_INVALID_VALUE;
    stream_state *stream = *out = cf_handle_new(CF_STREAM, sizeof *stream);
    if (!stream) return CU_ERROR_OUT_OF_MEMORY;
    *stream = (stream_state){flags, CF_MAX(GREATEST_PRIORITY, CF_MIN(priority, LEAST_PRIORITY))};
    return CU_SUCCESS;
}
int cuStreamCreate(void **out, unsigned flags) { return cuStreamCreateWithPriority(out, flags, 0); }

int cuStreamDestroy_v2(void *stream) {
    CF_ENTER();
    return cf_handle_free(CF_STREAM, stream);
}
int cuStreamDestroy(void *stream) { return cuStreamDestroy_v2(stream); }

int cuStreamGetFlags(void *stream, unsigned *flags) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(flags, is_default(stream) ? 0 : ((stream_state *)stream)->flags);
}

int cuStreamGetPriority(void *stream, int *priority) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(priority, is_default(stream) ? 0 : ((stream_state *)stream)->priority);
}

int cuStreamGetId(void *stream, uint64_t *id) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(id, (uintptr_t)stream);
}

int cuStreamGetDevice(void *stream, int *device) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(device, 0);
}

int cuStreamGetCtx(void *stream, void **context) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(context, cf_current_context());
}

int cuStreamGetCtx_v2(void *stream, void **context, void **green_context) {
    if (green_context) *green_context = NULL;
    return cuStreamGetCtx(stream, context);
}

// A stream's attributes are hints for the caches and the scheduler.
int cuStreamSetAttribute(void *stream, int attribute, const void *value) { return cf_check_stream(stream); }
int cuStreamAttachMemAsync(void *stream, cu_address address, size_t size, unsigned flags) {
    return cf_check_stream(stream);
}

int cuStreamSynchronize(void *stream) {
    CF_TRY(cf_check_stream(stream));
    return cuCtxSynchronize();
}
int cuStreamQuery(void *stream) { return cuStreamSynchronize(stream); }

int cuStreamWaitEvent(void *stream, void *event, unsigned flags) {
    CF_ENTER();
    CF_TRY(cf_check_stream(stream));
    return cf_handle_check(CF_EVENT, event);
}

// Capturing cannot begin, so no stream is ever capturing.
int cuStreamIsCapturing(void *stream, int *status) {
    CF_TRY(cf_check_stream(stream));
    return CF_GIVE(status, 0);
}

int cuStreamGetCaptureInfo_v2(void *stream, int *status, uint64_t *id, void *graph, void *nodes, size_t *count) {
    return cuStreamIsCapturing(stream, status);
}

int cuStreamGetCaptureInfo_v3(void *stream, int *status, uint64_t *id, void *graph, void *nodes, void *edges,
                              size_t *count) {
    return cuStreamIsCapturing(stream, status);
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    static _Thread_local int current;
    if (!mode) return CU_ERROR_INVALID_VALUE;
    const int previous = current;
    current = *mode;
    *mode = previous;
    return CU_SUCCESS;
}

// The program's function runs without the lock, since it may wait for another thread.
int cuLaunchHostFunc(void *stream, cu_host_function *function, void *data) {
    CF_TRY(cf_check_stream(stream));
    if (!function) return CU_ERROR_INVALID_VALUE;
    function(data);
    return CU_SUCCESS;
}

int cuStreamAddCallback(void *stream, cu_stream_callback *callback, void *data, unsigned flags) {
    CF_TRY(cf_check_stream(stream));
    if (!callback || flags) return CU_ERROR_INVALID_VALUE;
    callback(stream, cuCtxSynchronize(), data);
    return CU_SUCCESS;
}

int cuStreamWriteValue32_v2(void *stream, cu_address address, uint32_t value, unsigned flags) {
    return cuMemcpyHtoDAsync_v2(address, &value, sizeof value, stream);
}

int cuStreamWriteValue64_v2(void *stream, cu_address address, uint64_t value, unsigned flags) {
    return cuMemcpyHtoDAsync_v2(address, &value, sizeof value, stream);
}

int cuEventCreate(void **out, unsigned flags) {
    CF_ENTER();
    if (!out) return CU_ERROR_INVALID_VALUE;
    event_state *event = *out = cf_handle_new(CF_EVENT, sizeof *event);
    if (!event) return CU_ERROR_OUT_OF_MEMORY;
    event->flags = flags;
    return CU_SUCCESS;
}

int cuEventDestroy_v2(void *event) {
    CF_ENTER();
    return cf_handle_free(CF_EVENT, event);
}
int cuEventDestroy(void *event) { return cuEventDestroy_v2(event); }

int cuEventRecord(void *handle, void *stream) {
    CF_ENTER();
    CF_TRY(cuStreamWaitEvent(stream, handle, 0));
    event_state *event = handle;
    event->is_recorded = true;
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    return CU_SUCCESS;
}
int cuEventRecordWithFlags(void *event, void *stream, unsigned flags) { return cuEventRecord(event, stream); }

int cuEventSynchronize(void *event) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_EVENT, event));
    return cf_wait();
}
int cuEventQuery(void *event) { return cuEventSynchronize(event); }

static bool has_time(const event_state *event) {
    return !cf_handle_check(CF_EVENT, event) && event->is_recorded && !(event->flags & DISABLE_TIMING);
}

// It is the time that the emulation took.
int cuEventElapsedTime_v2(float *milliseconds, void *start_event, void *end_event) {
    CF_ENTER();
    const event_state *start = start_event, *end = end_event;
    if (!has_time(start) || !has_time(end)) return CU_ERROR_INVALID_HANDLE;
    cf_gpu.tally->read_times = true;
    return CF_GIVE(milliseconds, (float)(1e3 * (double)(end->time.tv_sec - start->time.tv_sec) +
                                         1e-6 * (double)(end->time.tv_nsec - start->time.tv_nsec)));
}
int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
