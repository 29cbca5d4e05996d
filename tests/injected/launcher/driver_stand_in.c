/* Stands in for libcuda.so.1 and nvcuda.dll: it writes down each call and answers plausibly. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define API __declspec(dllexport)
#else
#define API
#define SetLastError(code) (void)0
#endif

typedef unsigned long long u64;
typedef struct { int id, padding; unsigned value[16]; } Attribute;
typedef struct { unsigned sizes[7]; u64 stream; Attribute *attributes; unsigned count; } Config;

/* The test sets these. */
API int parameter_sizes[512]; /* of the next kernel, ended by 0: a real driver reads the cubin */
API char failing_function[64];
API int failing_status = 700, capability_major = 9, capability_minor = 0, driver_version = 13000;
API int knows_oversized_memory;
API u64 current_context;
API void (*during_launch)(void);

static char record[1 << 20];
static size_t length;

/* triton-windows takes an error left over from any earlier call for a failure of GetProcAddress. */
API const char *take_record(void) {
  SetLastError(0);
  record[length] = 0;
  length = 0;
  return record;
}

static void note(const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (length < sizeof record - 256) length += vsnprintf(record + length, 256, format, values);
  va_end(values);
}

static void note_bytes(const char *label, const void *start, size_t count) {
  note(" %s=", label);
  for (size_t i = 0; i < count; i++) note("%02x", ((const unsigned char *)start)[i]);
}

#define CALL(...) (note("%s", __func__), note(__VA_ARGS__))
#define RESULT (note("\n"), SetLastError(0), strcmp(__func__, failing_function) ? 0 : failing_status)

static void note_config(const unsigned *sizes, u64 stream) {
  note(" grid=%u,%u,%u block=%u,%u,%u", sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]);
  note(" shared=%u stream=%llx", sizes[6], stream);
}

static void note_attributes(const Config *config) {
  for (unsigned i = 0; i < config->count; i++) {
    const Attribute *each = &config->attributes[i];
    note(" attribute%d=%u", each->id, each->value[0]);
    if (each->id == 4) note(",%u,%u", each->value[1], each->value[2]); /* a cluster's shape */
  }
}

static void note_parameters(void **parameters) {
  for (int i = 0; parameter_sizes[i]; i++) note_bytes("p", parameters[i], parameter_sizes[i]);
}

API int cuGetErrorString(int status, const char **text) {
  *text = status == 1 ? "invalid argument" : status == 700 ? "an illegal memory access" : NULL;
  return !*text;
}

API int cuInit(unsigned flags) { return 0; }
API int cuDeviceGetCount(int *count) { *count = 1; return 0; }
API int cuDriverGetVersion(int *version) { *version = driver_version; CALL(""); return RESULT; }
API int cuDeviceGet(int *device, int index) { *device = index; CALL(" %d", index); return RESULT; }
API int cuCtxGetDevice(int *device) { *device = current_context & 15; CALL(""); return RESULT; }
API int cuCtxGetCurrent(u64 *context) { *context = current_context; CALL(""); return RESULT; }
API int cuCtxSetCurrent(u64 context) { CALL(" %llx", current_context = context); return RESULT; }
API int cuCtxGetLimit(u64 *size, int limit) { *size = 4096; CALL(" %d", limit); return RESULT; }
API int cuCtxSetLimit(int limit, u64 size) { CALL(" %d %llu", limit, size); return RESULT; }
API int cuModuleUnload(u64 module) { CALL(" %llx", module); return RESULT; }
API int cuFuncSetCacheConfig(u64 kernel, int how) { CALL(" %llx %d", kernel, how); return RESULT; }

API int cuDevicePrimaryCtxRetain(u64 *context, int device) {
  *context = 0xc0de00000000 + device;
  CALL(" %d", device);
  return RESULT;
}

API int cuStreamIsCapturing(u64 stream, int *status) {
  *status = stream != 0;
  CALL(" %llx", stream);
  return RESULT;
}

API int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 75 ? capability_major : attribute == 76 ? capability_minor
         : attribute == 97 ? 232448 : 1000 + attribute;
  CALL(" %d %d", attribute, device);
  return RESULT;
}

API int cuModuleLoadData(u64 *module, const void *image) {
  *module = 0xaaaa00000001;
  CALL("");
  note_bytes("image", image, 16);
  return RESULT;
}

API int cuModuleGetFunction(u64 *kernel, u64 module, const char *name) {
  *kernel = 0xbbbb00000002;
  CALL(" %llx %s", module, name);
  return RESULT;
}

API int cuFuncGetAttribute(int *value, int attribute, u64 kernel) {
  *value = 1024 + 9 * attribute;
  CALL(" %d %llx", attribute, kernel);
  return RESULT;
}

API int cuFuncSetAttribute(u64 kernel, int attribute, int value) {
  CALL(" %llx %d %d", kernel, attribute, value);
  int status = RESULT;
  return attribute == 17 && !knows_oversized_memory ? 1 : status;
}

/* Addresses below 4 GiB are the CPU's. The GPU sees the others shifted, as with pinned memory. */
API int cuPointerGetAttribute(u64 *value, int attribute, u64 address) {
  CALL(" %d %llx", attribute, address);
  int status = RESULT;
  if (address >> 32 == 0) return 1;
  *value = address + (1ull << 48);
  return status;
}

API int cuOccupancyMaxActiveClusters(int *count, u64 kernel, const Config *config) {
  *count = 33;
  CALL(" %llx", kernel);
  note_config(config->sizes, config->stream);
  note_attributes(config);
  return RESULT;
}

API int cuLaunchKernel(u64 kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                       unsigned bz, unsigned shared, u64 stream, void **parameters, u64 extra) {
  CALL(" %llx extra=%llx", kernel, extra);
  note_config((unsigned[]){gx, gy, gz, bx, by, bz, shared}, stream);
  note_parameters(parameters);
  return RESULT;
}

API int cuLaunchKernelEx(const Config *config, u64 kernel, void **parameters, u64 extra) {
  if (during_launch) during_launch();
  CALL(" %llx extra=%llx", kernel, extra);
  note_config(config->sizes, config->stream);
  note_attributes(config);
  note_parameters(parameters);
  return RESULT;
}

static void encode(u64 *map, int type, unsigned rank, u64 address, const u64 *shape,
                   const u64 *strides, const unsigned *steps) {
  note(" aligned=%d type=%d address=%llx", (uintptr_t)map % 64 == 0, type, address);
  note_bytes("shape", shape, 8 * rank);
  note_bytes("strides", strides, 8 * (rank - 1));
  note_bytes("steps", steps, 4 * rank);
  for (int i = 0; i < 16; i++) map[i] = (address * (i + 1) + shape[0]) | 1 << 21;
}

API int cuTensorMapEncodeTiled(u64 *map, int type, unsigned rank, u64 address, const u64 *shape,
                               const u64 *strides, const unsigned *box, const unsigned *steps,
                               int interleave, int swizzle, int promotion, int fill) {
  CALL(" %d %d %d %d", interleave, swizzle, promotion, fill);
  encode(map, type, rank, address, shape, strides, steps);
  note_bytes("box", box, 4 * rank);
  return RESULT;
}

API int cuTensorMapEncodeIm2col(u64 *map, int type, unsigned rank, u64 address, const u64 *shape,
                                const u64 *strides, const int *lower, const int *upper,
                                unsigned channels, unsigned pixels, const unsigned *steps,
                                int interleave, int swizzle, int promotion, int fill) {
  CALL(" %u %u %d %d %d %d", channels, pixels, interleave, swizzle, promotion, fill);
  encode(map, type, rank, address, shape, strides, steps);
  note_bytes("lower", lower, 4 * (rank - 2));
  note_bytes("upper", upper, 4 * (rank - 2));
  return RESULT;
}
