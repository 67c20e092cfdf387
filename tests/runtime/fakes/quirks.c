// Loaded ahead of the OpenCL loader, it gives the CPU's driver the habits of other drivers. Kernels still run.
//   FAKE_TICKS=1        event times count Apple's ticks of 125/3 ns; 2 makes them all zero, as in Mesa 22
//   FAKE_KERNEL_GROUP   the most work-items that a kernel with "columns" in its name allows
//   FAKE_PRIVATE        the bytes that each kernel keeps outside its registers
//   FAKE_UNKNOWN_GPU=1  the device is a card of an unknown maker
#include "cards.h"

enum { DEVICE_INFO = 3, KERNEL_INFO = 39, GROUP_INFO = 40, PROFILING_INFO = 45 };  // places in a dispatch table
#define DRIVER(object, place) (*(int (***)())object)[place]

int clGetEventProfilingInfo(void *event, unsigned query, size_t room, uint64_t *time, size_t *size) {
    const int status = DRIVER(event, PROFILING_INFO)(event, query, room, time, size), ticks = setting("FAKE_TICKS", 0);
    if (time && ticks) *time = ticks == 1 ? *time / 125 * 3 : 0;
    return status;
}

int clGetKernelWorkGroupInfo(void *kernel, void *device, unsigned query, size_t room, size_t *out, size_t *size) {
    char name[200] = "";
    const int status = DRIVER(kernel, GROUP_INFO)(kernel, device, query, room, out, size);
    DRIVER(kernel, KERNEL_INFO)(kernel, 0x1190, sizeof name, name, NULL);
    if (out && query == 0x11b0 && strstr(name, "columns")) *out = setting("FAKE_KERNEL_GROUP", *out);
    if (out && query == 0x11b4) *out = setting("FAKE_PRIVATE", *out);
    return status;
}

int clGetDeviceInfo(void *device, unsigned query, size_t room, unsigned *out, size_t *size) {
    const int status = DRIVER(device, DEVICE_INFO)(device, query, room, out, size);
    if (out && setting("FAKE_UNKNOWN_GPU", 0) && (query == 0x1000 || query == 0x1001)) *out = 4;  // its type, or vendor
    return status;
}
