/* sinter profile: where the time of one entry goes. */
#include "lua/command/describe.h"
#include "lua/command/effort.h"
#include "lua/command/output.h"
#include "lua/command/trial.h"
#include "runtime/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_REPEATS = 9, BISECTIONS = 40 };

/* Of its time alone, what a launch keeps however much the others overlap it. */
static const double LEAST_KEPT = 0.1;

/* Launches of one kernel, on one grid, for the same script lines. */
typedef struct Group {
    const Work *work;
    int count;
    double microseconds, alone_microseconds; /* of them all */
    Effort effort;                           /* a node's is shared among its launches by their times */
} Group;

typedef struct Profile {
    Trial trial;
    int repeats;
    const Program *bucket;
    Works works;
    LIST(Group) groups;       /* costliest first */
    double *alone, *in_graph; /* microseconds, by launch */
    double serial_microseconds, replay_microseconds;
    Effort limit; /* in a second */
} Profile;

/* The median time of each launch alone, and the time of the whole graph. */
static Status measure(Profile *profile) {
    Command *command = profile->trial.command;
    int64_t count = profile->works.count, repeats = profile->repeats;
    double *samples = NEW(&command->arena, double, count *repeats);
    profile->alone = NEW(&command->arena, double, count);
    for (int round = 0; round < repeats; round++) {
        TRY(context_time_launches(command->context, profile->alone));
        for (int i = 0; i < count; i++)
            samples[i * repeats + round] = profile->alone[i];
    }
    for (int i = 0; i < count; i++) {
        profile->alone[i] = median(&samples[i * repeats], profile->repeats);
        profile->serial_microseconds += profile->alone[i];
    }
    return sinter_context_time_replays(command->context, profile->repeats, &profile->replay_microseconds);
}

static double deduct(const Profile *profile, double overhead) {
    double total = 0;
    for (int i = 0; i < profile->works.count; i++)
        total += profile->in_graph[i] = fmax(profile->alone[i] - overhead, LEAST_KEPT * profile->alone[i]);
    return total;
}

/* A launch alone pays for an event and overlaps nothing, which costs each about the same. So take off the one
 * amount that leaves the graph's time. Scaling does the rest, as when a long graph runs at a lower clock. */
static void fit_to_graph(Profile *profile) {
    profile->in_graph = NEW(&profile->trial.command->arena, double, profile->works.count);
    double low = 0, high = profile->serial_microseconds;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(deduct(profile, middle) > profile->replay_microseconds ? &low : &high) = middle;
    }
    double total = deduct(profile, low);
    for (int i = 0; total > 0 && i < profile->works.count; i++)
        profile->in_graph[i] *= profile->replay_microseconds / total;
}

static Effort launch_effort(const Profile *profile, int index) {
    const Trial *trial = &profile->trial;
    const Node *node = profile->works.items[index].node;
    double node_microseconds = 0;
    for (int i = 0; i < profile->works.count; i++)
        node_microseconds += profile->works.items[i].node == node ? profile->in_graph[i] : 0;
    RunSize run = {trial->dims, trial->call.sequence_count, trial->depth};
    Effort whole = node_effort(&trial->command->arena, node, run);
    double share = node_microseconds > 0 ? profile->in_graph[index] / node_microseconds : 0;
    return (Effort){share * whole.bytes, share * whole.operations};
}

static int costlier_first(const void *left, const void *right) {
    const Group *a = left, *b = right;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? 1 : -1;
    return (a->work > b->work) - (a->work < b->work);
}

static void fold(Profile *profile) {
    Arena *arena = &profile->trial.command->arena;
    int count = profile->works.count;
    const char **texts = NEW(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        const Work *work = &profile->works.items[i];
        texts[i] = arena_printf(arena, "%d %s %s %s",
                                work->launch->kind == LAUNCH_KERNEL ? work->launch->kernel.unit : -1,
                                work_kernel(work), work_grid(arena, work), work_lines(arena, work));
    }
    const int *firsts = first_equals(arena, texts, count);
    int *group_of = NEW(arena, int, count);
    for (int i = 0; i < count; i++) {
        if (firsts[i] == i)
            group_of[i] = LIST_PUSH(arena, profile->groups, (Group){.work = &profile->works.items[i]});
        Group *group = &profile->groups.items[group_of[firsts[i]]];
        group->count++;
        group->microseconds += profile->in_graph[i];
        group->alone_microseconds += profile->alone[i];
        Effort effort = launch_effort(profile, i);
        group->effort.bytes += effort.bytes;
        group->effort.operations += effort.operations;
    }
    if (count)
        qsort(profile->groups.items, (size_t)profile->groups.count, sizeof(Group), costlier_first);
}

static double share_of(const Profile *profile, const Group *group) {
    return profile->replay_microseconds > 0 ? group->microseconds / profile->replay_microseconds : 0;
}

/* In a second. */
static Effort rate_of(const Group *group) {
    double scale = group->microseconds > 0 ? 1e6 / group->microseconds : 0;
    return (Effort){scale * group->effort.bytes, scale * group->effort.operations};
}

/* Gives the rate that is nearer to its limit. */
static void print_group(const Profile *profile, Arena *arena, const Group *group) {
    Effort rate = rate_of(group);
    double memory = rate.bytes / profile->limit.bytes,
           arithmetic = rate.operations / profile->limit.operations;
    printf("%5.1f%% %9.1f %5d %8.2f %5.0f %-7s %4.0f%%  %s", 100 * share_of(profile, group),
           group->microseconds, group->count, group->microseconds / group->count,
           arithmetic > memory ? rate.operations / 1e12 : rate.bytes / 1e9,
           arithmetic > memory ? "TFLOP/s" : "GB/s", 100 * fmax(memory, arithmetic),
           work_kernel(group->work));
    if (group->work->launch->kind == LAUNCH_PRODUCT)
        printf(" %s", work_grid(arena, group->work));
    printf("  %s\n", work_lines(arena, group->work));
}

static void print_table(const Profile *profile, Arena *arena, const char *device) {
    printf("%s on the %s (%.0f GB/s, %.0f TFLOP/s)\n", bucket_title(arena, profile->bucket), device,
           profile->limit.bytes / 1e9, profile->limit.operations / 1e12);
    printf("%d launch%s: %.1f microseconds as a graph, %.1f one by one\n\n", profile->works.count,
           plural(profile->works.count, "es"), profile->replay_microseconds, profile->serial_microseconds);
    puts(" share  total us count  each us          rate limit  kernel and script lines");
    for (int i = 0; i < profile->groups.count; i++)
        print_group(profile, arena, &profile->groups.items[i]);
}

static json_t *profile_json(const Profile *profile, Arena *arena, const char *device) {
    json_t *kernels = json_array();
    for (int i = 0; i < profile->groups.count; i++) {
        const Group *group = &profile->groups.items[i];
        json_t *row =
            json_pack("{sf sf sf si sf sf}", "share", share_of(profile, group), "microseconds",
                      group->microseconds, "alone_microseconds", group->alone_microseconds, "count",
                      group->count, "bytes", group->effort.bytes, "operations", group->effort.operations);
        json_object_update_new(row, work_json(arena, group->work));
        json_array_append_new(kernels, row);
    }
    return json_pack("{ss so sf sf sf sf so}", "device", device, "entry", json_of_text(profile->bucket->name),
                     "serial_microseconds", profile->serial_microseconds, "replay_microseconds",
                     profile->replay_microseconds, "peak_bytes", profile->limit.bytes, "peak_operations",
                     profile->limit.operations, "kernels", kernels);
}

Status profile_command(Command *command) {
    Profile profile = {.trial.command = command, .repeats = DEFAULT_REPEATS};
    const struct poptOption options[] = {
        TIMING_OPTIONS(profile.trial),
        {"repeats", 0, POPT_ARG_INT, &profile.repeats, 0, "measurements to take the median of (9)", "N"},
        POPT_TABLEEND,
    };
    TRY(trial_open(&profile.trial, options));
    if (profile.repeats < 1)
        return usage_error(command, "--repeats must be at least 1");
    if (command->device != SINTER_DEVICE_CUDA)
        return FAIL(SINTER_NO_DEVICE, "profile needs a GPU; `sinter bench` can time the CPU evaluator");
    if (!profile.trial.entry_name && is_language_model(command->plan))
        profile.trial.entry_name = "decode";
    TRY(trial_prepare(&profile.trial, true));
    TRY(trial_run(&profile.trial));
    TRY(command_parse_ir(command));
    Arena *arena = &command->arena;
    profile.bucket = context_newest_program(command->context);
    TRY(bucket_works(arena, command->plan, command->module, profile.bucket, &profile.works));
    TRY(gpu_limits(&profile.limit.bytes, &profile.limit.operations));
    TRY(measure(&profile));
    fit_to_graph(&profile);
    fold(&profile);
    const char *device = device_title(arena, command->device);
    if (profile.trial.json)
        return print_json(profile_json(&profile, arena, device));
    print_table(&profile, arena, device);
    return SINTER_OK;
}
