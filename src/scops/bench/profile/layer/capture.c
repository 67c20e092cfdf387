// Saves a launch: its sizes, its arguments, and its memory before and after.
//
// Which kernels are the heaviest is known only at the end. So each kernel's first launch is saved, and lighter kernels
// give way to heavier ones when the room runs out. A heavy kernel is saved again now and then, because first launches
// are often unlike the rest.
//
// The file `capture-SERIES` has a LaunchHeader, an ArgumentHeader for each argument, the bytes of each argument, and
// then those of each memory object again, as the kernel left them. The file `captured`, beside the processes' folders,
// counts the bytes that all of them have saved.
#include "layer.h"

enum { HEAVY_SHARE = 50 };                          // a heavy kernel has 1/50 of the kernels' time
static const int64_t EVERY_THIRD_BIT = 01111111110; // after 8, 64, 512 and so on launches

typedef struct {
    int64_t dimensions, offset[3], global[3], local[3], argument_count;
} LaunchHeader;

typedef struct {
    int64_t kind, size;
    int64_t first;    // the first argument with the same memory, which alone has the bytes
    int64_t type;     // CL_MEM_TYPE
    int64_t format[3]; // an image's channel order and type; or a sampler's normalisation, addressing and filter
    int64_t shape[3];  // an image's region
} ArgumentHeader;

static _Atomic int64_t *used_bytes;
static Nanoseconds captured_times[MOST_SERIES];
static _Atomic int open_user_events;
static _Thread_local int open_callbacks;
static bool is_capturing; // in one thread at a time, which owns the next two
static int64_t draft_bytes;
static ArgumentHeader *headers;

// Waiting for a launch that waits for the program itself would never end.
static cl_event clCreateUserEvent(cl_context context, cl_int *status) {
    cl_event event = NEXT(context, clCreateUserEvent)(context, status);
    open_user_events += event != NULL;
    return event;
}

static cl_int clSetUserEventStatus(cl_event event, cl_int state) {
    cl_int status = NEXT(event, clSetUserEventStatus)(event, state);
    open_user_events -= status == CL_SUCCESS;
    return status;
}

// Nor may a callback wait, since its thread may be the one that runs the queue.
typedef struct {
    void (*function)(cl_event, cl_int, void *), *data;
} Callback;

static void call_back(cl_event event, cl_int state, void *given) {
    Callback callback = *(Callback *)given;
    free(given);
    open_callbacks++;
    callback.function(event, state, callback.data);
    open_callbacks--;
}

static cl_int clSetEventCallback(cl_event event, cl_int when, void (*function)(cl_event, cl_int, void *), void *data) {
    Callback *callback = malloc(sizeof *callback);
    if (!callback) return CL_OUT_OF_HOST_MEMORY;
    *callback = (Callback){function, data};
    cl_int status = NEXT(event, clSetEventCallback)(event, when, function ? call_back : NULL, callback);
    if (status != CL_SUCCESS) free(callback);
    return status;
}

void hook_events(void) {
    if (capture_limit) HOOK(clCreateUserEvent), HOOK(clSetUserEventStatus), HOOK(clSetEventCallback);
}

// ---- Which launches. These need the lock.

static bool is_heavy(const Series *series) {
    Nanoseconds all = 0;
    for (int i = 0; i < totals->series_count; i++)
        if (totals->series[i].kind == KERNEL) all += totals->series[i].time;
    return series->time * HEAVY_SHARE >= all;
}

// Some kernels return at once from most of their launches.
static bool is_typical(const Series *series, Nanoseconds time) { return 2 * time * series->timed >= series->time; }

static bool is_wanted(int number, int64_t items) {
    const Series *series = &totals->series[number];
    int64_t calls = series->calls;
    if (!calls) return true;
    bool is_good = series->captured_bytes && is_typical(series, captured_times[number]);
    bool is_due = !(calls & (calls - 1)) && (!is_good || (calls & EVERY_THIRD_BIT && items >= series->tried_items));
    return (is_due || items >= 2 * series->tried_items) && is_heavy(series);
}

static void discard(int number, CaptureState reason) {
    char path[PATH_ROOM];
    Series *series = &totals->series[number];
    if (series->captured_bytes) remove_file(record_path(path, "capture", number));
    *used_bytes -= series->captured_bytes;
    series->capture_state = reason, series->captured_bytes = 0;
}

// A kernel that has not run yet may prove the heaviest, so it can displace all but the heaviest so far.
static bool gives_way(const Series *other, const Series *series) {
    Nanoseconds weight = series->time;
    for (int i = 0; other->captured_bytes && !series->calls && i < totals->series_count; i++)
        if (totals->series[i].captured_bytes) weight = MAX(weight, totals->series[i].time);
    return other != series && other->captured_bytes && other->time < weight;
}

// It reserves the bytes first, so that two processes cannot count on the same room.
static CaptureState make_room(int number, int64_t bytes) {
    char path[PATH_ROOM];
    snprintf(path, sizeof path, "%s/captured", record_folder);
    if (!used_bytes && !(used_bytes = map_file(path, 0, sizeof *used_bytes))) return NOT_WRITTEN;
    const Series *series = &totals->series[number];
    int64_t lacking = (*used_bytes += bytes) - capture_limit, available = 0;
    for (int i = 0; lacking > 0 && i < totals->series_count; i++)
        if (gives_way(&totals->series[i], series)) available += totals->series[i].captured_bytes;
    if (available < lacking) {
        *used_bytes -= bytes;
        return NO_ROOM;
    }
    while (lacking > 0) {
        int lightest = -1;
        for (int i = 0; i < totals->series_count; i++)
            if (i != number && totals->series[i].captured_bytes &&
                (lightest < 0 || totals->series[i].time < totals->series[lightest].time))
                lightest = i;
        lacking -= totals->series[lightest].captured_bytes;
        discard(lightest, NO_ROOM);
    }
    return CAPTURED;
}

// ---- Saving one

static void describe_image(cl_mem image, ArgumentHeader *header) {
    size_t pixel = 0, width = 0, height = 0, depth = 0, layers = 0;
    cl_image_format format = {0};
    ASK(image, clGetImageInfo, CL_IMAGE_FORMAT, format), ASK(image, clGetImageInfo, CL_IMAGE_ELEMENT_SIZE, pixel);
    ASK(image, clGetImageInfo, CL_IMAGE_WIDTH, width), ASK(image, clGetImageInfo, CL_IMAGE_HEIGHT, height);
    ASK(image, clGetImageInfo, CL_IMAGE_DEPTH, depth), ASK(image, clGetImageInfo, CL_IMAGE_ARRAY_SIZE, layers);
    header->format[0] = format.order, header->format[1] = format.type;
    header->shape[0] = width;
    header->shape[1] = MAX(height ? height : layers, 1);
    header->shape[2] = MAX(depth ? depth : height ? layers : 1, 1);
    header->size = pixel * header->shape[0] * header->shape[1] * header->shape[2];
}

// Returns the size of the file, or 0 if an argument is not known.
static int64_t describe_arguments(const Object *kernel) {
    int64_t bytes = sizeof(LaunchHeader) + kernel->argument_count * sizeof(ArgumentHeader);
    free(headers);
    if (!(headers = calloc(kernel->argument_count + 1, sizeof *headers))) return 0;
    for (cl_uint i = 0; i < kernel->argument_count; i++) {
        const Argument *argument = &kernel->arguments[i];
        ArgumentHeader *header = &headers[i];
        *header = (ArgumentHeader){argument->kind, argument->size, i};
        if (argument->kind == UNSET || (argument->kind == VALUE && !argument->value)) return 0;
        if (argument->kind == VALUE) bytes += header->size;
        for (int part = 0; argument->kind == SAMPLER && part < 3; part++) {
            cl_uint setting = 0;
            ASK(argument->handle, clGetSamplerInfo, CL_SAMPLER_NORMALIZED_COORDS + part, setting);
            header->format[part] = setting;
        }
        if (argument->kind != MEMORY) continue;
        lock();
        bool is_alive = find(argument->handle, IS_MEMORY);
        unlock();
        cl_uint type = 0;
        if (!is_alive || ASK(argument->handle, clGetMemObjectInfo, CL_MEM_TYPE, type) != CL_SUCCESS) return 0;
        if ((header->type = type) != CL_MEM_OBJECT_BUFFER) describe_image(argument->handle, header);
        for (cl_uint j = i; j-- > 0;)
            if (kernel->arguments[j].kind == MEMORY && kernel->arguments[j].handle == argument->handle)
                header->first = j;
        if (header->first == i) bytes += 2 * header->size;
    }
    return bytes;
}

static CaptureState write_memory(FILE *file, cl_command_queue queue, cl_mem memory, const ArgumentHeader *header) {
    const size_t origin[3] = {0}, region[3] = {header->shape[0], header->shape[1], header->shape[2]};
    void *host = malloc(header->size);
    if (!host) return TOO_LARGE;
    cl_int status = header->type == CL_MEM_OBJECT_BUFFER
                        ? NEXT(queue, clEnqueueReadBuffer)(queue, memory, true, 0, header->size, host, 0, 0, 0)
                        : NEXT(queue, clEnqueueReadImage)(queue, memory, true, origin, region, 0, 0, host, 0, 0, 0);
    if (status == CL_SUCCESS) fwrite(host, 1, header->size, file);
    free(host);
    return status == CL_SUCCESS ? CAPTURED : UNREADABLE;
}

static CaptureState write_arguments(FILE *file, Queue *queue, const Object *kernel, bool with_values) {
    Nanoseconds start = now();
    CaptureState state = CAPTURED;
    for (cl_uint i = 0; state == CAPTURED && i < kernel->argument_count; i++) {
        const Argument *argument = &kernel->arguments[i];
        if (argument->kind == VALUE && with_values) fwrite(argument->value, 1, argument->size, file);
        if (argument->kind == MEMORY && headers[i].first == i)
            state = write_memory(file, queue->handle, argument->handle, &headers[i]);
    }
    if (fflush(file) || ferror(file)) state = NOT_WRITTEN;
    lock();
    count_host_time(CAPTURING, now() - start);
    unlock();
    return state;
}

// Needs the lock. An earlier capture stays.
static void give_up(int number, CaptureState reason) {
    if (totals->series[number].capture_state != CAPTURED) totals->series[number].capture_state = reason;
    is_capturing = false;
}

static void finish(FILE *file, int number, CaptureState state, Nanoseconds time) {
    char draft[PATH_ROOM], path[PATH_ROOM];
    Series *series = &totals->series[number];
    Nanoseconds start = now();
    if (file) fclose(file);
    record_path(draft, "draft", -1);
    lock();
    bool is_better = !series->captured_bytes || is_typical(series, time) || time > captured_times[number];
    if (state == CAPTURED && is_better) {
        discard(number, NOT_WRITTEN);
        if (rename_file(draft, record_path(path, "capture", number))) {
            series->capture_state = CAPTURED, captured_times[number] = time;
            series->captured_bytes = draft_bytes, draft_bytes = 0;
        }
    }
    remove_file(draft);
    *used_bytes -= draft_bytes;
    count_host_time(CAPTURING, now() - start);
    give_up(number, state == CAPTURED ? NOT_WRITTEN : state);
    unlock();
}

// Returns NULL if this launch is not saved.
FILE *begin_capture(Queue *queue, Object *kernel, int number, Range range, cl_uint count, const cl_event *wait_list) {
    if (!range.global || range.dimensions < 1 || range.dimensions > 3) return NULL;
    LaunchHeader launch = {range.dimensions, .argument_count = kernel->argument_count};
    int64_t items = 1;
    for (cl_uint axis = 0; axis < range.dimensions; axis++) {
        items *= launch.global[axis] = range.global[axis];
        launch.offset[axis] = range.offset ? range.offset[axis] : 0;
        launch.local[axis] = range.local ? range.local[axis] : 0;
    }
    lock();
    bool is_taken = items && !is_capturing && is_wanted(number, items);
    Series *series = &totals->series[number];
    if (is_taken) is_capturing = true, series->tried_items = MAX(series->tried_items, items);
    unlock();
    if (!is_taken) return NULL;

    draft_bytes = describe_arguments(kernel);
    CaptureState state = !draft_bytes ? UNREADABLE : draft_bytes > capture_limit ? TOO_LARGE : CAPTURED;
    if (state == CAPTURED && (uint64_t)draft_bytes > largest_file()) state = NOT_WRITTEN;
    if (open_user_events || open_callbacks) state = MIGHT_BLOCK;
    if (state == CAPTURED) {
        if (count && wait_list) NEXT(queue->handle, clWaitForEvents)(count, wait_list);
        NEXT(queue->handle, clFinish)(queue->handle);
        collect();
    }
    lock();
    Nanoseconds start = now();
    if (state == CAPTURED) state = make_room(number, draft_bytes);
    count_host_time(CAPTURING, now() - start);
    if (state != CAPTURED) give_up(number, state);
    unlock();
    if (state != CAPTURED) return NULL;

    char path[PATH_ROOM];
    FILE *file = create_file(record_path(path, "draft", -1));
    if (file) fwrite(&launch, sizeof launch, 1, file), fwrite(headers, sizeof *headers, kernel->argument_count, file);
    state = file ? write_arguments(file, queue, kernel, true) : NOT_WRITTEN;
    if (state != CAPTURED) finish(file, number, state, 0);
    return state == CAPTURED ? file : NULL;
}

// `launched` is NULL if the driver refused the launch.
void end_capture(FILE *file, Queue *queue, Object *kernel, int number, cl_event launched) {
    Command times = {0};
    bool has_run = launched && NEXT(launched, clWaitForEvents)(1, &launched) == CL_SUCCESS;
    if (has_run) read_times(launched, &times);
    finish(file, number, has_run ? write_arguments(file, queue, kernel, false) : UNREADABLE, times.end - times.start);
}
