#include "runtime/cuda/symbols.h"

#include <dlfcn.h>
#include <string.h>

Status symbols_load(const char *library, const Symbol *symbols, int count) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return FAIL(SINTER_NO_DEVICE, "%s", dlerror());
    for (int i = 0; i < count; i++) {
        void *function = dlsym(handle, symbols[i].name);
        if (!function)
            return FAIL(SINTER_NO_DEVICE, "%s is too old: it lacks %s", library, symbols[i].name);
        memcpy(symbols[i].field, &function, sizeof function);
    }
    return SINTER_OK;
}
