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
int nvmlDeviceGetHandleByUUID(const char *id, intptr_t *handle) {
    if (strncmp(id, "GPU-a", 5)) return 6;
    *handle = id[5] - '0' + 1;
    return 0;
}
int nvmlDeviceGetUtilizationRates(intptr_t handle, unsigned *percent) { percent[0] = 50, percent[1] = 20; return 0; }
int nvmlDeviceGetMemoryInfo(intptr_t handle, uint64_t *total_free_used) { total_free_used[2] = 3ull << 30; return 0; }
int nvmlDeviceGetTotalEnergyConsumption(intptr_t handle, uint64_t *millijoules) { *millijoules = 1500000; return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "580.1.2"); return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, intptr_t *handle) {
    int card = bus(0) - strtol(address + 5, 0, 16);
    *handle = card + 1;
    return card >= 0 && card < card_count() ? 0 : 6;
}

// A card draws as many watts as its bus has for a number. It is too hot and at its power limit, and tells no PCIe width.
#define ANSWER(value) { *out = value; return 0; }
int nvmlDeviceGetPowerUsage(intptr_t handle, unsigned *out) ANSWER(1000 * bus(handle - 1))
int nvmlDeviceGetEnforcedPowerLimit(intptr_t handle, unsigned *out) ANSWER(700000)
int nvmlDeviceGetClockInfo(intptr_t handle, int clock, unsigned *out) ANSWER(clock == 2 ? 2600 : 1500)
int nvmlDeviceGetMaxClockInfo(intptr_t handle, int clock, unsigned *out) ANSWER(clock == 2 ? 2619 : 1980)
int nvmlDeviceGetTemperature(intptr_t handle, int sensor, unsigned *out) ANSWER(83)
int nvmlDeviceGetCurrentClocksThrottleReasons(intptr_t handle, uint64_t *out) ANSWER(0x1 | 0x4 | 0x20)
int nvmlDeviceGetPcieThroughput(intptr_t handle, int is_received, unsigned *out) ANSWER(is_received ? 9000 : 2000)
int nvmlDeviceGetCurrPcieLinkGeneration(intptr_t handle, unsigned *out) ANSWER(3)
int nvmlDeviceGetCurrPcieLinkWidth(intptr_t handle, unsigned *out) { return 3; }

int nvmlDeviceGetComputeRunningProcesses_v3(intptr_t handle, unsigned *count, uint64_t *pid_and_bytes) {
    *count = 1;
    if (!pid_and_bytes) return 7;
    pid_and_bytes[0] = 4242, pid_and_bytes[1] = 1 << 20;
    return 0;
}

typedef struct { unsigned id, scope; int64_t time, latency; int type, status; unsigned value; } Field;
int nvmlDeviceGetFieldValues(intptr_t handle, int count, Field *field) {
    field->status = field->id == 186 ? 0 : 3, field->value = 650000;
    return 0;
}
