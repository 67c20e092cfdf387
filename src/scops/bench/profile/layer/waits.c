// The places where a program waits for the device, and the sleeping wait that may go before the driver's own.
//
// As in runtime/marker.py, it polls an event and sleeps in between. But another program may have no more work queued,
// so every moment of oversleeping idles the device. A sleep is therefore only 1/64 of the time waited so far.
// Since programs repeat themselves, it also remembers how long like waits took. It takes longer sleeps until one of
// those would have ended, and polls without sleeping around that moment if even the shortest sleep would cost too much.
#include "layer.h"

enum { KINDS_OF_WAIT = 64, REMEMBERED = 5, MANY_WAITS = 200 };
static const Nanoseconds EAGER = 30000, LONGEST_SLEEP = 2000000, BRIEF_ROUND = 2000000;
// A core that idles for longer than the first sleeps deeply, and then loses some 30 us. That matters in brief waits.
static const Nanoseconds LIGHT_SLEEP = 150000, BRIEF_WAIT = 4000000;
static const Nanoseconds SHORTEST_SLEPT = 250000; // in a shorter wait, even one sleep costs 3% or more

// Waits are alike if the same thread queued the same kernels and copies before them.
typedef struct {
    uint64_t commands;
    Nanoseconds times[REMEMBERED];
    unsigned count;
} LikeWaits;
static _Thread_local LikeWaits history[KINDS_OF_WAIT];
static _Thread_local uint64_t since_last_wait; // a hash of those commands
static _Thread_local Nanoseconds lateness = 60000; // by which a sleep exceeds what was asked, two times in three
static _Thread_local cl_command_queue drained; // by this thread's last wait, if it has queued nothing since
static _Thread_local bool has_put_off;         // collecting, at the end of its last wait

void note_command(const void *what) {
    since_last_wait = (since_last_wait + (uintptr_t)what) * 0x9E3779B97F4A7C15u;
    drained = NULL;
}

static void sleep_for(Nanoseconds wanted) {
    Nanoseconds asked = MAX(MIN(wanted, LONGEST_SLEEP) - lateness, 1000), start = now();
    nap(asked);
    lateness += now() - start - asked > lateness ? lateness / 16 + 1 : -lateness / 32;
    lateness = MIN(lateness, LONGEST_SLEEP);
    collect();
}

// An event that cannot be asked counts as ended, so that the driver's own wait reports the error.
static bool has_ended(cl_event event) {
    cl_int state = CL_COMPLETE;
    if (event) ASK(event, clGetEventInfo, CL_EVENT_COMMAND_EXECUTION_STATUS, state);
    return state <= CL_COMPLETE;
}

static void flush_queues_of(cl_uint count, const cl_event *events) {
    for (cl_uint i = 0; i < count; i++) {
        cl_command_queue queue = NULL;
        if (events[i]) ASK(events[i], clGetEventInfo, CL_EVENT_COMMAND_QUEUE, queue);
        if (queue) NEXT(queue, clFlush)(queue);
    }
}

// The second shortest of the last few, since one that was overslept looks too short.
static Nanoseconds expected_time(const LikeWaits *like) {
    Nanoseconds first = INT64_MAX, second = INT64_MAX;
    for (unsigned i = 0; i < MIN(like->count, REMEMBERED); i++) {
        second = MIN(second, MAX(first, like->times[i]));
        first = MIN(first, like->times[i]);
    }
    return like->count >= REMEMBERED ? second : like->count ? first : 0;
}

static void sleep_until_ended(cl_uint count, const cl_event *events) {
    LikeWaits *like = &history[since_last_wait >> 58];
    if (like->commands != since_last_wait) like->commands = since_last_wait, like->count = 0;
    Nanoseconds expected = expected_time(like), start = now(), waited = 0;
    flush_queues_of(count, events);
    for (cl_uint ended = 0; ended < count;) {
        if (has_ended(events[ended])) {
            ended++;
            continue;
        }
        waited = now() - start;
        Nanoseconds early = expected > SHORTEST_SLEPT ? expected - expected / 32 - waited : 0;
        if (early > lateness) sleep_for(MIN(early, expected < BRIEF_WAIT ? LIGHT_SLEEP : expected / 4));
        else if (waited > expected + expected / 12 + EAGER || waited / 64 > lateness) sleep_for(waited / 64);
    }
    like->times[like->count++ % REMEMBERED] = waited; // the last moment at which it had surely not ended
}

// A marker ends after its wait list and, in an in-order queue or without a list, after all earlier commands.
static void sleep_until_reached(cl_command_queue queue, cl_uint count, const cl_event *wait_list) {
    cl_event marker;
    __typeof__(clEnqueueMarkerWithWaitList) *mark = NEXT(queue, clEnqueueMarkerWithWaitList);
    if (!mark || (queue == drained && !count) || mark(queue, count, wait_list, &marker) != CL_SUCCESS) return;
    if (count) flush_queues_of(count, wait_list);
    sleep_until_ended(1, &marker);
    NEXT(marker, clReleaseEvent)(marker);
}

// After a wait, and without a new command, the device is still idle.
static void before_waiting(void) {
    if (has_put_off && since_last_wait) collect();
}

// The copy itself stays a blocking one, so the driver spins only while it copies.
void before_blocking(cl_command_queue handle, cl_uint count, const cl_event *wait_list) {
    Queue *queue = find_queue(handle);
    before_waiting();
    if (queue && sleeps && (queue->is_in_order || count)) sleep_until_reached(handle, count, wait_list);
    else if (queue && queue->is_in_order) collect_while_waiting(queue);
}

// The device may now be idle. So a program that waits often has its times collected during the next wait. If there is
// none, only one brief round of many stays untimed.
void after_waiting(cl_command_queue queue, Nanoseconds entered) {
    static _Thread_local Nanoseconds last_end;
    Nanoseconds time = now();
    lock();
    has_put_off = totals && ++totals->waits > MANY_WAITS && time - last_end < BRIEF_ROUND;
    unlock();
    since_last_wait = 0, drained = queue, last_end = time;
    if (!has_put_off) collect();
    check_estimate(time - entered);
}

bool follows_brief_round(void) { return has_put_off && !since_last_wait; }

cl_int clFinish(cl_command_queue handle) {
    Queue *queue = find_queue(handle);
    Nanoseconds entered = enter();
    before_waiting();
    if (queue && sleeps) sleep_until_reached(handle, 0, NULL);
    else if (queue) collect_while_waiting(queue);
    cl_int status = NEXT(handle, clFinish)(handle);
    after_waiting(handle, entered);
    leave();
    return status;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    cl_event first = count && events ? events[0] : NULL;
    Nanoseconds entered = enter();
    before_waiting();
    if (first && sleeps) sleep_until_ended(count, events);
    cl_int status = NEXT(first, clWaitForEvents)(count, events);
    after_waiting(NULL, entered);
    leave();
    return status;
}

void hook_waits(void) { HOOK(clFinish), HOOK(clWaitForEvents); }
