/* sinter profile: where the time of one entry goes. */
#include "lua/command/describe.h"
#include "lua/command/output.h"
#include "lua/command/trial.h"
#include "runtime/timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_REPEATS = 9, TABLE_WIDTH = 36 };

/* Launches of one kernel, on one grid, for the same script lines. */
typedef struct Group {
    const Work *work;
    int count;
    double microseconds; /* of them all */
} Group;

typedef struct Profile {
    Trial trial;
    int repeats;
    const Program *bucket;
    Works works;
    LIST(Group) groups; /* costliest first */
    double serial_microseconds, replay_microseconds;
} Profile;

/* The median time of each launch. */
static Status measure(Profile *profile, double *out_microseconds) {
    Command *command = profile->trial.command;
    int64_t count = profile->works.count, repeats = profile->repeats;
    double *samples = NEW(&command->arena, double, count *repeats);
    for (int round = 0; round < repeats; round++) {
        TRY(context_time_launches(command->context, out_microseconds));
        for (int i = 0; i < count; i++)
            samples[i * repeats + round] = out_microseconds[i];
    }
    for (int i = 0; i < count; i++)
        out_microseconds[i] = median(&samples[i * repeats], profile->repeats);
    return sinter_context_time_replays(command->context, profile->repeats, &profile->replay_microseconds);
}

static int costlier_first(const void *left, const void *right) {
    const Group *a = left, *b = right;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? 1 : -1;
    return (a->work > b->work) - (a->work < b->work);
}

static void fold(Profile *profile, const double *microseconds) {
    Arena *arena = &profile->trial.command->arena;
    int count = profile->works.count;
    const char **texts = NEW(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        const Work *work = &profile->works.items[i];
        texts[i] = arena_printf(arena, "%d %s %s %s",
                                work->launch->kind == LAUNCH_KERNEL ? work->launch->kernel.unit : -1,
                                work_kernel(work), work_grid(arena, work), work_ops(arena, work, 0));
    }
    const int *firsts = first_equals(arena, texts, count);
    int *group_of = NEW(arena, int, count);
    for (int i = 0; i < count; i++) {
        if (firsts[i] == i)
            group_of[i] = LIST_PUSH(arena, profile->groups, (Group){.work = &profile->works.items[i]});
        Group *group = &profile->groups.items[group_of[firsts[i]]];
        group->count++;
        group->microseconds += microseconds[i];
        profile->serial_microseconds += microseconds[i];
    }
    if (count)
        qsort(profile->groups.items, (size_t)profile->groups.count, sizeof(Group), costlier_first);
}

static double share_of(const Profile *profile, const Group *group) {
    return profile->serial_microseconds > 0 ? group->microseconds / profile->serial_microseconds : 0;
}

static void print_table(const Profile *profile, Arena *arena, const char *device) {
    printf("%s on the %s\n", bucket_title(arena, profile->bucket), device);
    printf("%d launch%s: %.1f microseconds one by one, %.1f as a graph\n\n", profile->works.count,
           plural(profile->works.count, "es"), profile->serial_microseconds, profile->replay_microseconds);
    puts(" share   total us  count   each us  kernel");
    for (int i = 0; i < profile->groups.count; i++) {
        const Group *group = &profile->groups.items[i];
        printf("%5.1f%% %10.1f %6d %9.2f  %s  (%s)\n%s", 100 * share_of(profile, group), group->microseconds,
               group->count, group->microseconds / group->count, work_kernel(group->work),
               work_grid(arena, group->work), work_ops(arena, group->work, TABLE_WIDTH + 2));
    }
}

static json_t *profile_json(const Profile *profile, Arena *arena, const char *device) {
    json_t *kernels = json_array();
    for (int i = 0; i < profile->groups.count; i++) {
        const Group *group = &profile->groups.items[i];
        json_t *row = json_pack("{sf sf si}", "share", share_of(profile, group), "microseconds",
                                group->microseconds, "count", group->count);
        json_object_update_new(row, work_json(arena, group->work));
        json_array_append_new(kernels, row);
    }
    return json_pack("{ss so sf sf so}", "device", device, "entry", json_of_text(profile->bucket->name),
                     "serial_microseconds", profile->serial_microseconds, "replay_microseconds",
                     profile->replay_microseconds, "kernels", kernels);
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
    double *microseconds = NEW(arena, double, profile.works.count);
    TRY(measure(&profile, microseconds));
    fold(&profile, microseconds);
    const char *device = device_title(arena, command->device);
    if (profile.trial.json)
        return print_json(profile_json(&profile, arena, device));
    print_table(&profile, arena, device);
    return SINTER_OK;
}
