// Shared by the tests. Check runs each test in a process of its own, so helpers may keep their memory until it ends.
#pragma once

#include "conformance/case/case.h"

#include <check.h>

#define SHARED_DIR SOURCE_DIR "/../shared"

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier)
#endif
#if defined __SANITIZE_ADDRESS__ || __has_feature(address_sanitizer)
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

// Each test file defines this. It returns false to report the whole file as skipped.
bool add_tests(TCase *tests);
#define ADD_TABLE_TEST(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)CF_COUNT(table))
// These print the reason for a skip.
bool have_shared_data(void);
bool have_nvrtc(void);

cf_arena *test_arena(void);
#define test_format(...) cf_arena_format(test_arena(), &(cf_error){0}, __VA_ARGS__)
#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no '%s' in:\n%.1500s", part, text)

// A seeded stream of random words.
typedef struct {
    uint64_t seed, count;
} stream;
static inline uint64_t next_word(stream *random) { return cf_random_word(random->seed, random->count++, 0); }
static inline size_t next_below(stream *random, size_t limit) { return next_word(random) % limit; }

// A case from YAML text, opened but with no data; NULL and `error` if it is refused.
cf_case *try_open(const char *yaml, cf_isa isa, cf_error *error);
// The same, which must open, with its inputs loaded into memory that the test may change.
cf_case *load_case(const char *yaml, cf_isa isa);
void run_steps(cf_case *test);
cf_case *run_case(const char *yaml, cf_isa isa);
cf_tensor *tensor_of(const cf_case *test, const char *name);
void assert_same_bits(const cf_tensor *want, const cf_tensor *got, const char *context);
// Opening or running must fail with this text in the message or hint.
void assert_refused(const char *yaml, const char *text);

// Runs the inputs of a scalar case that has run on every vector ISA, and requires the same results.
void assert_isas_agree(const char *yaml, const cf_case *scalar);

// Files live in a new, empty folder, which is the current one.
void write_bytes(const char *path, const void *bytes, size_t count);
void write_text(const char *path, const char *text);
char *read_file(const char *path, size_t *out_size);

typedef struct {
    int status;
    const char *output; // Both streams.
} outcome;
// Runs a shell command in which `conform` is the program under test.
outcome shell(const char *format, ...) CF_PRINTF(1);
// The two runners that need no GPU: the PTX executor behind NVRTC, and Mesa's software driver.
#define EMULATED "cuda:emulated"
#define LAVAPIPE "vulkan:llvmpipe"
#define assert_status(result, wanted)                                                                                  \
    ck_assert_msg((result).status == (wanted), "status %d, not %d:\n%.1500s", (result).status, wanted, (result).output)
