// What differs between Linux and Windows. Paths are UTF-8 on Windows.
#include "layer.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>

static SRWLOCK mutex = SRWLOCK_INIT;
void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }

Nanoseconds now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * 1000000000 + ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
}

// Sleep() takes up to 16 ms. Windows has had finer timers since 2018.
void nap(Nanoseconds time) {
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER due = {.QuadPart = -MAX(time / 100, 1)};
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE)) WaitForSingleObject(timer, INFINITE);
    else Sleep(1);
    if (timer) CloseHandle(timer);
}

static const wchar_t *widen(const char *text, wchar_t wide[PATH_ROOM]) {
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, PATH_ROOM) ? wide : L"";
}
#define WIDE(text) widen(text, (wchar_t[PATH_ROOM]){0})

static void narrow(const wchar_t *wide, char *text, size_t room) {
    if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)room, NULL, NULL)) *text = 0;
}

char *copy_of_variable(const char *name) {
    wchar_t wide[PATH_ROOM] = L"";
    char text[PATH_ROOM];
    GetEnvironmentVariableW(WIDE(name), wide, PATH_ROOM);
    narrow(wide, text, sizeof text);
    return *text ? strdup(text) : NULL;
}

bool make_folder(const char *path) { return CreateDirectoryW(WIDE(path), NULL); }
FILE *create_file(const char *path) { return _wfopen(WIDE(path), L"wbN"); }
static FILE *open_to_extend(const char *path) { return _wfopen(WIDE(path), L"a+bN"); }
uint64_t largest_file(void) { return UINT64_MAX; }
void remove_file(const char *path) { DeleteFileW(WIDE(path)); }
bool rename_file(const char *from, const char *to) { return MoveFileW(WIDE(from), WIDE(to)); }

static void *map_part(FILE *file, size_t offset, size_t bytes) {
    HANDLE mapping = CreateFileMappingW((HANDLE)_get_osfhandle(_fileno(file)), NULL, PAGE_READWRITE, 0, 0, NULL);
    void *view = mapping ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, (DWORD)offset, bytes) : NULL;
    if (mapping) CloseHandle(mapping);
    return view;
}

void unmap(void *view, size_t bytes) { UnmapViewOfFile(view); }

bool overwrite(void **place, void *value) {
    DWORD before;
    if (!VirtualProtect(place, sizeof *place, PAGE_READWRITE, &before)) return false;
    *place = value;
    return VirtualProtect(place, sizeof *place, before, &before);
}

void program_path(char *path, size_t room) {
    wchar_t wide[PATH_ROOM] = L"";
    GetModuleFileNameW(NULL, wide, PATH_ROOM);
    narrow(wide, path, room);
}

void working_folder(char *path, size_t room) {
    wchar_t wide[PATH_ROOM] = L"";
    GetCurrentDirectoryW(PATH_ROOM, wide);
    narrow(wide, path, room);
}

#else
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

Nanoseconds now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

void nap(Nanoseconds time) { nanosleep(&(struct timespec){.tv_nsec = MAX(time, 1)}, NULL); }
char *copy_of_variable(const char *name) { return getenv(name) && *getenv(name) ? strdup(getenv(name)) : NULL; }
bool make_folder(const char *path) { return mkdir(path, 0755) == 0; }
FILE *create_file(const char *path) { return fopen(path, "wbe"); }
static FILE *open_to_extend(const char *path) { return fopen(path, "a+be"); }
void remove_file(const char *path) { unlink(path); }
bool rename_file(const char *from, const char *to) { return rename(from, to) == 0; }

uint64_t largest_file(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

static void *map_part(FILE *file, size_t offset, size_t bytes) {
    void *view = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fileno(file), offset);
    return view == MAP_FAILED ? NULL : view;
}

void unmap(void *view, size_t bytes) { munmap(view, bytes); }

// The page stays writable, since it may hold the driver's variables too.
bool overwrite(void **place, void *value) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    if (mprotect((void *)((uintptr_t)place & -page), page, PROT_READ | PROT_WRITE)) return false;
    *place = value;
    return true;
}

void program_path(char *path, size_t room) { snprintf(path, room, "%s", program_invocation_name); }

void working_folder(char *path, size_t room) {
    if (!getcwd(path, room)) *path = 0;
}
#endif

// Maps a part of a file, so that what is stored there outlasts a crash. What the file lacks is first written as zeros,
// so a full disk shows here, and not later as a fault in the program. Returns NULL on failure.
void *map_file(const char *path, size_t offset, size_t bytes) {
    FILE *file = offset + bytes <= largest_file() ? open_to_extend(path) : NULL;
    if (!file) return NULL;
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    size_t lacking = MAX((long)(offset + bytes) - size, 0);
    void *zeros = calloc(lacking + 1, 1);
    bool is_written = zeros && size >= 0 && fwrite(zeros, 1, lacking, file) == lacking && !fflush(file);
    void *view = is_written ? map_part(file, offset, bytes) : NULL;
    free(zeros), fclose(file);
    return view;
}
