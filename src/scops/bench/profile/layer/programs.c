// Times builds, and keeps what each was built from.
//
// The file `program-N` holds four texts, each ended by a zero: the hash of the binary that the program was made from,
// the options, the working folder and the source. An empty file `binary-HASH-N` says that the program asked for the
// binary of build N. So a later run that loads this binary from its own cache can be matched with the source.
#include "layer.h"

enum { MOST_SOURCE_BYTES = 64 << 20 };
typedef void (*BuildCallback)(cl_program, void *);

// FNV-1a
uint64_t hash_of(const void *bytes, size_t size) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3u;
    return hash;
}

static cl_program note_program(cl_program program, uint64_t hash, int number) {
    lock();
    Object *object = program ? add(program, IS_PROGRAM) : NULL;
    if (object) object->hash = hash, object->program = number;
    unlock();
    return program;
}

static int number_of(cl_program program) {
    lock();
    Object *object = find(program, IS_PROGRAM);
    int number = object ? object->program : -1;
    unlock();
    return number;
}

// It comes before the build, whose callback may make kernels.
static void save_source(cl_program program, const char *options) {
    static int count;
    static size_t saved;
    if (!program || !is_recording()) return;
    size_t length = 0;
    NEXT(program, clGetProgramInfo)(program, CL_PROGRAM_SOURCE, 0, NULL, &length);
    lock();
    Object *object = find(program, IS_PROGRAM);
    int number = count++;
    uint64_t hash = object ? object->hash : 0;
    if (object) object->program = number;
    size_t most = length + (options ? strlen(options) : 0) + PATH_ROOM + 32;
    bool has_room = (saved += most) <= MOST_SOURCE_BYTES && most <= largest_file();
    unlock();
    char path[PATH_ROOM], *source = has_room ? calloc(length + 1, 1) : NULL;
    FILE *file = source ? create_file(record_path(path, "program", number)) : NULL;
    if (file) {
        NEXT(program, clGetProgramInfo)(program, CL_PROGRAM_SOURCE, length, source, NULL);
        working_folder(path, sizeof path);
        fprintf(file, "%016llx%c%s%c%s%c%s%c", (unsigned long long)hash, 0, options ? options : "", 0, path, 0, source,
                0);
        fclose(file);
    }
    free(source);
}

static void end_build(const char *name, Nanoseconds entered) {
    record_host_work(BUILD, name, entered, 0);
    leave();
}

static cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                            const size_t *lengths, cl_int *status) {
    return note_program(NEXT(context, clCreateProgramWithSource)(context, count, texts, lengths, status), 0, -1);
}

static cl_program clCreateProgramWithIL(cl_context context, const void *code, size_t length, cl_int *status) {
    cl_program program = NEXT(context, clCreateProgramWithIL)(context, code, length, status);
    return note_program(program, program ? hash_of(code, length) : 0, -1);
}

static cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                            const size_t *lengths, const unsigned char **binaries, cl_int *statuses,
                                            cl_int *status) {
    cl_program program =
        NEXT(context, clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses, status);
    return note_program(program, program ? hash_of(binaries[0], lengths[0]) : 0, -1);
}

static cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                             BuildCallback callback, void *data) {
    Nanoseconds entered = enter();
    save_source(program, options);
    cl_int status = NEXT(program, clBuildProgram)(program, count, devices, options, callback, data);
    end_build("clBuildProgram", entered);
    return status;
}

static cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                               cl_uint header_count, const cl_program *headers, const char **names,
                               BuildCallback callback, void *data) {
    Nanoseconds entered = enter();
    save_source(program, options);
    cl_int status =
        NEXT(program, clCompileProgram)(program, count, devices, options, header_count, headers, names, callback, data);
    end_build("clCompileProgram", entered);
    return status;
}

// Only a program that is linked from one part has a source.
static cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                                cl_uint part_count, const cl_program *parts, BuildCallback callback, void *data,
                                cl_int *status) {
    Nanoseconds entered = enter();
    cl_program program =
        NEXT(context, clLinkProgram)(context, count, devices, options, part_count, parts, callback, data, status);
    end_build("clLinkProgram", entered);
    return note_program(program, 0, program && part_count == 1 ? number_of(parts[0]) : -1);
}

cl_int clGetProgramInfo(cl_program program, QUERY) {
    cl_int status = NEXT(program, clGetProgramInfo)(program, what, size, value, needed);
    int number = status == CL_SUCCESS && what == CL_PROGRAM_BINARIES && value ? number_of(program) : -1;
    if (number < 0) return status;
    size_t sizes[MOST_DEVICES] = {0};
    unsigned char **binaries = value;
    ASK(program, clGetProgramInfo, CL_PROGRAM_BINARY_SIZES, sizes);
    for (size_t i = 0; i < MIN(size / sizeof *binaries, MOST_DEVICES); i++) {
        if (!sizes[i] || !binaries[i]) continue;
        char name[32], path[PATH_ROOM];
        snprintf(name, sizeof name, "binary-%016llx", (unsigned long long)hash_of(binaries[i], sizes[i]));
        FILE *file = create_file(record_path(path, name, number));
        if (file) fclose(file);
    }
    return status;
}

void hook_programs(void) {
    HOOK(clCreateProgramWithSource), HOOK(clCreateProgramWithBinary), HOOK(clCreateProgramWithIL);
    HOOK(clBuildProgram), HOOK(clCompileProgram), HOOK(clLinkProgram), HOOK(clGetProgramInfo);
}
