/* Reads a sound file as one channel at a chosen rate, a piece at a time. */
#pragma once

#include "ir/arena.h"

#include <sndfile.h>
#include <soxr.h>

typedef struct Audio {
    Arena *arena;
    const char *path;
    int descriptor; /* which `file` owns */
    SNDFILE *file;
    SF_INFO info;
    soxr_t resampler;
    float *piece;
    int64_t frames_read;
    const char *damage; /* the first that was found; reading goes on as far as it can */
} Audio;

/* The path "-" is standard input. */
Status audio_open(Arena *arena, const char *path, Audio *out_audio);
/* Comes once, before any read. The Audio must not move afterwards. */
Status audio_set_rate(Audio *audio, int rate);
/* Gives fewer than `count` samples only at the end. */
Status audio_read(Audio *audio, float *samples, int64_t count, int64_t *out_count);
/* After the last read: fails if part of the file was damaged or missing. */
Status audio_check_whole(const Audio *audio);
/* Takes a zeroed or half-opened one too. */
void audio_close(Audio *audio);
