// A stand-in for libcuda.so.1, for the real cuda-bindings to load. Device memory is host memory, and work is done at
// once, though an event reports it only when asked twice. It cannot run a cubin, so it knows three kernels by name
// and skips others:
//   mix(uint *x, uint a, uint b)                        x = a * x + b
//   describe(uint *out, local a, local b, double last)  writes its grid, its block, its shared size and its arguments
//   echo(uint *out, uint a, uint b, 32 bytes)           writes those bytes: a vector, an image, or a launch's offsets
// With FAKE_ANY_CONTEXT set, a launch needs no current context. Streams below 256 stand for other libraries'.
#define _GNU_SOURCE
#include "cards.h"
#include <dlfcn.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_CONTEXT = 201,
       NOT_READY = 600, ILLEGAL_ADDRESS = 700, CAPTURE_UNSUPPORTED = 900 };
typedef struct { int is_mix, allowance, is_echo, is_unknown; } Function;
typedef struct { int id, padding, value; } Attribute;
typedef struct { unsigned grid[3], block[3], shared; struct Graph **stream; Attribute *attributes; unsigned count; } Config;
typedef struct { Config config; Function *function; unsigned *x, a, b; double last; char bytes[32]; } Node;
typedef struct Graph { int length; Node nodes[64]; } Graph;
typedef Graph **Stream;  // points at the graph being captured, if any
typedef struct { int timed, queries, position; intptr_t stream; } Event;

// For tests to read and set.
int fake_buffers, fake_graphs, fake_modules, fake_frees_while_busy, fake_faulted, fake_overlaps;
int fake_allocations, fake_pinned, fake_pushes, fake_full_waits, fake_room = 1000, fake_trace_length;
intptr_t fake_trace[256][2];  // which stream was made to wait for which; a launch is {-1, -1}
static void trace(intptr_t first, intptr_t then) { memcpy(fake_trace[fake_trace_length++ & 255], (intptr_t[]){first, then}, 16); }
static int any_context;
int fake_submitted, fake_finished;
#define submitted fake_submitted
#define finished fake_finished
static __thread int depth;
#define IN_CONTEXT if (depth != 1) return INVALID_CONTEXT; if (fake_faulted) return ILLEGAL_ADDRESS
#define ON_STREAM IN_CONTEXT; if (!stream || *stream) return CAPTURE_UNSUPPORTED; submitted++

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    Dl_info self;
    dladdr(&submitted, &self);
    *function = dlsym(dlopen(self.dli_fname, RTLD_NOW), name);
    return 0;
}

// CUDA_VISIBLE_DEVICES may be empty, or name one card.
static const char *visible(void) { return getenv("CUDA_VISIBLE_DEVICES"); }
int cuInit(unsigned flags) { return visible() && !*visible() ? NO_DEVICE : setting("FAKE_INIT_STATUS", 0); }
int cuDriverGetVersion(int *version) { *version = setting("FAKE_CUDA_VERSION", 13000); return 0; }
int cuDeviceGetCount(int *count) { *count = visible() ? 1 : card_count(); return 0; }
int cuDeviceGet(int *card, int index) { *card = setting("CUDA_VISIBLE_DEVICES", index); return 0; }
int cuDeviceGetName(char *name, int room, int card) { write_name(name, card); return 0; }
int cuDeviceGetUuid(char *uuid, int card) { memset(uuid, uuid_byte(card), 16); return 0; }
int cuDeviceTotalMem(size_t *size, int card) { *size = 80L << 30; return 0; }
int cuDeviceGetAttribute(int *value, int query, int card) {
    int values[200] = {[1] = 1024, 1024, 1024, 64, [13] = 1000000, 16, [16] = capability(card), [17] = setting("FAKE_WATCHDOG", 0),
                       [33] = bus(card),
                       [38] = 50 << 20, [51] = 32, [56] = 131072, 65536, [70] = 131072, 65000,
                       [75] = capability(card) / 10, capability(card) % 10, [82] = 65536,
                       [97] = 227 << 10};
    *value = values[query];
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int card) {
    *context = &submitted, any_context = setting("FAKE_ANY_CONTEXT", 0);
    return setting("FAKE_OPEN_STATUS", 0);
}
int cuCtxPushCurrent(void *context) { depth++, fake_pushes++; return context == &submitted ? 0 : INVALID_CONTEXT; }
int cuCtxPopCurrent(void **context) { depth--; return 0; }
int cuCtxPushCurrent_v2(void *context) { return cuCtxPushCurrent(context); }
int cuCtxPopCurrent_v2(void **context) { return cuCtxPopCurrent(context); }
int cuCtxSynchronize(void) { IN_CONTEXT; finished = submitted, fake_full_waits++; return 0; }

int cuMemAlloc(void **buffer, size_t size) {
    IN_CONTEXT;
    if (size > 1 << 30 || fake_buffers >= fake_room) return OUT_OF_MEMORY;
    *buffer = memset(malloc(size), 0x55, size), fake_buffers++, fake_allocations++;
    return 0;
}
int cuMemFree(void *buffer) { IN_CONTEXT; free(buffer), fake_buffers--, fake_frees_while_busy += finished < submitted; return 0; }
int cuMemHostAlloc(void **memory, size_t size, unsigned flags) { IN_CONTEXT; *memory = malloc(size), fake_pinned++; return 0; }
int cuMemFreeHost(void *memory) { IN_CONTEXT; free(memory), fake_pinned--; return 0; }
int cuPointerGetAttribute(int *ordinal, int query, uintptr_t address) {  // the first page is another card's
    IN_CONTEXT;
    *ordinal = address < 4096;
    return query == 9 ? 0 : INVALID_VALUE;
}
int cuMemcpyDtoDAsync(void *to, void *from, size_t size, Stream stream) { ON_STREAM; memcpy(to, from, size); return 0; }
int cuMemcpyHtoDAsync(void *to, void *from, size_t size, Stream s) { return cuMemcpyDtoDAsync(to, from, size, s); }
int cuMemcpyDtoHAsync(void *to, void *from, size_t size, Stream s) { return cuMemcpyDtoDAsync(to, from, size, s); }
int cuMemsetD32Async(unsigned *to, unsigned word, size_t count, Stream stream) {
    ON_STREAM;
    while (count--) to[count] = word;
    return 0;
}

// The layouts of CUDA_RESOURCE_DESC for rows of pixels, and of the start of CUDA_TEXTURE_DESC.
typedef struct { int type; uintptr_t address; int format, channels; size_t width, height, pitch; } Rows;
typedef struct { int addressing[3], filter, flags; } Sampling;
int fake_textures;
int cuTexObjectCreate(Rows **texture, Rows *rows, Sampling *sampling, void *view) {
    IN_CONTEXT;
    if ((rows->type != 3 && rows->type) || rows->pitch % 32 || view || memcmp(sampling, &(Sampling){{1, 1, 1}, 1}, sizeof *sampling))
        return INVALID_VALUE;
    *(*texture = malloc(sizeof(Rows))) = *rows, fake_textures++;
    return 0;
}
int cuTexObjectDestroy(Rows *texture) { IN_CONTEXT; free(texture), fake_textures--; return 0; }

// An array is plain rows here, and its surface is their address.
typedef struct { size_t x, y; int type; char *host, *device, *array; size_t pitch; } Side;
typedef struct { Side from, to; size_t width, height; } Copy;
int fake_arrays;
int cuArray3DCreate(void **array, size_t *shape) {
    IN_CONTEXT;
    *array = malloc(16 * shape[0] * shape[1]), fake_arrays++;
    return 0;
}
int cuArrayDestroy(void *array) { IN_CONTEXT; free(array), fake_arrays--; return 0; }
int cuSurfObjectCreate(uintptr_t *surface, Rows *rows) { IN_CONTEXT; *surface = rows->address; return 0; }
int cuSurfObjectDestroy(uintptr_t surface) { IN_CONTEXT; return 0; }
static char *start(Side side) { return side.type == 1 ? side.host : side.type == 2 ? side.device : side.array; }
int cuMemcpy2DAsync(Copy *copy, Stream stream) {
    return cuMemcpyDtoDAsync(start(copy->to), start(copy->from), copy->width * copy->height, stream);
}

int cuModuleLoadData(void **module, const char *image) {
    IN_CONTEXT;
    *module = &fake_modules, fake_modules++;
    return memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : 0;
}
int cuModuleUnload(void *module) { IN_CONTEXT; fake_modules--; return 0; }
int cuModuleGetFunction(Function **function, void *module, const char *name) {
    IN_CONTEXT;
    *(*function = malloc(sizeof(Function))) = (Function){!strcmp(name, "mix"), 48 << 10, !strncmp(name, "echo", 4)};
    (*function)->is_unknown = !(*function)->is_echo && !strstr("mix describe fixed", name);
    return 0;
}
int cuFuncGetAttribute(int *value, int query, Function *function) {
    IN_CONTEXT;
    *value = query == 0 ? 512 : query == 8 ? function->allowance : 0;
    return 0;
}
int cuFuncSetAttribute(Function *function, int query, int value) {
    IN_CONTEXT;
    function->allowance = value;
    return query == 8 && value <= 227 << 10 ? 0 : INVALID_VALUE;
}

static int execute(Node *node) {
    Config *config = &node->config;
    if (config->shared > node->function->allowance) return INVALID_VALUE;
    if (node->function->is_mix) {
        for (int i = 0; i < config->grid[0] * config->block[0]; i++) node->x[i] = node->a * node->x[i] + node->b;
    } else if (node->function->is_echo) {
        memcpy(node->x, node->bytes, 32);
    } else {
        memcpy(node->x, config, 7 * sizeof(unsigned));
        node->x[7] = node->a, node->x[8] = node->b, node->x[9] = node->last;
    }
    return 0;
}
// The one attribute it knows lets a kernel overlap the previous one. That needs sm_90, and in a graph CUDA 12.3.
static int may_overlap(Config *config) {
    int known = config->count == 1 && config->attributes->id == 6 && config->attributes->value == 1;
    return known && capability(0) >= 90 && (!*config->stream || setting("FAKE_CUDA_VERSION", 13000) >= 12030);
}
int cuLaunchKernelEx(Config *config, Function *function, void **values, void **extra) {
    if (depth != 1 && !any_context) return INVALID_CONTEXT;
    if (fake_faulted) return ILLEGAL_ADDRESS;
    if (extra || !config->stream || (config->count && !may_overlap(config))) return INVALID_VALUE;
    fake_overlaps += config->count;
    if (function->is_unknown) return submitted += !*config->stream, 0;
    Node node = {*config, function, *(unsigned **)values[0], *(unsigned *)values[1], *(unsigned *)values[2],
                 function->is_mix ? 0 : *(double *)values[3]};
    if (function->is_echo) memcpy(node.bytes, values[3], 32);
    Graph *capture = *config->stream;
    if (!capture) return submitted++, trace(-1, -1), execute(&node);
    capture->nodes[capture->length++] = node;
    return 0;
}

int cuStreamCreate(Stream *stream, unsigned flags) { IN_CONTEXT; *stream = calloc(1, sizeof(Graph *)); return 0; }
int cuStreamDestroy(Stream stream) { IN_CONTEXT; return *stream ? CAPTURE_UNSUPPORTED : 0; }
int cuStreamSynchronize(Stream stream) { ON_STREAM; finished = submitted; return 0; }
int cuStreamBeginCapture(Stream stream, int mode) { IN_CONTEXT; *stream = calloc(1, sizeof(Graph)); return 0; }
int cuStreamEndCapture(Stream stream, Graph **graph) { IN_CONTEXT; *graph = *stream, *stream = 0, fake_graphs++; return 0; }
int cuGraphDestroy(Graph *graph) { IN_CONTEXT; free(graph), fake_graphs--; return 0; }
int cuGraphExecDestroy(Graph *graph) { return cuGraphDestroy(graph); }
int cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, uint64_t flags) {
    IN_CONTEXT;
    *(*executable = malloc(sizeof(Graph))) = *graph, fake_graphs++;
    return 0;
}
int cuGraphLaunch(Graph *graph, Stream stream) {
    ON_STREAM;
    trace(-1, -1);
    for (int i = 0; i < graph->length; i++)
        if (execute(graph->nodes + i)) return INVALID_VALUE;
    return 0;
}

int cuEventCreate(Event **event, unsigned flags) { IN_CONTEXT; *(*event = malloc(sizeof(Event))) = (Event){!(flags & 2)}; return 0; }
int cuEventDestroy(Event *event) { IN_CONTEXT; free(event); return 0; }
int cuEventRecord(Event *event, Stream stream) {
    IN_CONTEXT;
    event->stream = (intptr_t)stream, event->position = submitted;
    return event->stream >= 256 && *stream ? CAPTURE_UNSUPPORTED : 0;
}
int cuStreamWaitEvent(intptr_t stream, Event *event, unsigned flags) { IN_CONTEXT; trace(event->stream, stream); return 0; }
int cuEventQuery(Event *event) {
    IN_CONTEXT;
    if (!event->queries++) return NOT_READY;
    if (event->position > finished) finished = event->position;
    return 0;
}
int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {  // each command takes a millisecond
    IN_CONTEXT;
    *milliseconds = end->position - start->position;
    return start->timed && end->timed && start->queries > 1 && end->queries > 1 ? 0 : NOT_READY;
}
