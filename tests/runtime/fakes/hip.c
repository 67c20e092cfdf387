// A stand-in for both libamdhip64.so.6 and libhiprtc.so.6. Device memory is host memory, and work is done at once,
// though an event reports it only when asked twice. A card of capability 90 is a gfx90a, and any other a gfx1100.
// It cannot run a code object, so it knows three kernels by name:
//   mix(uint *x, uint a, uint b)                        x = a * x + b
//   describe(uint *out, local a, local b, double last)  writes its grid, its block, its shared size and its arguments
//   trial(...)                                          scops's own. FAKE_TRIAL=1 makes it wrong, and 2 makes it crash.
// FAKE_GRAPHS=1 gives a graph's launches from the 200th on stale arguments, 2 crashes in a graph, and 3 refuses to make
// one. A copy that is built with -DSEES_NO_CARD stands for a release that has dropped the card.
#include "cards.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101, NO_BINARY = 209, NOT_READY = 600,
       ILLEGAL_ADDRESS = 700, CAPTURE_UNSUPPORTED = 900 };
typedef struct { char kernel; unsigned geometry[7], *x, a, b; uint64_t second, fourth, fifth; } Node;
typedef struct { int length; Node nodes[512]; } Graph;
typedef struct { int card; Graph *capture; } Stream;
typedef struct { int timed, queries, position; } Event;

// For tests to read and set.
int fake_buffers, fake_graphs, fake_modules, fake_frees_while_busy, fake_faulted, fake_stream_waits;
static int submitted, finished;
static __thread int current;
#define ALIVE if (fake_faulted) return ILLEGAL_ADDRESS
#define ON_CARD ALIVE; if (!stream || stream->card != current) return INVALID_DEVICE
#define ON_STREAM ON_CARD; if (stream->capture) return CAPTURE_UNSUPPORTED; submitted++

static const char *chip(int card) { return capability(card) == 90 ? "gfx90a:sramecc+:xnack-" : "gfx1100"; }

// A program is its code object: the option that names the chip.
int hiprtcCreateProgram(char **program, const char *text, const char *name, int count, void *texts, void *names) {
    *program = calloc(1, 64);
    return 0;
}
int hiprtcCompileProgram(char *program, int count, const char **options) { return !strncpy(program, options[0], 63); }
int hiprtcGetProgramLogSize(char *program, size_t *size) { return *size = 0; }
int hiprtcGetCodeSize(char *program, size_t *size) { *size = 64; return 0; }
int hiprtcGetCode(char *program, char *code) { return !memcpy(code, program, 64); }
int hiprtcDestroyProgram(char **program) { free(*program); return 0; }
const char *hiprtcGetErrorString(int status) { return "HIPRTC_ERROR"; }

const char *hipGetErrorName(int status) { return status == ILLEGAL_ADDRESS ? "hipErrorIllegalAddress" : "hipErrorOther"; }
int hipGetLastError(void) { return 0; }
int hipInit(unsigned flags) { return setting("FAKE_INIT_STATUS", 0); }
int hipRuntimeGetVersion(int *version) { *version = 60342134; return 0; }
#ifdef SEES_NO_CARD
#define card_count() 0
#endif
int hipGetDeviceCount(int *count) { return (*count = getenv("HIP_VISIBLE_DEVICES") ? 0 : card_count()) ? 0 : NO_DEVICE; }
int hipGetDevice(int *card) { *card = current; return 0; }
int hipSetDevice(int card) { current = card; return 0; }
int hipDeviceGetName(char *name, int room, int card) { sprintf(name, "Fake %.6s", chip(card)); return 0; }
int hipDeviceGetPCIBusId(char *text, int room, int card) {
    sprintf(text, "%04x:%02x:00.0", setting("FAKE_DOMAIN", 0), bus(card));
    return 0;
}
int hipDeviceTotalMem(size_t *size, int card) { *size = 64L << 30; return 0; }
int hipGetDevicePropertiesR0600(char *properties, int card) {
    return !strcpy((char *)memset(properties, 1, 1472) + 1160, chip(card));
}
int hipDeviceGetAttribute(int *value, int query, int card) {
    int values[100] = {[5] = 1000000, [19] = 8 << 20, [26] = 1024, 1024, 1024, [56] = 1024, [63] = capability(card),
                       [74] = 64 << 10, [87] = capability(card) == 90 ? 64 : 32};
    *value = values[query];
    return 0;
}
int hipDeviceSynchronize(void) { ALIVE; finished = submitted; return 0; }

int hipMalloc(void **buffer, size_t size) {
    ALIVE;
    if (size > 1 << 30) return OUT_OF_MEMORY;
    *buffer = memset(malloc(size), 0x55, size), fake_buffers++;
    return 0;
}
int hipFree(void *buffer) { ALIVE; free(buffer), fake_buffers--, fake_frees_while_busy += finished < submitted; return 0; }
int hipHostMalloc(void **buffer, size_t size, unsigned flags) { return hipMalloc(buffer, size); }
int hipHostFree(void *buffer) { return hipFree(buffer); }
int hipPointerGetAttribute(int *value, int query, void *address) { *value = current; return query != 9; }
int hipMemcpyDtoDAsync(void *to, void *from, size_t size, Stream *stream) { ON_STREAM; memcpy(to, from, size); return 0; }
int hipMemcpyHtoDAsync(void *to, void *from, size_t size, Stream *s) { return hipMemcpyDtoDAsync(to, from, size, s); }
int hipMemcpyDtoHAsync(void *to, void *from, size_t size, Stream *s) { return hipMemcpyDtoDAsync(to, from, size, s); }
int hipMemsetD32Async(int *to, int word, size_t count, Stream *stream) {
    ON_STREAM;
    while (count--) to[count] = word;
    return 0;
}

int hipModuleLoadData(void **module, const char *image) {
    ALIVE;
    if (strcmp(image + strlen("--offload-arch="), chip(current))) return NO_BINARY;
    *module = &fake_modules, fake_modules++;
    return 0;
}
int hipModuleUnload(void *module) { ALIVE; fake_modules--; return module != &fake_modules; }
int hipModuleGetFunction(char **function, void *module, const char *name) { *function = strdup(name); return 0; }
int hipFuncGetAttribute(int *value, int query, char *function) { *value = query == 0 ? 512 : 0; return 0; }

static void trial(uint64_t (*values)[2], unsigned *total, uint64_t factor, unsigned width, int items, int group) {
    uint64_t sums[items];
    if (setting("FAKE_TRIAL", 0) == 2) _Exit(134);
    for (int i = 0; i < items; i++) sums[i] = values[i ^ (group - 1)][0] + values[i ^ (group - 1)][1];
    for (int i = 0; i < items; i++) {
        values[i][0] = (unsigned __int128)sums[i] * factor >> 64;
        values[i][1] = sums[i] * factor + sums[i ^ (width - 1)] + (i == 300 && setting("FAKE_TRIAL", 0));
        *total += (unsigned)(1.5f * (sums[i] >> 48));
    }
}
static int execute(Node *node) {
    const int group = node->geometry[3], items = node->geometry[0] * group;
    if (node->kernel == 't') {
        trial((void *)node->x, (void *)node->second, node->fourth, node->fifth, items, group);
    } else if (node->kernel == 'm') {
        for (int i = 0; i < items; i++) node->x[i] = node->a * node->x[i] + node->b;
    } else {
        memcpy(node->x, node->geometry, sizeof node->geometry);
        node->x[7] = node->a, node->x[8] = node->b, node->x[9] = *(double *)&node->fourth;
    }
    return 0;
}
int hipModuleLaunchKernel(char *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                          unsigned depth, unsigned shared, Stream *stream, void **values, void **extra) {
    ON_CARD;
    if (extra || shared > 64 << 10 || (uint64_t)x * width >> 32) return INVALID_VALUE;
    Node node = {*function, {x, y, z, width, height, depth, shared}, *(unsigned **)values[0], *(unsigned *)values[1],
                 *(unsigned *)values[2]};
    if (*function != 'm') node.fourth = *(uint64_t *)values[3];
    if (*function == 't') node.second = *(uint64_t *)values[1], node.fifth = *(unsigned *)values[4];
    if (!stream->capture) return submitted++, execute(&node);
    stream->capture->nodes[stream->capture->length++] = node;
    return 0;
}

int hipStreamCreateWithFlags(Stream **stream, unsigned flags) {
    ALIVE;
    *(*stream = malloc(sizeof(Stream))) = (Stream){current};
    return 0;
}
int hipStreamDestroy(Stream *stream) { ON_CARD; return stream->capture ? CAPTURE_UNSUPPORTED : 0; }
int hipStreamSynchronize(Stream *stream) { ON_STREAM; finished = submitted; return 0; }
int hipStreamWaitEvent(Stream *stream, Event *event, unsigned flags) { fake_stream_waits++; return stream == (void *)1; }
int hipStreamBeginCapture(Stream *stream, int mode) { ON_CARD; stream->capture = calloc(1, sizeof(Graph)); return 0; }
int hipStreamEndCapture(Stream *stream, Graph **graph) {
    ON_CARD;
    *graph = stream->capture, stream->capture = 0, fake_graphs++;
    return 0;
}
int hipGraphDestroy(Graph *graph) { ALIVE; free(graph), fake_graphs--; return 0; }
int hipGraphExecDestroy(Graph *graph) { return hipGraphDestroy(graph); }
int hipGraphInstantiate(Graph **executable, Graph *graph, void *culprit, char *log, size_t room) {
    ALIVE;
    if (setting("FAKE_GRAPHS", 0) == 3) return INVALID_VALUE;
    *(*executable = malloc(sizeof(Graph))) = *graph, fake_graphs++;
    return 0;
}
int hipGraphLaunch(Graph *graph, Stream *stream) {
    ON_STREAM;
    const int fault = setting("FAKE_GRAPHS", 0);
    if (fault == 2) _Exit(139);
    for (int i = 0; i < graph->length; i++) execute(graph->nodes + (fault && i > 200 ? 200 : i));
    return 0;
}

int hipEventCreateWithFlags(Event **event, unsigned flags) {
    ALIVE;
    *(*event = malloc(sizeof(Event))) = (Event){!(flags & 2)};
    return 0;
}
int hipEventDestroy(Event *event) { ALIVE; free(event); return 0; }
int hipEventRecord(Event *event, Stream *stream) {
    if (!stream) return 0;
    ON_STREAM;
    event->position = --submitted;
    return 0;
}
int hipEventQuery(Event *event) {
    ALIVE;
    if (!event->queries++) return NOT_READY;
    if (event->position > finished) finished = event->position;
    return 0;
}
int hipEventElapsedTime(float *milliseconds, Event *start, Event *end) {  // each command takes a millisecond
    ALIVE;
    *milliseconds = end->position - start->position;
    return start->timed && end->timed && start->queries > 1 && end->queries > 1 ? 0 : NOT_READY;
}
