#include "lua/command/audio.h"

#include "ir/shared.h"
#include "runtime/file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_FRAMES = 4096, LOWEST_RATE = 1000, HIGHEST_RATE = 1000000 };

/* A program that writes WAV to a pipe cannot know the length, and claims at least this. */
enum { UNKNOWN_BYTES = 0x7fff0000, LEAST_HEADER_BYTES = 44 };

/* A file without samples has less than this after its header. */
enum { MOST_TRAILER_BYTES = 8192 };

/* What a WAV's header says of its samples, or 0. RF64 says it in a chunk of its own. */
static int64_t claimed_bytes(const Audio *audio) {
    int64_t sizes[2] = {}; /* of the file, and of the samples */
    bool is_rf64 = (audio->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_RF64;
    SF_CHUNK_INFO chunk = {.id_size = 4, .datalen = sizeof sizes, .data = sizes};
    memcpy(chunk.id, is_rf64 ? "ds64" : "data", sizeof "data");
    const SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(audio->file, &chunk);
    if (!found || (is_rf64 ? sf_get_chunk_data : sf_get_chunk_size)(found, &chunk) != SF_ERR_NO_ERROR)
        return 0;
    return is_rf64 ? sizes[1] : chunk.datalen < UNKNOWN_BYTES ? chunk.datalen : 0;
}

/* libsndfile takes such a file for a shorter one, and says nothing. It stands at the first sample, unless it
 * has read on to start a decoder, or past a CAF's count of edits. */
static bool is_cut_wav(const Audio *audio, int64_t file_bytes) {
    int format = audio->info.format;
    bool is_at_start =
        (format & SF_FORMAT_SUBMASK) <= SF_FORMAT_DOUBLE && (format & SF_FORMAT_TYPEMASK) != SF_FORMAT_CAF;
    int64_t header_bytes = is_at_start ? lseek(audio->descriptor, 0, SEEK_CUR) : LEAST_HEADER_BYTES;
    return claimed_bytes(audio) > file_bytes - header_bytes;
}

static bool has_uncounted_samples(const Audio *audio) {
    char rest[MOST_TRAILER_BYTES];
    size_t found = 0;
    for (ssize_t count = audio->info.frames == 0; count > 0 && found < sizeof rest;
         found += (size_t)larger(count, 0))
        count = read(audio->descriptor, rest, sizeof rest - found);
    return found == sizeof rest;
}

/* For the causes that libsndfile would call an unknown format. */
static Status check_has_contents(const char *path) {
    Bytes contents;
    TRY(file_map(path, &contents));
    file_unmap(contents);
    return contents.size ? SINTER_OK : FAIL(SINTER_BAD_FILE, "%s: the file is empty", path);
}

Status audio_open(Arena *arena, const char *path, Audio *out_audio) {
    *out_audio = (Audio){.arena = arena, .path = path};
    struct stat facts;
    bool is_file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
    if (is_file)
        TRY(check_has_contents(path));
    out_audio->descriptor = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (out_audio->descriptor < 0)
        return FAIL(SINTER_IO, "%s: cannot open: %s", path, strerror(errno));
    out_audio->file = sf_open_fd(out_audio->descriptor, SFM_READ, &out_audio->info, true);
    if (!out_audio->file)
        return FAIL(sf_error(nullptr) == SF_ERR_SYSTEM ? SINTER_IO : SINTER_BAD_FILE,
                    "%s: cannot read it as audio: %s", path, sf_strerror(nullptr));
    if (out_audio->info.samplerate < LOWEST_RATE || out_audio->info.samplerate > HIGHEST_RATE)
        return FAIL(SINTER_UNSUPPORTED, "%s: its rate of %d Hz is not from %d to %d", path,
                    out_audio->info.samplerate, LOWEST_RATE, HIGHEST_RATE);
    if (has_uncounted_samples(out_audio))
        return FAIL(SINTER_BAD_FILE, "%s: its header counts no samples, as an interrupted recording's does",
                    path);
    if (is_file && is_cut_wav(out_audio, facts.st_size))
        out_audio->damage = "it is shorter than its header says";
    out_audio->piece = NEW(arena, float, (int64_t)PIECE_FRAMES * out_audio->info.channels);
    return SINTER_OK;
}

static void note_damage(Audio *audio, const char *damage) {
    audio->damage = audio->damage ? audio->damage : damage;
}

/* The resampler's source: the mean of the channels. */
static size_t next_piece(void *user, soxr_in_t *out_samples, size_t most) {
    Audio *audio = user;
    int channels = audio->info.channels;
    sf_count_t frames = sf_readf_float(audio->file, audio->piece, smaller((int64_t)most, PIECE_FRAMES));
    if (sf_error(audio->file))
        note_damage(audio, "part of it cannot be decoded");
    for (sf_count_t frame = 0; frame < frames; frame++) {
        float sum = 0;
        for (int channel = 0; channel < channels; channel++)
            sum += audio->piece[frame * channels + channel];
        if (!isfinite(sum))
            note_damage(audio, "some samples are not finite, and counted as silence");
        audio->piece[frame] = isfinite(sum) ? sum / (float)channels : 0;
    }
    audio->frames_read += frames;
    *out_samples = audio->piece;
    return (size_t)frames;
}

static Status resampler_status(const Audio *audio, soxr_error_t error) {
    return error ? FAIL(SINTER_UNSUPPORTED, "%s: cannot resample it: %s", audio->path, error) : SINTER_OK;
}

Status audio_set_rate(Audio *audio, int rate) {
    soxr_error_t error;
    audio->resampler = soxr_create(audio->info.samplerate, rate, 1, &error, nullptr, nullptr, nullptr);
    TRY(resampler_status(audio, error));
    return resampler_status(audio, soxr_set_input_fn(audio->resampler, next_piece, audio, PIECE_FRAMES));
}

Status audio_read(Audio *audio, float *samples, int64_t count, int64_t *out_count) {
    *out_count = (int64_t)soxr_output(audio->resampler, samples, (size_t)count);
    return resampler_status(audio, soxr_error(audio->resampler));
}

Status audio_check_whole(const Audio *audio) {
    if (!audio->damage)
        return SINTER_OK;
    return FAIL(SINTER_BAD_FILE, "%s is damaged: %s; %.1f s of it were read", audio->path, audio->damage,
                (double)audio->frames_read / audio->info.samplerate);
}

void audio_close(Audio *audio) {
    soxr_delete(audio->resampler);
    if (audio->file)
        sf_close(audio->file);
}
