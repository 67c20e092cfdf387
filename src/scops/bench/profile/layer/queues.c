// Turns profiling on in every queue, and collects the times of the commands that have ended.
//
// The program's own threads collect them, mostly while the device is busy. Callbacks would cost more, and NVIDIA's
// can come tens of milliseconds late, which would lose the last commands of a program.
#include "layer.h"

enum { MOST_PROPERTIES = 64, FIRST_CAPACITY = 64, COLLECT_EVERY = 32, LEFT_TO_RUN = 8 };

static Queue *listed; // those with pending commands

Queue *find_queue(cl_command_queue handle) {
    lock();
    Object *object = find(handle, IS_QUEUE);
    Queue *queue = object ? object->queue : NULL;
    unlock();
    return queue;
}

static DeviceRecord describe(cl_device_id device) {
    DeviceRecord record = {0};
    cl_platform_id platform = NULL;
    cl_bitfield type = 0;
    cl_uint units = 0;
    NEXT(device, clGetDeviceInfo)(device, CL_DEVICE_NAME, TEXT - 1, record.name, NULL);
    ASK(device, clGetDeviceInfo, CL_DEVICE_PLATFORM, platform);
    ASK(device, clGetDeviceInfo, CL_DEVICE_TYPE, type);
    ASK(device, clGetDeviceInfo, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    if (platform) NEXT(platform, clGetPlatformInfo)(platform, CL_PLATFORM_NAME, TEXT - 1, record.platform, NULL);
    record.is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
    record.compute_units = units;
    return record;
}

// A Queue is never freed, because a thread may be collecting from it. One with the same handle is used again.
static cl_command_queue note_queue(cl_command_queue handle, cl_device_id device, cl_bitfield asked, bool is_timed) {
    static int count;
    if (!handle) return NULL;
    DeviceRecord description = describe(device);
    lock();
    Object *object = find(handle, IS_QUEUE);
    if (!object) object = add(handle, IS_QUEUE);
    if (object && !object->queue) object->queue = calloc(1, sizeof(Queue));
    Queue *queue = object ? object->queue : NULL;
    if (queue) {
        queue->handle = handle;
        queue->number = count++;
        queue->device = is_timed ? device_number(device, &description) : -1;
        queue->is_in_order = !(asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        queue->hides_profiling = is_timed && !(asked & CL_QUEUE_PROFILING_ENABLE);
        queue->may_sample = queue->hides_profiling && queue->is_in_order && strstr(description.platform, "NVIDIA");
        queue->is_untimed = false, queue->thread = NULL;
    }
    unlock();
    return handle;
}

static cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_bitfield asked,
                                             cl_int *status) {
    bool is_timed = is_recording();
    cl_bitfield flags = is_timed ? asked | CL_QUEUE_PROFILING_ENABLE : asked;
    return note_queue(NEXT(context, clCreateCommandQueue)(context, device, flags, status), device, asked, is_timed);
}

static cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_ulong *given, cl_int *status) {
    cl_ulong changed[MOST_PROPERTIES] = {CL_QUEUE_PROPERTIES}, asked = 0;
    int length = 2;
    for (const cl_ulong *pair = given; pair && pair[0] && length < MOST_PROPERTIES; pair += 2) {
        if (pair[0] == CL_QUEUE_PROPERTIES) asked = pair[1];
        else changed[length++] = pair[0], changed[length++] = pair[1];
    }
    changed[1] = asked | CL_QUEUE_PROFILING_ENABLE;
    bool is_timed = length < MOST_PROPERTIES && !(asked & CL_QUEUE_ON_DEVICE) && is_recording();
    cl_command_queue queue =
        NEXT(context, clCreateCommandQueueWithProperties)(context, device, is_timed ? changed : given, status);
    return note_queue(queue, device, asked, is_timed);
}

static cl_int clGetCommandQueueInfo(cl_command_queue handle, QUERY) {
    cl_int status = NEXT(handle, clGetCommandQueueInfo)(handle, what, size, value, needed);
    Queue *queue = status == CL_SUCCESS && what == CL_QUEUE_PROPERTIES && value ? find_queue(handle) : NULL;
    if (queue && queue->hides_profiling) *(cl_bitfield *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

cl_int clGetEventProfilingInfo(cl_event event, QUERY) {
    cl_command_queue handle = NULL;
    if (event) ASK(event, clGetEventInfo, CL_EVENT_COMMAND_QUEUE, handle);
    Queue *queue = find_queue(handle);
    if (queue && queue->hides_profiling) return CL_PROFILING_INFO_NOT_AVAILABLE;
    return NEXT(event, clGetEventProfilingInfo)(event, what, size, value, needed);
}

// ---- Pending commands

// These two need the lock.
static bool make_room(Queue *queue) {
    if (queue->queued - queue->collected < queue->capacity) return true;
    size_t capacity = MAX(2 * queue->capacity, FIRST_CAPACITY);
    Pending *ring = malloc(capacity * sizeof *ring);
    if (!ring) return false;
    for (size_t i = queue->collected; i < queue->queued; i++) ring[i % capacity] = queue->ring[i % queue->capacity];
    free(queue->ring);
    queue->ring = ring, queue->capacity = capacity;
    return true;
}

static void list_if_pending(Queue *queue) {
    queue->is_listed = queue->collected < queue->queued;
    if (queue->is_listed) queue->next = listed, listed = queue;
}

// It takes over one reference to the event.
void add_pending(Queue *queue, Pending pending) {
    lock();
    bool has_room = make_room(queue);
    if (has_room) queue->ring[queue->queued++ % queue->capacity] = pending;
    if (!queue->is_listed) list_if_pending(queue);
    bool is_due = queue->queued % COLLECT_EVERY == 0;
    unlock();
    if (!has_room && pending.event) NEXT(pending.event, clReleaseEvent)(pending.event);
    if (is_due) collect();
}

// Returns false if the command has not ended. One that failed, or has no stamps, stays untimed.
bool read_times(cl_event event, Command *command) {
    cl_int state = CL_COMPLETE;
    ASK(event, clGetEventInfo, CL_EVENT_COMMAND_EXECUTION_STATUS, state);
    if (state != CL_COMPLETE) return state < 0;
    ASK(event, clGetEventProfilingInfo, CL_PROFILING_COMMAND_START, command->start);
    ASK(event, clGetEventProfilingInfo, CL_PROFILING_COMMAND_END, command->end);
    return true;
}

// A thread takes the whole list, so no two work on one queue.
void collect(void) {
    lock();
    Queue *queue = listed;
    listed = NULL;
    while (queue) {
        while (queue->collected < queue->queued) {
            Pending oldest = queue->ring[queue->collected % queue->capacity];
            if (!oldest.event) {
                estimate_times(&oldest.command), record_end(&oldest.command);
                queue->collected++;
                continue;
            }
            unlock();
            bool has_ended = read_times(oldest.event, &oldest.command);
            lock();
            if (!has_ended) break;
            if (0 < oldest.command.start && oldest.command.start <= oldest.command.end)
                record_end(&oldest.command), note_times(&oldest.command, oldest.is_sample);
            queue->collected++;
            unlock();
            NEXT(oldest.event, clReleaseEvent)(oldest.event);
            lock();
        }
        Queue *following = queue->next;
        list_if_pending(queue);
        queue = following;
    }
    unlock();
}

// For a thread that is about to wait for all of a queue. Collecting a long run only afterwards would leave the device
// idle meanwhile, so it waits for half of what is left, collects that, and so on.
void collect_while_waiting(Queue *queue) {
    lock();
    size_t end = queue->queued;
    while (queue->collected + LEFT_TO_RUN < end) {
        Queue **link = &listed;
        while (*link && *link != queue) link = &(*link)->next;
        if (!*link) break; // another thread is collecting, and might release the event
        size_t middle = (queue->collected + end) / 2;
        cl_event event = queue->ring[middle % queue->capacity].event;
        if (!event) break;
        *link = queue->next;
        unlock();
        NEXT(event, clRetainEvent)(event);
        lock();
        list_if_pending(queue);
        unlock();
        NEXT(event, clWaitForEvents)(1, &event);
        NEXT(event, clReleaseEvent)(event);
        collect();
        lock();
        if (queue->collected <= middle) break;
    }
    unlock();
}

// ---- Other moments at which a program may know that its work has ended

cl_int clGetEventInfo(cl_event event, QUERY) {
    cl_int status = NEXT(event, clGetEventInfo)(event, what, size, value, needed);
    if (status == CL_SUCCESS && what == CL_EVENT_COMMAND_EXECUTION_STATUS && value && *(cl_int *)value == CL_COMPLETE)
        collect();
    return status;
}

static cl_int clReleaseCommandQueue(cl_command_queue queue) {
    collect();
    return NEXT(queue, clReleaseCommandQueue)(queue);
}

static cl_int clReleaseContext(cl_context context) {
    collect();
    return NEXT(context, clReleaseContext)(context);
}

void hook_queues(void) {
    HOOK(clCreateCommandQueue), HOOK(clCreateCommandQueueWithProperties), HOOK(clGetCommandQueueInfo);
    HOOK(clGetEventProfilingInfo), HOOK(clGetEventInfo), HOOK(clReleaseCommandQueue), HOOK(clReleaseContext);
}
