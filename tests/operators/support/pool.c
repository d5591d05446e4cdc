#include "tests/operators/support/pool.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_JOBS = 256, NO_CASE = -1 };

/* In memory that all the processes share. */
typedef struct Board {
    atomic_int next, passed, failed;
    atomic_bool no_device;
    struct {
        pid_t process;
        int current;
    } workers[MAX_JOBS];
} Board;

typedef struct Pool {
    CaseTexts cases;
    const PoolOptions *options;
    Board *board;
    char folder[256];
} Pool;

typedef struct Path {
    char text[300];
} Path;

static Path weights_path(const Pool *pool, int worker) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%d.gguf", pool->folder, worker);
    return path;
}

static void report_failure(const Pool *pool, CaseText text, const char *cause) {
    if (pool->board->failed++ < pool->options->shown)
        printf("FAILED %s: %s\ncase %s%s\n", text.name, cause, text.name, text.text);
    else
        printf("FAILED %s: %s\n", text.name, cause);
    fflush(stdout);
}

static bool has_work(const Pool *pool) {
    return pool->board->next < pool->cases.count && !pool->board->no_device;
}

/* After a CUDA error the process's context is useless, so the worker makes way for a new one. */
static void work(const Pool *pool, int worker) {
    Board *board = pool->board;
    Path path = weights_path(pool, worker);
    CheckOptions options = pool->options->check;
    options.weights_path = path.text;
    Status status = SINTER_OK;
    for (int i; status != SINTER_DEVICE && has_work(pool) && (i = board->next++) < pool->cases.count;) {
        board->workers[worker].current = i;
        alarm((unsigned)pool->options->seconds);
        status = check_case(pool->cases.items[i], &options);
        if (status == SINTER_OK)
            board->passed++;
        else if (status != SINTER_NO_DEVICE)
            report_failure(pool, pool->cases.items[i], sinter_error_message());
        else if (!atomic_exchange(&board->no_device, true))
            printf("Skipped, for want of a GPU: %s\n", sinter_error_message());
        board->workers[worker].current = NO_CASE;
    }
}

static void start_worker(const Pool *pool, int worker) {
    pool->board->workers[worker].current = NO_CASE;
    fflush(stdout);
    pid_t process = fork();
    if (process == 0) {
        work(pool, worker);
        exit(EXIT_SUCCESS);
    }
    if (process < 0)
        perror("fork");
    pool->board->workers[worker].process = process;
}

static void retire_worker(const Pool *pool, int worker, int status) {
    int current = pool->board->workers[worker].current;
    CaseText between_cases = {"a worker", "\n"};
    if (status != 0)
        report_failure(pool, current == NO_CASE ? between_cases : pool->cases.items[current],
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                           : "the process exited with an error");
    unlink(weights_path(pool, worker).text);
    if (has_work(pool))
        start_worker(pool, worker);
}

static int summarise(const Pool *pool) {
    const Board *board = pool->board;
    if (board->no_device && !board->passed && !board->failed)
        return EXIT_SKIPPED;
    printf("%d of %d cases passed on %s; %d failed\n", board->passed, pool->cases.count,
           pool->options->check.target->name, board->failed);
    return board->passed == pool->cases.count && !board->failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int pool_run(CaseTexts cases, const PoolOptions *options) {
    Pool pool = {.cases = cases, .options = options};
    const char *temporary = getenv("TMPDIR");
    snprintf(pool.folder, sizeof pool.folder, "%s/sinter-operators-XXXXXX", temporary ? temporary : "/tmp");
    pool.board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.board == MAP_FAILED || !mkdtemp(pool.folder)) {
        perror(pool.folder);
        return EXIT_FAILURE;
    }
    int jobs = (int)smaller(smaller(options->jobs, MAX_JOBS), cases.count), status;
    for (int worker = 0; worker < jobs; worker++)
        start_worker(&pool, worker);
    for (pid_t process; (process = wait(&status)) > 0;)
        for (int worker = 0; worker < jobs; worker++)
            if (pool.board->workers[worker].process == process)
                retire_worker(&pool, worker, status);
    rmdir(pool.folder);
    return summarise(&pool);
}
