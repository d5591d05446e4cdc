/* An entry is a checksum of its key and image, and then the image. */
#include "codegen/cache.h"

#include "runtime/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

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
    Bytes entry;
    if (!folder || file_map(entry_path(arena, folder, key), &entry) != SINTER_OK)
        return false;
    bool sound = entry.size > sizeof(Digest);
    if (sound) {
        size_t size = entry.size - sizeof(Digest);
        *out_image = (Bytes){arena_copy(arena, (const Digest *)entry.data + 1, size), size};
        Digest checksum = digest_extend(key, out_image->data, size);
        sound = !memcmp(entry.data, &checksum, sizeof checksum);
    }
    file_unmap(entry);
    return sound;
}

void cache_store(Arena *arena, const char *folder, Digest key, Bytes image) {
    if (!folder)
        return;
    make_folders(arena, folder);
    Digest checksum = digest_extend(key, image.data, image.size);
    Bytes parts[] = {{&checksum, sizeof checksum}, image};
    (void)file_write(entry_path(arena, folder, key), parts, COUNT_OF(parts));
}
