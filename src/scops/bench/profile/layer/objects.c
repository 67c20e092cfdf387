// Follows the program's buffers, images, samplers and kernels, so that a launch's arguments are known.
#include "layer.h"

enum { BUCKETS = 1 << 14 };
static Object *buckets[BUCKETS];

static Object **link_to(void *handle) {
    Object **link = &buckets[(uintptr_t)handle * 0x9E3779B97F4A7C15u >> 50];
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

Object *find(void *handle, int kind) {
    Object *object = *link_to(handle);
    return object && (int)object->kind == kind ? object : NULL;
}

static void forget(void *handle) {
    Object **link = link_to(handle), *object = *link;
    if (!object) return;
    *link = object->next;
    for (cl_uint i = 0; i < object->argument_count; i++) free(object->arguments[i].value);
    free(object->arguments);
    free(object);
}

// It replaces whatever had that address before. Returns NULL if there is no memory.
Object *add(void *handle, int kind) {
    forget(handle);
    Object *object = malloc(sizeof *object);
    if (object) *object = (Object){.handle = handle, .kind = kind, .references = 1, .program = -1, .series = -1};
    return *link_to(handle) = object;
}

static void count_reference(void *handle, int kind, int change) {
    lock();
    Object *object = find(handle, kind);
    if (object && !(object->references += change)) forget(handle);
    unlock();
}

#define COUNTED(name, kind, change)            \
    static cl_int name(void *handle) {         \
        count_reference(handle, kind, change); \
        return NEXT(handle, name)(handle);     \
    }
COUNTED(clRetainMemObject, IS_MEMORY, +1)
COUNTED(clReleaseMemObject, IS_MEMORY, -1)
COUNTED(clRetainSampler, IS_SAMPLER, +1)
COUNTED(clReleaseSampler, IS_SAMPLER, -1)
COUNTED(clRetainKernel, IS_KERNEL, +1)
COUNTED(clReleaseKernel, IS_KERNEL, -1)

// ---- Memory

// A capture must read all memory, even if the program has promised that the host will not.
static cl_bitfield readable(cl_bitfield flags) {
    return capture_limit ? flags & ~(cl_bitfield)(CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) : flags;
}

static cl_mem created(cl_mem memory, cl_bitfield flags, const char *name, Nanoseconds entered) {
    size_t size = 0;
    if (memory) {
        ASK(memory, clGetMemObjectInfo, CL_MEM_SIZE, size);
        if (flags & CL_MEM_COPY_HOST_PTR) record_host_work(UPLOAD, name, entered, size);
        lock();
        Object *object = add(memory, IS_MEMORY);
        if (object) object->size = size;
        unlock();
    }
    leave();
    return memory;
}

#define CREATE(name, owner, ...)   \
    Nanoseconds entered = enter(); \
    return created(NEXT(owner, name)(owner, __VA_ARGS__), flags, #name, entered)

static cl_mem clCreateBuffer(cl_context context, cl_bitfield flags, size_t size, void *host, cl_int *status) {
    CREATE(clCreateBuffer, context, readable(flags), size, host, status);
}

static cl_mem clCreateBufferWithProperties(cl_context context, const void *properties, cl_bitfield flags, size_t size,
                                           void *host, cl_int *status) {
    CREATE(clCreateBufferWithProperties, context, properties, readable(flags), size, host, status);
}

static cl_mem clCreateSubBuffer(cl_mem whole, cl_bitfield flags, cl_uint type, const void *region, cl_int *status) {
    CREATE(clCreateSubBuffer, whole, readable(flags), type, region, status);
}

static cl_mem clCreateImage(cl_context context, cl_bitfield flags, const void *format, const void *shape, void *host,
                            cl_int *status) {
    CREATE(clCreateImage, context, readable(flags), format, shape, host, status);
}

static cl_mem clCreateImageWithProperties(cl_context context, const void *properties, cl_bitfield flags,
                                          const void *format, const void *shape, void *host, cl_int *status) {
    CREATE(clCreateImageWithProperties, context, properties, readable(flags), format, shape, host, status);
}

static cl_mem clCreateImage2D(cl_context context, cl_bitfield flags, const void *format, size_t width, size_t height,
                              size_t row_pitch, void *host, cl_int *status) {
    CREATE(clCreateImage2D, context, readable(flags), format, width, height, row_pitch, host, status);
}

static cl_mem clCreateImage3D(cl_context context, cl_bitfield flags, const void *format, size_t width, size_t height,
                              size_t depth, size_t row_pitch, size_t slice_pitch, void *host, cl_int *status) {
    CREATE(clCreateImage3D, context, readable(flags), format, width, height, depth, row_pitch, slice_pitch, host,
           status);
}

// ---- Samplers

static cl_sampler note_sampler(cl_sampler sampler) {
    lock();
    if (sampler) add(sampler, IS_SAMPLER);
    unlock();
    return sampler;
}

static cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_uint address, cl_uint filter,
                                  cl_int *status) {
    return note_sampler(NEXT(context, clCreateSampler)(context, normalized, address, filter, status));
}

static cl_sampler clCreateSamplerWithProperties(cl_context context, const void *properties, cl_int *status) {
    return note_sampler(NEXT(context, clCreateSamplerWithProperties)(context, properties, status));
}

// ---- Kernels

static cl_kernel note_kernel(cl_kernel kernel) {
    if (!kernel) return NULL;
    size_t length = 0;
    cl_uint count = 0;
    cl_program program = NULL;
    NEXT(kernel, clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &length);
    char *name = calloc(length + 1, 1);
    if (name) NEXT(kernel, clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, length, name, NULL);
    // The mangled names of C++ may differ only at their ends.
    if (name && length > TEXT) snprintf(name + TEXT - 12, 12, "...%08x", (unsigned)hash_of(name, length));
    ASK(kernel, clGetKernelInfo, CL_KERNEL_NUM_ARGS, count);
    ASK(kernel, clGetKernelInfo, CL_KERNEL_PROGRAM, program);
    lock();
    Object *object = add(kernel, IS_KERNEL), *source = find(program, IS_PROGRAM);
    if (object) {
        snprintf(object->name, TEXT, "%s", name ? name : "");
        object->program = source ? source->program : -1;
        object->arguments = calloc(count, sizeof(Argument));
        object->argument_count = object->arguments ? count : 0;
    }
    unlock();
    free(name);
    return kernel;
}

static cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
    return note_kernel(NEXT(program, clCreateKernel)(program, name, status));
}

static cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count) {
    cl_uint own_count = 0;
    if (!count) count = &own_count;
    cl_int status = NEXT(program, clCreateKernelsInProgram)(program, room, kernels, count);
    for (cl_uint i = 0; status == CL_SUCCESS && kernels && i < MIN(room, *count); i++) note_kernel(kernels[i]);
    return status;
}

// Needs the lock. Only a capture needs the values themselves.
static void set_argument(Object *kernel, cl_uint index, Argument given) {
    if (!kernel || index >= kernel->argument_count) return;
    void *copy = given.kind == VALUE && capture_limit ? malloc(given.size) : NULL;
    if (copy) memcpy(copy, given.value, given.size);
    free(kernel->arguments[index].value);
    kernel->arguments[index] = (Argument){given.kind, given.size, given.handle, copy};
}

static cl_kernel clCloneKernel(cl_kernel kernel, cl_int *status) {
    cl_kernel clone = note_kernel(NEXT(kernel, clCloneKernel)(kernel, status));
    lock();
    Object *original = find(kernel, IS_KERNEL);
    for (cl_uint i = 0; original && i < original->argument_count; i++)
        if (original->arguments[i].kind != VALUE || original->arguments[i].value)
            set_argument(find(clone, IS_KERNEL), i, original->arguments[i]);
    unlock();
    return clone;
}

// A value that equals the handle of a live object is taken for that object.
static cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    cl_int status = NEXT(kernel, clSetKernelArg)(kernel, index, size, value);
    if (status != CL_SUCCESS) return status;
    Argument given = {value ? VALUE : LOCAL, size, NULL, (void *)value};
    if (value && size == sizeof(void *)) memcpy(&given.handle, value, size);
    lock();
    Object *memory = find(given.handle, IS_MEMORY);
    if (memory) given.kind = MEMORY, given.size = memory->size;
    else if (find(given.handle, IS_SAMPLER)) given.kind = SAMPLER;
    set_argument(find(kernel, IS_KERNEL), index, given);
    unlock();
    return status;
}

static cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    lock();
    set_argument(find(kernel, IS_KERNEL), index, (Argument){UNSET});
    unlock();
    return NEXT(kernel, clSetKernelArgSVMPointer)(kernel, index, pointer);
}

void hook_objects(void) {
    HOOK(clCreateBuffer), HOOK(clCreateBufferWithProperties), HOOK(clCreateSubBuffer);
    HOOK(clCreateImage), HOOK(clCreateImageWithProperties), HOOK(clCreateImage2D), HOOK(clCreateImage3D);
    HOOK(clRetainMemObject), HOOK(clReleaseMemObject);
    HOOK(clCreateSampler), HOOK(clCreateSamplerWithProperties), HOOK(clRetainSampler), HOOK(clReleaseSampler);
    HOOK(clCreateKernel), HOOK(clCreateKernelsInProgram), HOOK(clCloneKernel);
    HOOK(clRetainKernel), HOOK(clReleaseKernel), HOOK(clSetKernelArg), HOOK(clSetKernelArgSVMPointer);
}
