// A stand-in for libze_loader.so.1, with one card on bus 3. It draws 150 W, is busy 80% of the time, and holds 5 GiB.
// Its handles are small numbers. It has two kinds of clock and of engine, and its temperature needs an administrator.
#include <stdint.h>
#include <time.h>

enum { INSUFFICIENT_PERMISSIONS = 0x70010000 };
#define HEAD int stype; void *next
#define LIST(name, n) int name(void *owner, unsigned *count, intptr_t *handles) { \
    for (int i = 0; handles && i < n; i++) handles[i] = i + 1; \
    return *count = n, 0; }
LIST(zesDeviceGet, 1) LIST(zesDeviceEnumMemoryModules, 1) LIST(zesDeviceEnumPowerDomains, 1)
LIST(zesDeviceEnumTemperatureSensors, 1) LIST(zesDeviceEnumFrequencyDomains, 2) LIST(zesDeviceEnumEngineGroups, 2)

int zesInit(unsigned flags) { return 0; }
int zesDriverGet(unsigned *count, intptr_t *handles) { return zesDeviceGet(0, count, handles); }
int zesTemperatureGetState(intptr_t sensor, double *celsius) { return INSUFFICIENT_PERMISSIONS; }

typedef struct { HEAD; unsigned domain, bus; } Pci;
typedef struct { HEAD; int health; uint64_t free, size; } Memory;
typedef struct { HEAD; int type; char on_subdevice; unsigned subdevice; char flags[2]; double least, most; } Domain;
typedef struct { HEAD; double volts, request, tdp, efficient, actual; unsigned throttles; } Clock;
int zesDevicePciGetProperties(intptr_t card, Pci *out) { return out->bus = 3, out->stype != 2; }
int zesMemoryGetState(intptr_t memory, Memory *out) { return out->free = 11L << 30, out->size = 16L << 30, 0; }
int zesEngineGetProperties(intptr_t engine, Domain *out) { return out->type = engine == 2 ? 1 : 3, 0; }
int zesFrequencyGetProperties(intptr_t clock, Domain *out) { return out->type = 2 - clock, out->most = 1200 * clock, 0; }
int zesFrequencyGetState(intptr_t clock, Clock *out) { return out->actual = 1100 * clock, out->throttles = 1, 0; }

static int count_at(double rate, uint64_t *count_and_time) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return count_and_time[0] = rate * (count_and_time[1] = now.tv_sec * 1000000 + now.tv_nsec / 1000), 0;
}
int zesPowerGetEnergyCounter(intptr_t power, uint64_t *out) { return count_at(150, out); }
int zesEngineGetActivity(intptr_t engine, uint64_t *out) { return count_at(engine == 2 ? 0.8 : 0.1, out); }
