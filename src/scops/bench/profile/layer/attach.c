// Puts the hooks between the program and the driver.
//
// A loader that knows layers calls clInitLayer, because OPENCL_LAYERS names this library. Others, such as that of the
// CUDA toolkit, dispatch straight through the drivers' tables, so the hooks are written into those tables once the
// program has asked for the platforms. To get that far, the library is also named in LD_PRELOAD on Linux, and in
// OCL_ICD_FILENAMES on Windows.
#include "layer.h"

#ifdef _WIN32
#include <windows.h>
#define EXPORT __declspec(dllexport)
#else
#include <dlfcn.h>
#define EXPORT __attribute__((visibility("default")))
#endif

enum { MOST_DRIVERS = 32 };
typedef __typeof__(clGetPlatformIDs) *PlatformLister;

void *hooks[ENTRIES];
const char *record_folder;
int64_t capture_limit;
bool sleeps;

static void *below[ENTRIES]; // the next layer, or the loader's own dispatch
static struct {
    void **table, *original[ENTRIES];
} patched[MOST_DRIVERS];
static _Atomic int patched_count;
static _Thread_local bool came_through_layer;

// A patched driver is called directly, so a command is seen once even if a process has loaders of both kinds.
void **next_table(void *object) {
    for (int i = 0; object && i < patched_count; i++)
        if (patched[i].table == *(void ***)object) return patched[i].original;
    return below[AT_clFinish] || !patched_count ? below : patched[0].original;
}

// Needs the lock.
static void choose_hooks(void) {
    static bool is_done;
    if (is_done) return;
    is_done = true;
    char *capture = copy_of_variable("SCOPS_PROFILE_CAPTURE"), *sleep = copy_of_variable("SCOPS_SLEEP_WAIT");
    record_folder = copy_of_variable("SCOPS_PROFILE_DIR");
    capture_limit = capture ? atoll(capture) : 0;
    sleeps = sleep && !strcmp(sleep, "1");
    free(capture), free(sleep);
    if (record_folder) hook_objects(), hook_programs(), hook_events(), hook_sampling();
    if (record_folder || sleeps) hook_queues(), hook_commands(), hook_waits();
}

// ---- Loaders that know layers

static cl_int note_layer(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    came_through_layer = true;
    return ((PlatformLister)below[AT_clGetPlatformIDs])(room, platforms, count);
}

EXPORT cl_int clGetLayerInfo(QUERY) {
    if (what != CL_LAYER_API_VERSION || (value && size < sizeof(cl_uint))) return CL_INVALID_VALUE;
    if (value) *(cl_uint *)value = CL_LAYER_API_VERSION_100;
    if (needed) *needed = sizeof(cl_uint);
    return CL_SUCCESS;
}

// A process may have several loaders. Any of them can dispatch a call on an object, but each lists its own platforms.
EXPORT cl_int clInitLayer(cl_uint entries, void *const *next, cl_uint *own_entries, void ***own) {
    if (!next || !own_entries || !own || entries < ENTRIES_1_2) return CL_INVALID_VALUE;
    if (!(*own = calloc(ENTRIES, sizeof(void *)))) return CL_INVALID_VALUE;
    *own_entries = MIN(entries, ENTRIES);
    lock();
    choose_hooks();
    memcpy(*own, hooks, sizeof hooks);
    if (!below[AT_clFinish]) {
        memcpy(below, next, *own_entries * sizeof(void *));
        (*own)[AT_clGetPlatformIDs] = (void *)note_layer;
    }
    unlock();
    return CL_SUCCESS;
}

// Khronos's newest loader passes over a layer that lacks these two.
EXPORT cl_int clInitLayerWithProperties(cl_uint entries, void *const *next, cl_uint *own_entries, void ***own,
                                        const void *properties) {
    return clInitLayer(entries, next, own_entries, own);
}

EXPORT cl_int clDeinitLayer(void) { return CL_SUCCESS; }

// ---- Loaders that do not

// An older driver's table is shorter.
static int entries_of(cl_platform_id platform, void **table) {
    char version[256] = "";
    int major = 1, minor = 1;
    ((__typeof__(clGetPlatformInfo) *)table[AT_clGetPlatformInfo])(platform, CL_PLATFORM_VERSION, 255, version, NULL);
    sscanf(version, "OpenCL %d.%d", &major, &minor);
    return major >= 3 ? ENTRIES : major == 2 ? ENTRIES_2_0 : minor >= 2 ? ENTRIES_1_2 : ENTRIES_1_1;
}

static void patch(cl_platform_id platform) {
    void **table = *(void ***)platform;
    if (!memcmp(table, "13LCNEPO", 8)) return; // under cl_khr_icd 2 the loader has the table, and knows layers
    int entries = entries_of(platform, table);
    lock();
    choose_hooks();
    bool is_new = patched_count < MOST_DRIVERS;
    for (int i = 0; i < patched_count; i++) is_new &= patched[i].table != table;
    if (is_new) {
        patched[patched_count].table = table;
        memcpy(patched[patched_count].original, table, entries * sizeof(void *));
        patched_count++;
        for (int i = 0; i < entries; i++)
            if (hooks[i] && table[i] && !overwrite(&table[i], hooks[i])) break;
    }
    unlock();
}

static void patch_unless_layered(PlatformLister list) {
    cl_platform_id platforms[MOST_DRIVERS];
    cl_uint count = 0;
    came_through_layer = false;
    if (list(MOST_DRIVERS, platforms, &count) != CL_SUCCESS || came_through_layer) return;
    for (cl_uint i = 0; i < MIN(count, MOST_DRIVERS); i++) patch(platforms[i]);
}

#ifdef _WIN32
static DWORD WINAPI patch_when_loaded(void *list) {
    patch_unless_layered(list);
    return 0;
}

// The loader takes this library for a driver, finds that it is none, and goes on. The thread waits inside the loader
// until that has found the real drivers, and then patches them while the program makes its context.
EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    static LONG calls;
    HMODULE self, loader;
    DWORD by_address = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    if (InterlockedIncrement(&calls) == 1 && GetModuleHandleExA(by_address, (void *)hooks, &self) &&
        GetModuleHandleExA(by_address, __builtin_return_address(0), &loader)) {
        void *list = (void *)GetProcAddress(loader, "clGetPlatformIDs");
        HANDLE thread = list ? CreateThread(NULL, 0, patch_when_loaded, list, 0, NULL) : NULL;
        if (thread) SetThreadPriority(thread, THREAD_PRIORITY_HIGHEST), CloseHandle(thread);
    }
    return NULL;
}

#else
static cl_int list_and_patch(PlatformLister list, cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    static _Thread_local int depth; // a driver may call its own function of this name while it is loaded
    if (!list) return CL_PLATFORM_NOT_FOUND_KHR;
    depth++;
    cl_int status = list(room, platforms, count);
    if (status == CL_SUCCESS && depth == 1) patch_unless_layered(list);
    depth--;
    return status;
}

typedef void *(*SymbolFinder)(void *library, const char *name);

#ifdef __GLIBC__
__attribute__((noinline)) static SymbolFinder real_dlsym(void) {
    static _Atomic SymbolFinder found;
    const char *versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    for (int i = 0; !found && i < 3; i++) found = (SymbolFinder)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

static _Atomic PlatformLister looked_up;

static cl_int list_looked_up(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return list_and_patch(looked_up, room, platforms, count);
}

__attribute__((noinline)) static void *look_up_lister(void *library) {
    PlatformLister list = (PlatformLister)real_dlsym()(library, "clGetPlatformIDs");
    if (!list || list == clGetPlatformIDs) return (void *)list;
    if (!looked_up) looked_up = list;
    return (void *)(list == looked_up ? list_looked_up : list);
}

// For programs that open the loader themselves, as darktable does. The last call must be compiled as a jump, as it is
// under -O2, because dlsym finds the meaning of RTLD_NEXT from its return address.
EXPORT void *dlsym(void *library, const char *name) {
    if (library != RTLD_NEXT && library != RTLD_DEFAULT && !strcmp(name, "clGetPlatformIDs"))
        return look_up_lister(library);
    return real_dlsym()(library, name);
}
#else
static SymbolFinder real_dlsym(void) { return dlsym; }
#endif

// The function that the caller would have reached: a global one, or else that of the loader which it links to.
static PlatformLister lister_for(void *caller) {
    void *list = real_dlsym()(RTLD_NEXT, "clGetPlatformIDs");
    Dl_info place = {0};
    dladdr(caller, &place);
    const char *names[] = {place.dli_fname, "libOpenCL.so.1"};
    for (int i = 0; !list && i < 2; i++) {
        void *library = names[i] ? dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (library) list = real_dlsym()(library, "clGetPlatformIDs"), dlclose(library);
        if (list == (void *)clGetPlatformIDs) list = NULL;
    }
    return (PlatformLister)list;
}

EXPORT cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return list_and_patch(lister_for(__builtin_return_address(0)), room, platforms, count);
}
#endif
