// A stand-in for libnvidia-ml.so.1.
#include "cards.h"

typedef struct { char legacy_id[16]; unsigned domain, bus, device; } Pci;

int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = card_count(); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned card, intptr_t *handle) { *handle = card + 1; return 0; }
int nvmlDeviceGetName(intptr_t handle, char *name, unsigned size) { write_name(name, handle - 1); return 0; }
int nvmlDeviceGetPciInfo_v3(intptr_t handle, Pci *pci) { *pci = (Pci){.bus = bus(handle - 1)}; return 0; }

int nvmlDeviceGetUUID(intptr_t handle, char *text, unsigned size) {
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) text += sprintf(text, (0x551 >> i & 1) ? "-%02x" : "%02x", uuid_byte(handle - 1));
    return 0;
}
