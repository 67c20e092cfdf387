// Leaves most launches untimed where timing them would slow the program down.
//
// NVIDIA's driver takes 7 us longer to queue a timed command. That idles the device only at the first launch after a
// wait, and matters only if the program waits often. Of those launches, a random one in eight is timed, and the others
// count as long as the last of those. The sum is then unbiased, and a kernel is sampled only once it has run so often,
// for its scatter, that the sum's standard error is under 1%.
#include "layer.h"

enum { ONE_IN = 8, FEWEST_TIMED = 100 };
static const double MOST_ERROR = 0.004; // of the mean of the timed launches
static const Nanoseconds LONG_WAIT = 20000000;

// Of a kernel's timed launches that were the first after a wait, or of the small reads.
typedef struct {
    double count, sum, squares;
    Nanoseconds time, delay; // of the last. The second is from its call, on the host's clock, to its start
    size_t size;             // the work-items or bytes of the last that was queued
    bool is_erratic;
} Sample;
static Sample samples[MOST_SERIES];
static Nanoseconds timed_so_far;
static _Thread_local Sample *skipped;          // since this thread's last wait
static _Thread_local Nanoseconds timed_before; // that launch
static _Thread_local char this_thread;

static bool is_steady(const Sample *sample) {
    double scatter = sample->squares - sample->sum * sample->sum / MAX(sample->count, 1);
    double most = MOST_ERROR * sample->sum;
    return !sample->is_erratic && sample->count >= FEWEST_TIMED && scatter < most * most;
}

static bool is_drawn(void) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 40) % ONE_IN == 0;
}

static bool set_profiling(Queue *queue, bool is_on) {
    __typeof__(clSetCommandQueueProperty) *set = NEXT(queue->handle, clSetCommandQueueProperty);
    cl_bitfield before;
    if (queue->is_untimed != is_on) return true;
    if (!set || set(queue->handle, CL_QUEUE_PROFILING_ENABLE, is_on, &before) != CL_SUCCESS) return false;
    queue->is_untimed = !is_on;
    return true;
}

// Changing a queue's properties is not thread-safe, so a queue that threads share is always timed.
static void note_thread(Queue *queue) {
    if (queue->thread && queue->thread != &this_thread) queue->may_sample = false;
    queue->thread = &this_thread;
}

void start_timing(Queue *queue) {
    note_thread(queue);
    set_profiling(queue, true);
}

// The driver times a command only if its queue has profiling and it has an event, so profiling needs turning off only
// if the program wants an event. The times of earlier commands can still be read.
static bool stop_timing(Queue *queue, bool has_event) {
    note_thread(queue);
    return queue->may_sample && (!has_event || set_profiling(queue, false));
}

// For the first launch after a brief round.
bool skips_launch(Queue *queue, int series, size_t items, bool has_event) {
    Sample *sample = &samples[series];
    lock();
    bool may_skip = sample->size == items && is_steady(sample) && !is_drawn();
    sample->size = items, timed_before = timed_so_far;
    unlock();
    if (!may_skip || !stop_timing(queue, has_event)) return false;
    skipped = sample;
    return true;
}

// For a blocking read of a few bytes, which often ends such a round. It is timed if the launch was.
bool skips_read(Queue *queue, int series, size_t bytes, bool has_event) {
    Sample *sample = &samples[series];
    lock();
    bool may_skip = skipped && sample->size == bytes && sample->count;
    sample->size = bytes;
    unlock();
    return may_skip && stop_timing(queue, has_event);
}

void note_times(const Command *command, bool is_sample) {
    timed_so_far += command->end - command->start;
    if (!is_sample) return;
    Sample *sample = &samples[command->series];
    sample->time = command->end - command->start, sample->delay = command->start - command->called;
    sample->count++, sample->sum += sample->time, sample->squares += (double)sample->time * sample->time;
}

void estimate_times(Command *command) {
    const Sample *sample = &samples[command->series];
    command->start = command->called + sample->delay;
    command->end = command->start + sample->time;
    command->returned = ESTIMATED;
}

// After a long wait that the timed commands do not explain, the launch counts as one whose time is lacking.
void check_estimate(Nanoseconds waited) {
    if (!skipped) return;
    lock();
    if (waited - (timed_so_far - timed_before) > LONG_WAIT)
        skipped->is_erratic = true, totals->series[skipped - samples].timed--;
    unlock();
    skipped = NULL;
}

// A program of OpenCL 1.0 may ask for profiling in this way.
cl_int clSetCommandQueueProperty(cl_command_queue handle, cl_bitfield flags, cl_bool is_on, cl_bitfield *before) {
    Queue *queue = find_queue(handle);
    bool was_hidden = queue && queue->hides_profiling;
    if (queue) queue->may_sample = false, set_profiling(queue, true);
    cl_int status = NEXT(handle, clSetCommandQueueProperty)(handle, flags, is_on, before);
    if (status == CL_SUCCESS && was_hidden && before) *before &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    if (status == CL_SUCCESS && queue && flags & CL_QUEUE_PROFILING_ENABLE) {
        queue->hides_profiling = !is_on && queue->device >= 0;
        queue->is_untimed = queue->hides_profiling; // until its next command
    }
    return status;
}

void hook_sampling(void) { HOOK(clSetCommandQueueProperty); }
