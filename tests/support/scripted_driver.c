// A program and a stand-in for NVIDIA's driver, with the layer between them: `scripted_driver LAYER MODE`.
//
// Like the real one, it times a command only if that has an event and its queue has profiling. The program waits after
// every launch, and prints how many commands were timed and how long all of them took.
#include <dlfcn.h>
#include <unistd.h>

#include "layer.h"

enum { LAUNCHES = 20000 };
typedef struct {
    cl_ulong start, end;
} Stamps;
static Stamps events[2 * LAUNCHES];
static cl_ulong clock_now = 1, length, total;
static int launched, timed, has_profiling;
static void *driver[ENTRIES], **object = driver, **queue_object = driver, **layer;

static cl_int succeed(void) { return CL_SUCCESS; }
static void *make_kernel(void) { return &object; }

static void *make_queue(cl_context context, cl_device_id device, cl_bitfield flags, cl_int *status) {
    has_profiling = flags & CL_QUEUE_PROFILING_ENABLE;
    return &queue_object;
}

static cl_int set_property(cl_command_queue queue, cl_bitfield flags, cl_bool is_on, cl_bitfield *before) {
    has_profiling = is_on;
    return CL_SUCCESS;
}

static cl_int answer(void *asked, QUERY) {
    if (what == CL_PLATFORM_NAME) strcpy(value, "NVIDIA CUDA");
    else if (what == CL_KERNEL_FUNCTION_NAME && value) strcpy(value, "step");
    else if (what == CL_DEVICE_PLATFORM) *(void **)value = &object;
    else if (value) memset(value, 0, size);
    if (needed) *needed = sizeof "step";
    return CL_SUCCESS;
}

static cl_int tell_time(Stamps *event, QUERY) {
    if (!event->end) return CL_PROFILING_INFO_NOT_AVAILABLE;
    *(cl_ulong *)value = what == CL_PROFILING_COMMAND_START ? event->start : event->end;
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, EVENTS) {
    if (event) *event = &events[launched];
    if (event && has_profiling) events[launched] = (Stamps){clock_now, clock_now + length}, timed++;
    launched++, clock_now += length, total += length;
    return CL_SUCCESS;
}

static cl_int read_back(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, void *host,
                        EVENTS) {
    length = 2000;
    return launch(queue, NULL, 0, NULL, NULL, NULL, count, wait_list, event);
}

static cl_int finish(void) { return length > 1000000 ? usleep(length / 1000) : CL_SUCCESS; }

int main(int count, char **words) {
    const char *mode = words[2];
    for (int i = 0; i < ENTRIES; i++) driver[i] = succeed;
    driver[AT_clGetPlatformInfo] = driver[AT_clGetDeviceInfo] = answer;
    driver[AT_clGetKernelInfo] = driver[AT_clGetEventInfo] = answer;
    driver[AT_clCreateKernel] = make_kernel, driver[AT_clCreateCommandQueue] = make_queue;
    driver[AT_clSetCommandQueueProperty] = set_property, driver[AT_clGetEventProfilingInfo] = tell_time;
    driver[AT_clEnqueueNDRangeKernel] = launch, driver[AT_clFinish] = finish;
    driver[AT_clEnqueueReadBuffer] = read_back;
    cl_uint entries;
    ((cl_int(*)(cl_uint, void **, cl_uint *, void ***))dlsym(dlopen(words[1], RTLD_NOW), "clInitLayer"))(
        ENTRIES, driver, &entries, &layer);

    cl_bitfield flags = strcmp(mode, "profiling") ? 0 : CL_QUEUE_PROFILING_ENABLE;
    void *queue = ((__typeof__(make_queue) *)layer[AT_clCreateCommandQueue])(&object, &object, flags, NULL);
    void *kernel = ((void *(*)(void *, char *, cl_int *))layer[AT_clCreateKernel])(&object, "step", NULL);
    for (int i = 0; i < LAUNCHES; i++) {
        size_t items = strcmp(mode, "sizes") ? 64 : 64 + i;
        cl_event event, *wanted = strcmp(mode, "no events") ? &event : NULL;
        length = i % 2 ? 80000 : 120000 + rand() % 10000;
        if (!strcmp(mode, "scattered")) length = i % 50 ? 5000 : 900000;
        if (!strcmp(mode, "outliers") && i > LAUNCHES / 2 && i % 1000 == 0) length = 25000000;
        ((__typeof__(launch) *)layer[AT_clEnqueueNDRangeKernel])(queue, kernel, 1, NULL, &items, NULL, 0, NULL, wanted);
        if (!strcmp(mode, "reads"))
            ((__typeof__(read_back) *)layer[AT_clEnqueueReadBuffer])(queue, NULL, true, 0, 4, NULL, 0, NULL, wanted);
        ((cl_int(*)(void *))layer[AT_clFinish])(queue);
    }
    ((cl_int(*)(void *))layer[AT_clReleaseCommandQueue])(queue);
    printf("%d %llu\n", timed, (unsigned long long)total);
}
