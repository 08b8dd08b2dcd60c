// TMA's modes and small types. Each expected box is worked out from the PTX manual.
#include "interp/device/device.h"
#include "tests/support/support.h"

enum { BYTES = 2048, TENSOR = 1 << 20, IMAGE = 2 << 20, UNTOUCHED = 0xee };
enum { U32 = 2, PACKED_FOURS = 13, PADDED_FOURS, SIXES };

// `box` starts as the image, and ends in it. A line that loads must bring the bytes that the mbarrier expects.
#define KERNEL                                                                                                         \
    ".version 8.8\n.target sm_100a\n.address_size 64\n.entry k(.param .align 64 .b8 given[128]) {\n"                   \
    ".shared .align 1024 .b8 box[2048]; .shared .align 8 .b64 bar; .reg .pred p; .reg .b64 map, image;\n"              \
    "cvta.param.u64 map, given; mov.u64 image, %d; mbarrier.init.shared.b64 [bar], 1;\n"                               \
    "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 2048;\n"                                                           \
    "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [box], [image], 2048, [bar];\n"                     \
    "filled: mbarrier.try_wait.parity.shared.b64 p, [bar], 0; @!p bra filled;\n"                                       \
    "mbarrier.arrive.expect_tx.shared.b64 _, [bar], %d;\ncp.async.bulk.tensor.%s;\n"                                   \
    "copied: mbarrier.try_wait.parity.shared.b64 p, [bar], 1; @!p bra copied;\n"                                       \
    "cp.async.bulk.global.shared::cta.bulk_group [image], [box], 2048;\n"                                              \
    "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n}\n"
#define LOAD ".shared::cta.global.mbarrier::complete_tx::bytes [box], "
#define STORE ".global.shared::cta.bulk_group "

typedef union {
    uint8_t bytes[BYTES];
    uint32_t words[BYTES / 4];
} memory;
static memory tensor, image;
static cf_error error;

static void start(void) {
    for (uint32_t i = 0; i < CF_COUNT(tensor.words); i++) tensor.words[i] = i + 1;
    memset(&image, UNTOUCHED, sizeof image);
}

static bool copies(cf_ptx_tensor_map map, int loaded_bytes, const char *line) {
    const cf_ptx_region regions[] = {{"tensor", TENSOR, &tensor, BYTES}, {"image", IMAGE, &image, BYTES}};
    const char *text = test_format(KERNEL, IMAGE, loaded_bytes, line);
    uint8_t encoded[CF_PTX_TENSOR_MAP_SIZE];
    map.address = TENSOR;
    if (!cf_ptx_tensor_map_encode(&map, encoded, &error)) return false;
    cf_ptx_device *device = cf_ptx_device_open(&error);
    cf_ptx_module *module = cf_ptx_device_load(device, text, strlen(text), "ptx", (cf_ptx_options){0}, &error);
    ck_assert_msg(module, "%s", error.message);
    const cf_ptx_launch launch = {.entry = cf_ptx_entry_find(module, NULL, &error),
                                  .target = cf_target_find("sm_100", CF_NOWHERE, &error),
                                  .grid = {1, 1, 1},
                                  .block = {1, 1, 1},
                                  .arguments = &(cf_ptx_argument){encoded, sizeof encoded},
                                  .argument_count = 1,
                                  .regions = regions,
                                  .region_count = CF_COUNT(regions)};
    static cf_ptx_report report;
    const bool ran = cf_ptx_device_launch(device, module, &launch, &report, &error);
    cf_ptx_device_close(device);
    return ran;
}

static void copy(cf_ptx_tensor_map map, int loaded_bytes, const char *line) {
    ck_assert_msg(copies(map, loaded_bytes, line), "%s", error.message);
}

// The first word of each chunk of the image.
static void assert_chunks(const char *expected, size_t count) {
    cf_text found = {0};
    for (size_t i = 0; i < count; i++) cf_append(&found, "%s%" PRIu32, i ? " " : "", image.words[4 * i]);
    ck_assert_str_eq(found.text, expected);
}

static const cf_ptx_tensor_map rows = {.type = U32, .rank = 2, .sizes = {8, 10}, .strides = {32}, .box = {4, 1}};

START_TEST(a_gather_takes_four_rows_and_zeros_outside) {
    start();
    copy(rows, 64, "2d.tile::gather4" LOAD "[map, {4, 2, -1, 9, 10}], [bar]");
    assert_chunks("21 0 77 0", 4);
}
END_TEST

START_TEST(a_scatter_leaves_out_rows_that_are_outside) {
    start();
    for (uint32_t i = 0; i < 16; i++) image.words[i] = 100 + i;
    copy(rows, 0, "2d.tile::scatter4" STORE "[map, {4, 3, 10, 0, 9}], [box]");
    image = tensor;
    assert_chunks("1 108 9 13 17 21 25 100", 8);
    ck_assert_uint_eq(tensor.words[76], 112);
    ck_assert_uint_eq(tensor.words[84], 85);
}
END_TEST

// Two images of 2 x 3 pixels, with a border of one. Pixel (n, h, w) starts with 1 + 24n + 12h + 4w.
static const cf_ptx_tensor_map pixels = {.type = U32,
                                         .rank = 4,
                                         .sizes = {4, 3, 2, 2},
                                         .strides = {16, 48, 96},
                                         .box = {4, 9},
                                         .mode = CF_MAP_OF_PIXELS,
                                         .lower_corner = {-1, -1},
                                         .upper_corner = {-1, -1}};

START_TEST(im2col_runs_through_the_filters_places_and_on_to_the_next_image) {
    start();
    copy(pixels, 144, "4d.im2col" LOAD "[map, {0, 0, -1, 0}], [bar], {2, 1}");
    assert_chunks("9 0 17 21 0 29 33 0 41", 9);
    cf_ptx_tensor_map strided = pixels;
    strided.element_strides[1] = 2;
    copy(strided, 144, "4d.im2col" LOAD "[map, {0, -1, -1, 0}], [bar], {1, 1}");
    assert_chunks("1 9 13 21 25 33 37 45 0", 9);
}
END_TEST

START_TEST(im2col_stores_pixels) {
    start();
    for (uint32_t i = 0; i < 36; i++) image.words[i] = 100 + i;
    cf_ptx_tensor_map inner = pixels;
    inner.lower_corner[0] = 1;
    inner.lower_corner[1] = inner.upper_corner[0] = inner.upper_corner[1] = 0;
    inner.box[1] = 3;
    copy(inner, 0, "4d.im2col_no_offs" STORE "[map, {0, 2, 0, 0}], [box]");
    image = tensor;
    assert_chunks("1 5 100 13 104 108 25", 7);
}
END_TEST

START_TEST(small_elements_are_padded_in_each_chunk) {
    static const struct { uint32_t type, held; } types[] = {{PACKED_FOURS, 16}, {PADDED_FOURS, 8}, {SIXES, 12}};
    const uint32_t held = types[_i].held, row_bytes = types[_i].type == SIXES ? 96 : 64;
    start();
    copy((cf_ptx_tensor_map){.type = types[_i].type, .rank = 2, .sizes = {256, 4}, .strides = {256}, .box = {128, 2}},
         2 * (int)row_bytes, "2d" LOAD "[map, {128, 1}], [bar]");
    for (size_t chunk = 0; chunk < 2 * row_bytes / held; chunk++) {
        const size_t from = (1 + chunk * held / row_bytes) * 256 + row_bytes + chunk * held % row_bytes;
        ck_assert_mem_eq(image.bytes + 16 * chunk, tensor.bytes + from, held);
        for (size_t i = held; i < 16; i++) ck_assert_uint_eq(image.bytes[16 * chunk + i], UNTOUCHED);
    }
}
END_TEST

START_TEST(a_store_packs_the_low_six_bits_of_each_byte) {
    start();
    image.words[0] = 0xc4c3c2c1; // 1 + (2 << 6) + (3 << 12) + (4 << 18) is 0x103081.
    copy((cf_ptx_tensor_map){.type = SIXES, .rank = 1, .sizes = {128}, .box = {128}}, 0,
         "1d" STORE "[map, {0}], [box]");
    ck_assert_uint_eq(tensor.words[0] & 0xffffff, 0x103081);
    ck_assert_uint_eq(tensor.words[24], 25);
}
END_TEST

// The manual's tables give the second line as 2 3 0 1 6 7 4 5, and as 4 5 6 7 0 1 2 3.
START_TEST(wider_atoms_move_together) {
    cf_ptx_tensor_map lines = {
        .type = U32, .rank = 2, .sizes = {32, 2}, .strides = {128}, .box = {32, 2}, .swizzle = 4};
    start();
    copy(lines, 256, "2d" LOAD "[map, {0, 0}], [bar]");
    assert_chunks("1 5 9 13 17 21 25 29 41 45 33 37 57 61 49 53", 16);
    lines.swizzle = 6;
    copy(lines, 256, "2d" LOAD "[map, {0, 0}], [bar]");
    assert_chunks("1 5 9 13 17 21 25 29 49 53 57 61 33 37 41 45", 16);
}
END_TEST

START_TEST(a_map_of_tf32_rounds_ties_to_even) {
    enum { TF32 = 11 };
    const uint32_t given[] = {0x3f801000, 0x3f803000, 0xbf801001, 0x7f7fffff},
                   rounded[] = {0x3f800000, 0x3f804000, 0xbf802000, 0x7f800000};
    start();
    memcpy(&tensor, given, sizeof given);
    copy((cf_ptx_tensor_map){.type = TF32, .rank = 1, .sizes = {4}, .box = {4}}, 16, "1d" LOAD "[map, {0}], [bar]");
    ck_assert_mem_eq(&image, rounded, sizeof rounded);
}
END_TEST

START_TEST(a_map_serves_only_its_mode) {
    start();
    ck_assert(!copies(pixels, 144, "4d" LOAD "[map, {0, 0, 0, 0}], [bar]"));
    assert_contains(error.message, "made for another mode");
    cf_ptx_tensor_map far = pixels;
    far.lower_corner[0] = -129;
    ck_assert(!copies(far, 0, ""));
    assert_contains(error.message, "corners from -128 to 127");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, a_gather_takes_four_rows_and_zeros_outside);
    tcase_add_test(tests, a_scatter_leaves_out_rows_that_are_outside);
    tcase_add_test(tests, im2col_runs_through_the_filters_places_and_on_to_the_next_image);
    tcase_add_test(tests, im2col_stores_pixels);
    tcase_add_loop_test(tests, small_elements_are_padded_in_each_chunk, 0, 3);
    tcase_add_test(tests, a_store_packs_the_low_six_bits_of_each_byte);
    tcase_add_test(tests, wider_atoms_move_together);
    tcase_add_test(tests, a_map_of_tf32_rounds_ties_to_even);
    tcase_add_test(tests, a_map_serves_only_its_mode);
    return true;
}
