// A layer between a program and its OpenCL driver, for `scops profile`.
//
// A hook has the name of the function that it replaces, and reaches the real one through NEXT. The hooks are not
// exported. These variables say what they do:
//   SCOPS_PROFILE_DIR      Record every command in a new subfolder of this folder.
//   SCOPS_PROFILE_MOST     The most subfolders that there may be. Later processes are not recorded.
//   SCOPS_PROFILE_CAPTURE  Also save the arguments of the heaviest kernels, in so many bytes for all processes.
//   SCOPS_SLEEP_WAIT       If it is 1, sleep where the program waits for the device.
//
// One lock guards all shared state. It is never held during a call to the driver, whose callbacks may enter a hook.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

#define NEXT(object, name) ((__typeof__(name) *)next_table(object)[AT_##name])
#define HOOK(name) (hooks[AT_##name] = (void *)name)
#define ASK(object, query, what, variable) NEXT(object, query)(object, what, sizeof(variable), &(variable), NULL)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef int64_t Nanoseconds;

// ---- The files of a record, which records.py reads. Every field has 8 bytes or a multiple of 8.

enum { RECORD_VERSION = 1, MOST_DEVICES = 16, MOST_SERIES = 4096, MOST_COMMANDS = 1 << 20, TEXT = 128 };
enum { ESTIMATED = -1 };
typedef enum { KERNEL, UPLOAD, DOWNLOAD, MOVE, BUILD } Kind; // a move is a fill or a copy within the device
typedef enum { OWN_CODE, BUILDING, COPYING, CAPTURING, HOST_USES } HostUse;
typedef enum { NOT_TRIED, CAPTURED, TOO_LARGE, NO_ROOM, UNREADABLE, MIGHT_BLOCK, NOT_WRITTEN } CaptureState;

typedef struct {
    char name[TEXT], platform[TEXT];
    int64_t is_cpu, compute_units;
    Nanoseconds first_start, last_end; // on the device's clock
} DeviceRecord;

// All commands of one name, program and device.
typedef struct {
    char name[TEXT];
    int64_t kind, device, program;
    int64_t calls, timed; // the second leaves out those whose end was never seen
    Nanoseconds time;
    int64_t bytes;              // moved, or in a kernel's arrays, over all calls
    int64_t work_items, groups; // over all calls
    int64_t capture_state, captured_bytes, tried_items;
} Series;

typedef struct {
    char title[16], program[TEXT];
    int64_t version, device_count, series_count, command_count, waits;
    Nanoseconds host[HOST_USES]; // between the first command and the last
    DeviceRecord devices[MOST_DEVICES];
    Series series[MOST_SERIES];
} Totals;

typedef struct {
    int64_t series, queue, bytes;
    Nanoseconds called, returned; // on the host's clock. The second is ESTIMATED if the next two are estimates
    Nanoseconds start, end;       // on the device's
} Command;

// ---- What is known of the program's objects.

typedef struct {
    enum { UNSET, VALUE, LOCAL, MEMORY, SAMPLER } kind;
    size_t size; // of the value, the local memory or the memory object
    void *handle, *value;
} Argument;

typedef struct Object {
    struct Object *next; // in its bucket
    void *handle;
    enum { IS_MEMORY, IS_SAMPLER, IS_PROGRAM, IS_KERNEL, IS_QUEUE } kind;
    int references;
    size_t size, mapped; // of memory; the second is what unmapping will send back
    uint64_t hash;       // of the binary that a program was made from
    int program;         // the number of a program's build, or of a kernel's; -1 if it has none
    char name[TEXT];     // of a kernel, as is the rest
    int series;
    cl_uint argument_count;
    Argument *arguments;
    struct Queue *queue;
} Object;

typedef struct {
    cl_event event; // NULL if the command is not timed
    Command command;
    bool is_sample;
} Pending;

typedef struct Queue {
    cl_command_queue handle;
    int number, device;
    bool is_in_order, hides_profiling;
    bool may_sample, is_untimed; // the second says that its profiling is off for now
    const void *thread;          // that used it last
    Pending *ring; // commands whose times are not yet collected
    size_t capacity, queued, collected;
    bool is_listed; // among the queues with such commands, or in the hands of a thread that collects them
    struct Queue *next;
} Queue;

typedef struct {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
} Range;

// attach.c
extern void *hooks[ENTRIES];
extern const char *record_folder;
extern int64_t capture_limit;
extern bool sleeps;
void **next_table(void *object);

// system.c
void lock(void), unlock(void);
Nanoseconds now(void);
void nap(Nanoseconds);
bool make_folder(const char *path);
char *copy_of_variable(const char *name); // NULL if it is unset or empty
FILE *create_file(const char *path);
void remove_file(const char *path);
bool rename_file(const char *from, const char *to);
uint64_t largest_file(void); // writing beyond it would kill the program
void *map_file(const char *path, size_t offset, size_t bytes), unmap(void *, size_t bytes);
bool overwrite(void **place, void *value);
void program_path(char *path, size_t room), working_folder(char *path, size_t room);

// record.c. Those from `device_number` on need the lock.
enum { PATH_ROOM = 4096 };
extern Totals *totals;
bool is_recording(void);
const char *record_path(char path[PATH_ROOM], const char *kind, int number);
Nanoseconds enter(void);
void leave(void);
void record_host_work(Kind, const char *name, Nanoseconds entered, size_t bytes);
int device_number(cl_device_id, const DeviceRecord *);
int series_number(Kind, const char *name, int device, int program);
void count_host_time(HostUse, Nanoseconds), record_call(int series, size_t bytes), record_end(const Command *);

// objects.c. The first two need the lock.
Object *find(void *handle, int kind), *add(void *handle, int kind);
void hook_objects(void);

// programs.c
uint64_t hash_of(const void *, size_t bytes);
void hook_programs(void);

// queues.c
Queue *find_queue(cl_command_queue);
void add_pending(Queue *, Pending), collect(void), collect_while_waiting(Queue *), hook_queues(void);
bool read_times(cl_event, Command *);

// sampling.c. Those in the last line need the lock.
bool skips_launch(Queue *, int series, size_t items, bool has_event);
bool skips_read(Queue *, int series, size_t bytes, bool has_event);
void start_timing(Queue *), check_estimate(Nanoseconds waited), hook_sampling(void);
void note_times(const Command *, bool is_sample), estimate_times(Command *);

// commands.c
void hook_commands(void);

// waits.c
void note_command(const void *what), before_blocking(cl_command_queue, cl_uint count, const cl_event *wait_list);
void after_waiting(cl_command_queue, Nanoseconds entered), hook_waits(void);
bool follows_brief_round(void);

// capture.c
FILE *begin_capture(Queue *, Object *kernel, int series, Range, cl_uint count, const cl_event *wait_list);
void end_capture(FILE *, Queue *, Object *kernel, int series, cl_event launched), hook_events(void);
