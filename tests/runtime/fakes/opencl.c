// A stand-in for NVIDIA's OpenCL driver, which describes its cards and refuses to open them.
// FAKE_OPENCL_EXTENSIONS replaces the extensions that identify a card, and FAKE_DRIVER the driver's version.
#include "cards.h"

static void *dispatch[256];
static struct Object { void **dispatch; } platform = {dispatch}, cards[4] = {{dispatch}, {dispatch}, {dispatch}};

static int answer(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
    if (out && room < size) return -30;
    if (out) memcpy(out, value, size);
    if (size_out) *size_out = size;
    return 0;
}
#define TEXT(text) return answer(text, strlen(text) + 1, room, out, size_out)
#define VALUE(type, ...) return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, out, size_out)

int clGetPlatformInfo(void *self, unsigned query, size_t room, void *out, size_t *size_out) {
    switch (query) {
    case 0x901: TEXT("OpenCL 3.0 CUDA 13.0.0");
    case 0x904: TEXT("cl_khr_icd");
    case 0x920: TEXT("NV");
    default: TEXT("NVIDIA CUDA");
    }
}

static int list_devices(void *self, uint64_t type, unsigned room, void **out, unsigned *count) {
    for (int i = 0; out && i < room && i < card_count(); i++) out[i] = cards + i;
    if (count) *count = card_count();
    return card_count() ? 0 : -1;
}

static int describe(struct Object *self, unsigned query, size_t room, void *out, size_t *size_out) {
    int card = self - cards;
    char text[200], *identity = getenv("FAKE_OPENCL_EXTENSIONS");
    switch (query) {
    case 0x1000: VALUE(uint64_t, 4);
    case 0x1001: VALUE(unsigned, 0x10de);
    case 0x1002: VALUE(unsigned, capability(card));
    case 0x1004: VALUE(size_t, 1024);
    case 0x1005: VALUE(size_t, 1024, 1024, 64);
    case 0x100c: VALUE(unsigned, 1000);
    case 0x1010: case 0x101e: case 0x101f: VALUE(uint64_t, 1 << 22);
    case 0x1019: VALUE(unsigned, 4096);
    case 0x1023: VALUE(uint64_t, 48 << 10);
    case 0x1027: case 0x1028: VALUE(unsigned, 1);
    case 0x102b: write_name(text, card); TEXT(text);
    case 0x102d: TEXT(getenv("FAKE_DRIVER") ? getenv("FAKE_DRIVER") : "580.1.2");
    case 0x102f: TEXT(capability(card) < 30 ? "OpenCL 1.1 CUDA" : "OpenCL 3.0 CUDA");
    case 0x1030:
        sprintf(text, "cl_khr_fp64 %s",
                identity ? identity : "cl_nv_device_attribute_query cl_khr_device_uuid cl_khr_pci_bus_info");
        TEXT(text);
    case 0x1031: VALUE(void *, &platform);
    case 0x1035: VALUE(unsigned, 0);
    case 0x106a: return answer(memset(text, uuid_byte(card), 16), 16, room, out, size_out);
    case 0x4000: VALUE(unsigned, capability(card) / 10);
    case 0x4001: VALUE(unsigned, capability(card) % 10);
    case 0x4002: VALUE(unsigned, 65536);
    case 0x4005: VALUE(unsigned, 0);
    case 0x4008: VALUE(unsigned, bus(card));
    case 0x4009: VALUE(unsigned, 0);
    case 0x410f: VALUE(unsigned, 0, bus(card), 0, 0);
    default: return -30;
    }
}

static void *refuse_context(void *properties, unsigned count, void *devices, void *notify, void *data, int *status) {
    *status = -2;
    return 0;
}

int clIcdGetPlatformIDsKHR(unsigned room, void **out, unsigned *count) {
    dispatch[1] = clGetPlatformInfo, dispatch[2] = list_devices, dispatch[3] = describe, dispatch[4] = refuse_context;
    if (out) *out = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) return clGetPlatformInfo;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? 0 : clIcdGetPlatformIDsKHR;
}
