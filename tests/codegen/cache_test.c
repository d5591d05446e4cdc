/* Generated sources: compiling them, and the cache in front of NVRTC. */
#include "codegen/units.h"
#include "runtime/file.h"

#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct Fixture {
    Arena arena;
    char folder[32];
    const char *cache, *target;
    Plan plan;
    uint64_t compiled; /* by the latest call */
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = calloc(1, sizeof *f);
    strcpy(f->folder, "/tmp/sinter-cache-XXXXXX");
    if (!mkdtemp(f->folder))
        return -1;
    f->cache = arena_printf(&f->arena, "%s/not/made/yet", f->folder);
    f->target = "portable";
    return unsetenv("SINTER_DUMP");
}

static int remove_path(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    Fixture *f = *state;
    int result = nftw(f->folder, remove_path, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&f->plan.arena);
    arena_free(&f->arena);
    free(f);
    return result;
}

static void count_compiled(void *user, const char *stage, uint64_t done, uint64_t total) {
    assert_string_equal(stage, "compiling kernels");
    assert_true(done <= total);
    ((Fixture *)user)->compiled = done;
}

static const char *kernel(Fixture *f, const char *expression) {
    return arena_printf(&f->arena,
                        "#include \"kernels/device.cuh\"\n"
                        "extern \"C\" __global__ void fill(float *x) { begin_kernel(); *x = %s; }\n",
                        expression);
}

/* Compiles a kernel for each expression, up to a NULL, into a fresh list of units. */
static Status build(Fixture *f, const char *const *expressions) {
    CompileOptions options = {.cache_folder = f->cache, .progress = {count_compiled, f}};
    TRY(target_find(f->target, &options.target));
    Units units = {.plan = &f->plan, .options = &options, .arena = &f->arena};
    f->plan.units.count = 0;
    f->compiled = 0;
    for (; *expressions; expressions++)
        units_add_source(&units, kernel(f, *expressions));
    return units_compile(&units);
}

#define BUILD(f, ...) build(f, (const char *const[]){__VA_ARGS__, NULL})

static void expect_build(Fixture *f, const char *expression, uint64_t compiled) {
    assert_int_equal(BUILD(f, expression), SINTER_OK);
    assert_int_equal(f->compiled, compiled);
}

static void expect_image(const Fixture *f, Bytes image) {
    assert_int_equal(f->plan.units.items[0].image.size, image.size);
    assert_memory_equal(f->plan.units.items[0].image.data, image.data, image.size);
}

static const char *only_file(Fixture *f, const char *folder) {
    glob_t found;
    assert_int_equal(glob(arena_printf(&f->arena, "%s/*", folder), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = arena_printf(&f->arena, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void hits_give_the_compiled_image(void **state) {
    Fixture *f = *state;
    expect_build(f, "1e-5F", 1);
    Bytes image = f->plan.units.items[0].image;
    assert_int_equal(strlen(image.data) + 1, image.size);
    expect_build(f, "1e-5F", 0);
    expect_image(f, image);
}

static void another_source_or_target_misses(void **state) {
    Fixture *f = *state;
    expect_build(f, "1e-5F", 1);
    expect_build(f, "1e-6F", 1);
    f->target = "sm_90";
    expect_build(f, "1e-5F", 1);
    assert_memory_equal(f->plan.units.items[0].image.data, "\177ELF", 4);
}

static void equal_sources_compile_once(void **state) {
    Fixture *f = *state;
    assert_int_equal(BUILD(f, "1", "2", "1", "3", "2"), SINTER_OK);
    assert_int_equal(f->compiled, 3);
    assert_int_equal(f->plan.units.count, 3);
    assert_non_null(strstr(f->plan.units.items[2].image.data, "1077936128")); /* the bits of 3.0 */
}

static void damaged_entries_are_replaced(void **state) {
    Fixture *f = *state;
    f->target = "sm_90";
    expect_build(f, "1", 1);
    Bytes image = f->plan.units.items[0].image;
    const char *entry = only_file(f, f->cache);
    const off_t whole = (off_t)image.size + 16, lengths[] = {0, 7, whole / 2, whole + 1};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        assert_int_equal(truncate(entry, lengths[i]), 0);
        expect_build(f, "1", 1);
        expect_image(f, image);
    }
    assert_int_equal(truncate(entry, whole / 2) || truncate(entry, whole), 0); /* zeroes the second half */
    expect_build(f, "1", 1);
    expect_build(f, "1", 0);
    expect_image(f, image);
}

static void an_unwritable_cache_only_costs_time(void **state) {
    Fixture *f = *state;
    const char *file = arena_printf(&f->arena, "%s/file", f->folder);
    assert_int_equal(file_write(file, NULL, 0), SINTER_OK);
    f->cache = arena_printf(&f->arena, "%s/cache", file);
    expect_build(f, "1", 1);
    expect_build(f, "1", 1);
}

static void an_error_returns_the_log_and_the_source_can_be_saved(void **state) {
    Fixture *f = *state;
    const char *dump = arena_printf(&f->arena, "%s/dump", f->folder);
    setenv("SINTER_DUMP", dump, 1);
    assert_int_equal(BUILD(f, "no_such_name"), SINTER_INTERNAL);
    assert_non_null(strstr(sinter_error_message(), "\"no_such_name\" is undefined"));

    Bytes saved;
    assert_int_equal(file_map(only_file(f, dump), &saved), SINTER_OK);
    assert_int_equal(saved.size, strlen(kernel(f, "no_such_name")));
    assert_memory_equal(saved.data, kernel(f, "no_such_name"), saved.size);
    file_unmap(saved);
    expect_build(f, "1", 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hits_give_the_compiled_image),        TEST(another_source_or_target_misses),
        TEST(equal_sources_compile_once),          TEST(damaged_entries_are_replaced),
        TEST(an_unwritable_cache_only_costs_time), TEST(an_error_returns_the_log_and_the_source_can_be_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
