// Streams and events, which are the driver's.
#include "conformance/driver/runtime/runtime.h"

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    return CF_FORWARD(cuCtxGetStreamPriorityRange(least, greatest));
}
int cudaStreamCreate(void **out) { return CF_FORWARD(cuStreamCreate(out, 0)); }
int cudaStreamCreateWithFlags(void **out, unsigned flags) { return CF_FORWARD(cuStreamCreate(out, flags)); }
int cudaStreamCreateWithPriority(void **out, unsigned flags, int priority) {
    return CF_FORWARD(cuStreamCreateWithPriority(out, flags, priority));
}
int cudaStreamDestroy(void *stream) { return CF_FORWARD(cuStreamDestroy_v2(stream)); }
int cudaStreamGetFlags(void *stream, unsigned *flags) { return CF_FORWARD(cuStreamGetFlags(stream, flags)); }
int cudaStreamGetPriority(void *stream, int *priority) { return CF_FORWARD(cuStreamGetPriority(stream, priority)); }
int cudaStreamGetId(void *stream, uint64_t *id) { return CF_FORWARD(cuStreamGetId(stream, id)); }
int cudaStreamGetDevice(void *stream, int *device) { return CF_FORWARD(cuStreamGetDevice(stream, device)); }
int cudaStreamSetAttribute(void *stream, int attribute, const void *value) {
    return CF_FORWARD(cuStreamSetAttribute(stream, attribute, value));
}
int cudaStreamAttachMemAsync(void *stream, cu_address address, size_t size, unsigned flags) {
    return CF_FORWARD(cuStreamAttachMemAsync(stream, address, size, flags));
}
int cudaStreamSynchronize(void *stream) { return CF_FORWARD(cuStreamSynchronize(stream)); }
int cudaStreamQuery(void *stream) { return CF_FORWARD(cuStreamQuery(stream)); }
int cudaStreamWaitEvent(void *stream, void *event, unsigned flags) {
    return CF_FORWARD(cuStreamWaitEvent(stream, event, flags));
}
int cudaStreamAddCallback(void *stream, cu_stream_callback *callback, void *data, unsigned flags) {
    return CF_FORWARD(cuStreamAddCallback(stream, callback, data, flags));
}
int cudaLaunchHostFunc(void *stream, cu_host_function *function, void *data) {
    return CF_FORWARD(cuLaunchHostFunc(stream, function, data));
}

int cudaStreamIsCapturing(void *stream, int *status) { return CF_FORWARD(cuStreamIsCapturing(stream, status)); }
int cudaThreadExchangeStreamCaptureMode(int *mode) { return CF_FORWARD(cuThreadExchangeStreamCaptureMode(mode)); }

// Each form of it starts with the stream and the status, and leaves the rest alone unless the stream is capturing.
int cudaStreamGetCaptureInfo(void *stream, int *status, uint64_t *id, void *graph, void *nodes, void *edges,
                             size_t *count) {
    return cudaStreamIsCapturing(stream, status);
}
int cudaStreamGetCaptureInfo_v2(void *stream, int *status, uint64_t *id, void *graph, void *nodes, size_t *count) {
    return cudaStreamIsCapturing(stream, status);
}
int cudaStreamGetCaptureInfo_v3(void *stream, int *status, uint64_t *id, void *graph, void *nodes, void *edges,
                                size_t *count) {
    return cudaStreamIsCapturing(stream, status);
}

int cudaEventCreate(void **out) { return CF_FORWARD(cuEventCreate(out, 0)); }
int cudaEventCreateWithFlags(void **out, unsigned flags) { return CF_FORWARD(cuEventCreate(out, flags)); }
int cudaEventDestroy(void *event) { return CF_FORWARD(cuEventDestroy_v2(event)); }
int cudaEventRecord(void *event, void *stream) { return CF_FORWARD(cuEventRecord(event, stream)); }
int cudaEventRecordWithFlags(void *event, void *stream, unsigned flags) {
    return CF_FORWARD(cuEventRecordWithFlags(event, stream, flags));
}
int cudaEventSynchronize(void *event) { return CF_FORWARD(cuEventSynchronize(event)); }
int cudaEventQuery(void *event) { return CF_FORWARD(cuEventQuery(event)); }
int cudaEventElapsedTime(float *milliseconds, void *start, void *end) {
    return CF_FORWARD(cuEventElapsedTime_v2(milliseconds, start, end));
}
int cudaEventElapsedTime_v2(float *milliseconds, void *start, void *end) {
    return cudaEventElapsedTime(milliseconds, start, end);
}
