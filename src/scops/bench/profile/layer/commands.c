// The hooks of the functions that queue work. Each command gets an event, whose times are collected later.
#include "layer.h"

typedef struct {
    Queue *queue; // NULL if its commands are not recorded
    Nanoseconds called;
    cl_command_queue blocks_on;
    cl_event *event, own_event; // the first is what the driver gets: the program's, or else the second
    bool is_sample, is_skipped; // see sampling.c
} Call;

static void begin(Call *call, cl_command_queue handle, const void *what, bool blocks, EVENTS) {
    Queue *queue = find_queue(handle);
    *call = (Call){queue && queue->device >= 0 ? queue : NULL, enter(), blocks ? handle : NULL, event};
    if (blocks) before_blocking(handle, count, wait_list);
    else note_command(what);
}

static void give_event(Call *call) {
    if (!call->queue) return;
    start_timing(call->queue);
    if (!call->event) call->event = &call->own_event;
}

static void begin_copy(Call *call, cl_command_queue handle, const void *what, bool blocks, EVENTS) {
    begin(call, handle, what, blocks, count, wait_list, event);
    give_event(call);
}

static cl_int end(Call *call, cl_int status, int series, size_t bytes) {
    if (call->queue && status == CL_SUCCESS) {
        cl_event event = call->is_skipped ? NULL : *call->event;
        if (event != call->own_event) NEXT(event, clRetainEvent)(event);
        Command command = {series, call->queue->number, bytes, call->called, now()};
        if (series >= 0) add_pending(call->queue, (Pending){event, command, call->is_sample});
        else if (event) NEXT(event, clReleaseEvent)(event);
    }
    if (call->blocks_on) after_waiting(call->blocks_on, call->called);
    leave();
    return status;
}

// ---- Launches

static size_t items_of(Range range) {
    size_t items = range.global != NULL;
    for (cl_uint axis = 0; range.global && axis < MIN(range.dimensions, 3); axis++) items *= range.global[axis];
    return items;
}

// Needs the lock. The driver's own choice of a group is not known, so a usual one stands in for it.
static size_t record_launch(const Object *kernel, int number, Range range) {
    enum { USUAL_GROUP = 256 };
    size_t bytes = 0, items = items_of(range), group = range.local ? 1 : USUAL_GROUP;
    for (cl_uint i = 0; i < kernel->argument_count; i++) {
        bool is_new = kernel->arguments[i].kind == MEMORY;
        for (cl_uint j = 0; is_new && j < i; j++) is_new = kernel->arguments[j].handle != kernel->arguments[i].handle;
        if (is_new) bytes += kernel->arguments[i].size;
    }
    for (cl_uint axis = 0; range.local && axis < range.dimensions; axis++) group *= MAX(range.local[axis], 1);
    record_call(number, bytes);
    totals->series[number].work_items += items;
    totals->series[number].groups += (items + group - 1) / group;
    return bytes;
}

static cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const size_t *offset,
                                     const size_t *global, const size_t *local, EVENTS) {
    Call call;
    Range range = {dimensions, offset, global, local};
    bool is_first = follows_brief_round();
    begin(&call, queue, handle, false, count, wait_list, event);
    lock();
    Object *kernel = call.queue ? find(handle, IS_KERNEL) : NULL;
    if (kernel && (kernel->series < 0 || totals->series[kernel->series].device != call.queue->device))
        kernel->series = series_number(KERNEL, kernel->name, call.queue->device, kernel->program);
    int series = kernel ? kernel->series : -1;
    unlock();
    call.is_sample = is_first && series >= 0 && !count && !capture_limit;
    call.is_skipped = call.is_sample && skips_launch(call.queue, series, items_of(range), event);
    if (!call.is_skipped) give_event(&call);
    FILE *capture = NULL;
    if (capture_limit && series >= 0) capture = begin_capture(call.queue, kernel, series, range, count, wait_list);
    cl_int status = NEXT(queue, clEnqueueNDRangeKernel)(queue, handle, dimensions, offset, global, local, count,
                                                        wait_list, call.event);
    lock();
    size_t bytes = status == CL_SUCCESS && series >= 0 ? record_launch(kernel, series, range) : 0;
    unlock();
    if (capture) end_capture(capture, call.queue, kernel, series, status == CL_SUCCESS ? *call.event : NULL);
    return end(&call, status, series, bytes);
}

// OpenCL defines it as this launch.
static cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, EVENTS) {
    const size_t one = 1;
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, count, wait_list, event);
}

// ---- Copies

static cl_int end_copy(Call *call, cl_int status, Kind kind, const char *name, size_t bytes) {
    lock();
    int series = call->queue && status == CL_SUCCESS ? series_number(kind, name, call->queue->device, -1) : -1;
    if (series >= 0) record_call(series, bytes);
    unlock();
    return end(call, status, series, bytes);
}

// The body of a hook. `bytes` is worked out only once the driver has accepted the arguments.
#define COPY(name, kind, blocks, bytes, ...)                                          \
    Call call;                                                                        \
    begin_copy(&call, queue, #name, blocks, count, wait_list, event);                 \
    cl_int status = NEXT(queue, name)(queue, __VA_ARGS__, count, wait_list, call.event); \
    return end_copy(&call, status, kind, #name, status == CL_SUCCESS ? (bytes) : 0)

typedef const size_t *Triple;

static size_t volume(Triple region) { return region[0] * region[1] * region[2]; }

static size_t image_bytes(cl_mem image, Triple region) {
    size_t pixel = 0;
    ASK(image, clGetImageInfo, CL_IMAGE_ELEMENT_SIZE, pixel);
    return pixel * volume(region);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                           void *host, EVENTS) {
    enum { SMALL = 4096 };
    Call call;
    begin(&call, queue, __func__, blocks, count, wait_list, event);
    bool is_small = call.queue && blocks && bytes <= SMALL;
    lock();
    int series = is_small ? series_number(DOWNLOAD, __func__, call.queue->device, -1) : -1;
    unlock();
    call.is_sample = series >= 0;
    call.is_skipped = call.is_sample && skips_read(call.queue, series, bytes, event);
    if (!call.is_skipped) give_event(&call);
    cl_int status =
        NEXT(queue, clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, host, count, wait_list, call.event);
    return end_copy(&call, status, DOWNLOAD, __func__, bytes);
}

static cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                                   const void *host, EVENTS) {
    COPY(clEnqueueWriteBuffer, UPLOAD, blocks, bytes, buffer, blocks, offset, bytes, host);
}

static cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, Triple origin,
                                      Triple host_origin, Triple region, size_t row, size_t slice, size_t host_row,
                                      size_t host_slice, void *host, EVENTS) {
    COPY(clEnqueueReadBufferRect, DOWNLOAD, blocks, volume(region), buffer, blocks, origin, host_origin, region, row,
         slice, host_row, host_slice, host);
}

static cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, Triple origin,
                                       Triple host_origin, Triple region, size_t row, size_t slice, size_t host_row,
                                       size_t host_slice, const void *host, EVENTS) {
    COPY(clEnqueueWriteBufferRect, UPLOAD, blocks, volume(region), buffer, blocks, origin, host_origin, region, row,
         slice, host_row, host_slice, host);
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocks, Triple origin, Triple region,
                          size_t row, size_t slice, void *host, EVENTS) {
    COPY(clEnqueueReadImage, DOWNLOAD, blocks, image_bytes(image, region), image, blocks, origin, region, row, slice,
         host);
}

static cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocks, Triple origin, Triple region,
                                  size_t row, size_t slice, const void *host, EVENTS) {
    COPY(clEnqueueWriteImage, UPLOAD, blocks, image_bytes(image, region), image, blocks, origin, region, row, slice,
         host);
}

static cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to,
                                  size_t bytes, EVENTS) {
    COPY(clEnqueueCopyBuffer, MOVE, false, bytes, source, target, from, to, bytes);
}

static cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target, Triple from, Triple to,
                                      Triple region, size_t from_row, size_t from_slice, size_t to_row,
                                      size_t to_slice, EVENTS) {
    COPY(clEnqueueCopyBufferRect, MOVE, false, volume(region), source, target, from, to, region, from_row, from_slice,
         to_row, to_slice);
}

static cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target, Triple from, Triple to,
                                 Triple region, EVENTS) {
    COPY(clEnqueueCopyImage, MOVE, false, image_bytes(source, region), source, target, from, to, region);
}

static cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, Triple from,
                                         Triple region, size_t to, EVENTS) {
    COPY(clEnqueueCopyImageToBuffer, MOVE, false, image_bytes(image, region), image, buffer, from, region, to);
}

static cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t from, Triple to,
                                         Triple region, EVENTS) {
    COPY(clEnqueueCopyBufferToImage, MOVE, false, image_bytes(image, region), buffer, image, from, to, region);
}

static cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                                  size_t offset, size_t bytes, EVENTS) {
    COPY(clEnqueueFillBuffer, MOVE, false, bytes, buffer, pattern, pattern_size, offset, bytes);
}

static cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, Triple origin, Triple region,
                                 EVENTS) {
    COPY(clEnqueueFillImage, MOVE, false, image_bytes(image, region), image, colour, origin, region);
}

// Its direction is not known.
static cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocks, void *target, const void *source, size_t bytes,
                                 EVENTS) {
    COPY(clEnqueueSVMMemcpy, UPLOAD, blocks, bytes, blocks, target, source, bytes);
}

static cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocks, cl_bitfield flags, void *pointer, size_t bytes,
                              EVENTS) {
    COPY(clEnqueueSVMMap, DOWNLOAD, blocks, bytes, blocks, flags, pointer, bytes);
}

// ---- Mapping fetches the memory unless it is all to be overwritten, and unmapping sends back what may have changed.

static size_t exchange_mapped(cl_mem memory, size_t bytes) {
    lock();
    Object *object = find(memory, IS_MEMORY);
    size_t before = object ? object->mapped : 0;
    if (object) object->mapped = bytes;
    unlock();
    return before;
}

static void end_map(Call *call, cl_int status, const char *name, cl_mem memory, cl_bitfield flags, size_t bytes) {
    if (status == CL_SUCCESS) exchange_mapped(memory, flags == CL_MAP_READ ? 0 : bytes);
    end_copy(call, status, DOWNLOAD, name, flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes);
}

static void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_bitfield flags, size_t offset,
                                size_t bytes, EVENTS, cl_int *result) {
    Call call;
    cl_int status = CL_SUCCESS;
    begin_copy(&call, queue, __func__, blocks, count, wait_list, event);
    void *host = NEXT(queue, clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, bytes, count, wait_list,
                                                 call.event, &status);
    end_map(&call, status, __func__, buffer, flags, bytes);
    if (result) *result = status;
    return host;
}

static void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_bitfield flags, Triple origin,
                               Triple region, size_t *row, size_t *slice, EVENTS, cl_int *result) {
    Call call;
    cl_int status = CL_SUCCESS;
    begin_copy(&call, queue, __func__, blocks, count, wait_list, event);
    void *host = NEXT(queue, clEnqueueMapImage)(queue, image, blocks, flags, origin, region, row, slice, count,
                                                wait_list, call.event, &status);
    end_map(&call, status, __func__, image, flags, status == CL_SUCCESS ? image_bytes(image, region) : 0);
    if (result) *result = status;
    return host;
}

static cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *host, EVENTS) {
    COPY(clEnqueueUnmapMemObject, UPLOAD, false, exchange_mapped(memory, 0), memory, host);
}

void hook_commands(void) {
    HOOK(clEnqueueNDRangeKernel), HOOK(clEnqueueTask);
    HOOK(clEnqueueReadBuffer), HOOK(clEnqueueWriteBuffer), HOOK(clEnqueueReadBufferRect);
    HOOK(clEnqueueWriteBufferRect), HOOK(clEnqueueReadImage), HOOK(clEnqueueWriteImage);
    HOOK(clEnqueueCopyBuffer), HOOK(clEnqueueCopyBufferRect), HOOK(clEnqueueCopyImage);
    HOOK(clEnqueueCopyImageToBuffer), HOOK(clEnqueueCopyBufferToImage);
    HOOK(clEnqueueFillBuffer), HOOK(clEnqueueFillImage), HOOK(clEnqueueSVMMemcpy), HOOK(clEnqueueSVMMap);
    HOOK(clEnqueueMapBuffer), HOOK(clEnqueueMapImage), HOOK(clEnqueueUnmapMemObject);
}
