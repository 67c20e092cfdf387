// The part of OpenCL's interface that the layer uses, so that building it needs no SDK. It is for 64-bit programs.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint, cl_bool;
typedef uint64_t cl_ulong, cl_bitfield;
typedef void *cl_platform_id, *cl_device_id, *cl_context, *cl_command_queue, *cl_mem, *cl_program, *cl_kernel,
    *cl_event, *cl_sampler;
typedef struct {
    cl_uint order, type;
} cl_image_format;

enum {
    CL_SUCCESS = 0, CL_COMPLETE = 0, CL_OUT_OF_HOST_MEMORY = -6, CL_PROFILING_INFO_NOT_AVAILABLE = -7,
    CL_INVALID_VALUE = -30, CL_PLATFORM_NOT_FOUND_KHR = -1001,
    CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100,
    CL_PLATFORM_VERSION = 0x0901, CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000, CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002, CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_PLATFORM = 0x1031, CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0, CL_QUEUE_PROFILING_ENABLE = 1 << 1, CL_QUEUE_ON_DEVICE = 1 << 2,
    CL_MEM_TYPE = 0x1100, CL_MEM_SIZE = 0x1102, CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_COPY_HOST_PTR = 1 << 5, CL_MEM_HOST_WRITE_ONLY = 1 << 7, CL_MEM_HOST_NO_ACCESS = 1 << 9,
    CL_MAP_READ = 1 << 0, CL_MAP_WRITE_INVALIDATE_REGION = 1 << 2,
    CL_IMAGE_FORMAT = 0x1110, CL_IMAGE_ELEMENT_SIZE = 0x1111, CL_IMAGE_WIDTH = 0x1114, CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116, CL_IMAGE_ARRAY_SIZE = 0x1117,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152, CL_SAMPLER_ADDRESSING_MODE = 0x1153, CL_SAMPLER_FILTER_MODE = 0x1154,
    CL_PROGRAM_SOURCE = 0x1164, CL_PROGRAM_BINARY_SIZES = 0x1165, CL_PROGRAM_BINARIES = 0x1166,
    CL_KERNEL_FUNCTION_NAME = 0x1190, CL_KERNEL_NUM_ARGS = 0x1191, CL_KERNEL_PROGRAM = 0x1194,
    CL_EVENT_COMMAND_QUEUE = 0x11D0, CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_PROFILING_COMMAND_START = 0x1282, CL_PROFILING_COMMAND_END = 0x1283,
};

// Each function's place in a dispatch table. Every OpenCL object begins with a pointer to its driver's table.
enum {
    AT_clGetPlatformIDs = 0, AT_clGetPlatformInfo = 1, AT_clGetDeviceInfo = 3, AT_clReleaseContext = 7,
    AT_clCreateCommandQueue = 9, AT_clReleaseCommandQueue = 11, AT_clGetCommandQueueInfo = 12,
    AT_clSetCommandQueueProperty = 13,
    AT_clCreateBuffer = 14, AT_clCreateImage2D = 15, AT_clCreateImage3D = 16, AT_clRetainMemObject = 17,
    AT_clReleaseMemObject = 18, AT_clGetMemObjectInfo = 20, AT_clGetImageInfo = 21, AT_clCreateSampler = 22,
    AT_clRetainSampler = 23, AT_clReleaseSampler = 24, AT_clGetSamplerInfo = 25, AT_clCreateProgramWithSource = 26,
    AT_clCreateProgramWithBinary = 27, AT_clBuildProgram = 30, AT_clGetProgramInfo = 32, AT_clCreateKernel = 34,
    AT_clCreateKernelsInProgram = 35, AT_clRetainKernel = 36, AT_clReleaseKernel = 37, AT_clSetKernelArg = 38,
    AT_clGetKernelInfo = 39, AT_clWaitForEvents = 41, AT_clGetEventInfo = 42, AT_clRetainEvent = 43,
    AT_clReleaseEvent = 44, AT_clGetEventProfilingInfo = 45, AT_clFlush = 46, AT_clFinish = 47,
    AT_clEnqueueReadBuffer = 48, AT_clEnqueueWriteBuffer = 49, AT_clEnqueueCopyBuffer = 50,
    AT_clEnqueueReadImage = 51, AT_clEnqueueWriteImage = 52, AT_clEnqueueCopyImage = 53,
    AT_clEnqueueCopyImageToBuffer = 54, AT_clEnqueueCopyBufferToImage = 55, AT_clEnqueueMapBuffer = 56,
    AT_clEnqueueMapImage = 57, AT_clEnqueueUnmapMemObject = 58, AT_clEnqueueNDRangeKernel = 59, AT_clEnqueueTask = 60,
    AT_clSetEventCallback = 81, AT_clCreateSubBuffer = 82, AT_clCreateUserEvent = 84, AT_clSetUserEventStatus = 85,
    AT_clEnqueueReadBufferRect = 86, AT_clEnqueueWriteBufferRect = 87, AT_clEnqueueCopyBufferRect = 88,
    ENTRIES_1_1 = 93,
    AT_clCreateImage = 96, AT_clCompileProgram = 98, AT_clLinkProgram = 99, AT_clEnqueueFillBuffer = 102,
    AT_clEnqueueFillImage = 103, AT_clEnqueueMarkerWithWaitList = 105,
    ENTRIES_1_2 = 109,
    AT_clCreateCommandQueueWithProperties = 123, AT_clEnqueueSVMMemcpy = 129, AT_clEnqueueSVMMap = 131,
    AT_clCreateSamplerWithProperties = 133, AT_clSetKernelArgSVMPointer = 134,
    ENTRIES_2_0 = 136,
    AT_clCloneKernel = 137, AT_clCreateProgramWithIL = 138, AT_clCreateBufferWithProperties = 146,
    AT_clCreateImageWithProperties = 147,
    ENTRIES = 149,
};

// The last parameters of a function that answers a query, and of one that queues a command.
#define QUERY cl_uint what, size_t size, void *value, size_t *needed
#define EVENTS cl_uint count, const cl_event *wait_list, cl_event *event

// The functions that are called through NEXT, other than by their own hooks.
cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count);
cl_int clGetPlatformInfo(cl_platform_id, QUERY);
cl_int clGetDeviceInfo(cl_device_id, QUERY);
cl_int clGetMemObjectInfo(cl_mem, QUERY);
cl_int clGetImageInfo(cl_mem, QUERY);
cl_int clGetSamplerInfo(cl_sampler, QUERY);
cl_int clGetProgramInfo(cl_program, QUERY);
cl_int clGetKernelInfo(cl_kernel, QUERY);
cl_int clGetEventInfo(cl_event, QUERY);
cl_int clGetEventProfilingInfo(cl_event, QUERY);
cl_int clRetainEvent(cl_event);
cl_int clReleaseEvent(cl_event);
cl_int clWaitForEvents(cl_uint count, const cl_event *);
cl_int clSetCommandQueueProperty(cl_command_queue, cl_bitfield, cl_bool is_on, cl_bitfield *before);
cl_int clFlush(cl_command_queue);
cl_int clFinish(cl_command_queue);
cl_int clEnqueueMarkerWithWaitList(cl_command_queue, EVENTS);
cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem, cl_bool blocks, size_t offset, size_t bytes, void *host, EVENTS);
cl_int clEnqueueReadImage(cl_command_queue, cl_mem, cl_bool blocks, const size_t *origin, const size_t *region,
                          size_t row_pitch, size_t slice_pitch, void *host, EVENTS);
