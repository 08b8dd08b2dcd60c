// The driver's one GPU. CUDA's calls have no place for a context of ours, so it is global, behind one lock.
//
// Work is done when it is issued, whatever its stream. That is one of the orders that CUDA allows.
#pragma once

#include "conformance/driver/calls.h"
#include "conformance/driver/extensions.h"
#include "conformance/driver/session.h"
#include "interp/base/arena.h"
#include "interp/device/device.h"

#include <jansson.h>

typedef struct {
    cf_ptx_device *device; // NULL before cuInit.
    const cf_target *target;
    cf_isa isa;
    json_t *settings;
    uint64_t seed, budget;
    bool is_strict;
    bool is_quiet;      // The program reports for itself.
    const char *folder; // NULL without a journal.
    const char *save;   // NULL, or the folder for cases.
    json_t *ignored;    // Rules for cf_ignore_rule.
    bool launched_last; // Nothing has waited for the last launch, or come after it, so a dependent one may overlap it.
    cf_tally *tally;
    cf_arena arena;
    cf_error error;
} cf_gpu_state;

extern cf_gpu_state cf_gpu;

int cf_lock(void);
void cf_unlock(const int *held);

// Holds the lock until the end of the block. A thread may take it again.
#define CF_HOLD_LOCK() __attribute__((cleanup(cf_unlock), unused)) const int held = cf_lock()
// The start of nearly every call.
#define CF_ENTER()                                                                                                     \
    CF_HOLD_LOCK();                                                                                                    \
    if (!cf_gpu.device) return CU_ERROR_NOT_INITIALIZED
// Returns a status that is not success.
#define CF_TRY(call)                                                                                                   \
    do {                                                                                                               \
        const int tried = (call);                                                                                      \
        if (tried) return tried;                                                                                       \
    } while (0)
// Stores a call's result, as an expression that is its status.
#define CF_GIVE(out, value) ((out) ? (*(out) = (value), CU_SUCCESS) : CU_ERROR_INVALID_VALUE)

static inline int cf_check_device(int device) { return device ? CU_ERROR_INVALID_DEVICE : CU_SUCCESS; }

// What a program holds is checked before it is followed, so that a destroyed handle is an error and no crash.
typedef enum { CF_CONTEXT, CF_STREAM, CF_EVENT, CF_MODULE, CF_FUNCTION, CF_POOL, CF_BACKING, CF_LINKER } cf_handle_kind;

void *cf_handle_new(cf_handle_kind kind, size_t size); // Zeroed, or NULL.
int cf_handle_check(cf_handle_kind kind, const void *handle);
int cf_handle_free(cf_handle_kind kind, void *handle);

// Of the current context, or else the primary one.
void *cf_current_context(void);
int cf_check_stream(const void *stream);
size_t cf_heap_bytes(void);
