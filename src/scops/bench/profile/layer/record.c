// The record of one process: a numbered folder with the mapped files `totals` and `timeline`.
//
// The totals cover every command, and the timeline the first MOST_COMMANDS. If a file cannot be written, the program
// runs on unrecorded. No file stays open, and a forked child adds to its parent's record.
#include "layer.h"

enum { COMMANDS_IN_VIEW = 1 << 13, MOST_PROCESSES = 1024 }; // a view must start at a multiple of 64 KiB

Totals *totals;
static char folder[PATH_ROOM - 64];
static cl_device_id devices[MOST_DEVICES];

static int threads_inside; // of the hooks
static Nanoseconds last_exit, since_last_command[HOST_USES];
static bool has_commands;

const char *record_path(char path[PATH_ROOM], const char *kind, int number) {
    snprintf(path, PATH_ROOM, number < 0 ? "%s/%s" : "%s/%s-%d", folder, kind, number);
    return path;
}

static bool claim_folder(void) {
    char *given = copy_of_variable("SCOPS_PROFILE_MOST");
    int most = given ? atoi(given) : MOST_PROCESSES;
    free(given);
    for (int number = 1; number <= most; number++) {
        snprintf(folder, sizeof folder, "%s/%d", record_folder, number);
        if (make_folder(folder)) return true;
    }
    return false;
}

static void open_record(void) {
    char path[PATH_ROOM];
    Totals *mapped = claim_folder() ? map_file(record_path(path, "totals", -1), 0, sizeof(Totals)) : NULL;
    if (!mapped) return;
    program_path(path, sizeof path);
    const char *name = path;
    for (const char *c = path; *c; c++)
        if (*c == '/' || *c == '\\') name = c + 1;
    snprintf(mapped->program, TEXT, "%.127s", name);
    mapped->version = RECORD_VERSION;
    memcpy(mapped->title, "scops record", 12);
    totals = mapped;
}

// The first call makes the folder, so a process that only lists the devices leaves none.
bool is_recording(void) {
    static bool is_tried;
    lock();
    if (!is_tried && record_folder) open_record();
    is_tried = true;
    unlock();
    return totals;
}

// The program is in its own code while none of its threads is in a hook.
Nanoseconds enter(void) {
    Nanoseconds time = now();
    lock();
    if (!threads_inside++) count_host_time(OWN_CODE, MAX(time - last_exit, 0));
    unlock();
    return time;
}

void leave(void) {
    lock();
    threads_inside--;
    last_exit = now();
    unlock();
}

// The time is held back until the next command, so that what follows the last one is left out.
void count_host_time(HostUse use, Nanoseconds time) {
    if (has_commands) since_last_command[use] += time;
}

int device_number(cl_device_id device, const DeviceRecord *description) {
    int number = 0;
    while (number < totals->device_count && devices[number] != device) number++;
    if (number == MOST_DEVICES) return -1;
    if (number == totals->device_count) {
        devices[number] = device;
        totals->devices[number] = *description;
        totals->device_count++;
    }
    return number;
}

// Once the table is nearly full, new kernels share one row for each device.
int series_number(Kind kind, const char *name, int device, int program) {
    for (int i = 0; i < totals->series_count; i++) {
        const Series *series = &totals->series[i];
        if (series->program == program && series->device == device && !strcmp(series->name, name)) return i;
    }
    if (program >= 0 && totals->series_count >= MOST_SERIES - 32 * MOST_DEVICES)
        return series_number(kind, "(other kernels)", device, -1);
    if (totals->series_count == MOST_SERIES) return -1;
    Series *series = &totals->series[totals->series_count];
    *series = (Series){.kind = kind, .device = device, .program = program};
    snprintf(series->name, TEXT, "%s", name);
    return totals->series_count++;
}

void record_call(int series, size_t bytes) {
    totals->series[series].calls++;
    totals->series[series].bytes += bytes;
    if (totals->series[series].device < 0) return;
    has_commands = true;
    for (int use = 0; use < HOST_USES; use++) totals->host[use] += since_last_command[use];
    memset(since_last_command, 0, sizeof since_last_command);
}

static void add_to_timeline(const Command *command) {
    const size_t view_bytes = COMMANDS_IN_VIEW * sizeof(Command);
    static Command *view;
    static int64_t view_number = -1;
    int64_t count = totals->command_count;
    if (count == MOST_COMMANDS) return;
    if (view_number != count / COMMANDS_IN_VIEW) {
        char path[PATH_ROOM];
        if (view) unmap(view, view_bytes);
        view_number = count / COMMANDS_IN_VIEW;
        view = map_file(record_path(path, "timeline", -1), view_number * view_bytes, view_bytes);
    }
    if (!view) return;
    view[count % COMMANDS_IN_VIEW] = *command;
    __atomic_store_n(&totals->command_count, count + 1, __ATOMIC_RELEASE);
}

void record_end(const Command *command) {
    Series *series = &totals->series[command->series];
    series->timed++;
    series->time += command->end - command->start;
    if (series->device >= 0) {
        DeviceRecord *device = &totals->devices[series->device];
        if (!device->last_end || command->start < device->first_start) device->first_start = command->start;
        device->last_end = MAX(device->last_end, command->end);
    }
    add_to_timeline(command);
}

// A build, or a copy that the driver makes as it creates a buffer. These have no event, and belong to no device.
void record_host_work(Kind kind, const char *name, Nanoseconds entered, size_t bytes) {
    if (!is_recording()) return;
    Nanoseconds time = now();
    lock();
    int series = series_number(kind, name, -1, -1);
    if (series >= 0) {
        record_call(series, bytes);
        record_end(&(Command){series, -1, bytes, entered, time, entered, time});
    }
    count_host_time(kind == BUILD ? BUILDING : COPYING, time - entered);
    unlock();
}
