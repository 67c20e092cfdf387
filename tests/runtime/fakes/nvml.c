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

// Every card is half busy, holds 3 GiB and has used 1.5 kJ. None tells its compute mode.
int nvmlDeviceGetHandleByUUID(const char *id, intptr_t *handle) { *handle = 1; return strncmp(id, "GPU-a", 5) ? 6 : 0; }
int nvmlDeviceGetUtilizationRates(intptr_t handle, unsigned *percent) { percent[0] = 50; return 0; }
int nvmlDeviceGetMemoryInfo(intptr_t handle, uint64_t *total_free_used) { total_free_used[2] = 3ull << 30; return 0; }
int nvmlDeviceGetTotalEnergyConsumption(intptr_t handle, uint64_t *millijoules) { *millijoules = 1500000; return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "580.1.2"); return 0; }
