/* An entry is a checksum of its key and image, and then the image. */
#include "codegen/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_ENTRY_BYTES = 1 << 28 };

Digest digest_of(const void *data, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (Digest){hash.high64, hash.low64};
}

Digest digest_extend(Digest before, const void *data, size_t size) {
    Digest both[] = {before, digest_of(data, size)};
    return digest_of(both, sizeof both);
}

const char *digest_string(Arena *arena, Digest digest) {
    return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

const char *cache_folder(Arena *arena, const char *chosen) {
    const char *folder = chosen ? chosen : setting("SINTER_CACHE");
    if (folder)
        return folder;
    if ((folder = setting("XDG_CACHE_HOME")))
        return arena_printf(arena, "%s/sinter", folder);
    return (folder = setting("HOME")) ? arena_printf(arena, "%s/.cache/sinter", folder) : NULL;
}

void make_folders(Arena *arena, const char *path) {
    char *prefix = arena_printf(arena, "%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
}

static const char *entry_path(Arena *arena, const char *folder, Digest key) {
    return arena_printf(arena, "%s/%s.kernel", folder, digest_string(arena, key));
}

bool cache_load(Arena *arena, const char *folder, Digest key, Bytes *out_image) {
    if (!folder)
        return false;
    const char *path = entry_path(arena, folder, key);
    struct stat info;
    if (stat(path, &info) || info.st_size <= (off_t)sizeof(Digest) || info.st_size > MAX_ENTRY_BYTES)
        return false;
    char *entry = NEW(arena, char, info.st_size);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool whole = read(file, entry, (size_t)info.st_size) == info.st_size;
    close(file);
    *out_image = (Bytes){entry + sizeof(Digest), (size_t)info.st_size - sizeof(Digest)};
    Digest checksum = digest_extend(key, out_image->data, out_image->size);
    return whole && !memcmp(entry, &checksum, sizeof checksum);
}

void cache_store(Arena *arena, const char *folder, Digest key, Bytes image) {
    if (!folder)
        return;
    make_folders(arena, folder);
    const char *path = entry_path(arena, folder, key);
    char *draft = arena_printf(arena, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    Digest checksum = digest_extend(key, image.data, image.size);
    struct iovec parts[] = {{&checksum, sizeof checksum}, {(void *)image.data, image.size}};
    bool whole = writev(file, parts, COUNT_OF(parts)) == (ssize_t)(sizeof checksum + image.size);
    if (close(file) || !whole || rename(draft, path))
        unlink(draft);
}
