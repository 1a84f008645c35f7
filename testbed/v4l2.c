/* A mock UVC camera. Preloaded, it answers V4L2's ioctl and mmap, so OpenCV's real back end runs.
 *
 * It plays 0.jpg, 1.jpg, ... from the folder $MOCK_CAMERA, and is then unplugged until it is opened again.
 * It appends each accepted control and each frame's timestamp to the file `log` there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 640, HEIGHT = 360, BUFFER_BYTES = 1 << 20, MAX_BUFFERS = 32 };

/* A control that is `under` an automatic one can be set only while that has the value `manual`. */
static struct control { unsigned id; const char *name; int low, high, value; unsigned under; int manual; } controls[] = {
    {V4L2_CID_EXPOSURE_AUTO, "auto_exposure", 0, 3, V4L2_EXPOSURE_APERTURE_PRIORITY},
    {V4L2_CID_EXPOSURE_ABSOLUTE, "exposure", 1, 5000, 156, V4L2_CID_EXPOSURE_AUTO, V4L2_EXPOSURE_MANUAL},
    {V4L2_CID_AUTO_WHITE_BALANCE, "auto_white_balance", 0, 1, 1},
    {V4L2_CID_WHITE_BALANCE_TEMPERATURE, "white_balance", 2800, 6500, 4000, V4L2_CID_AUTO_WHITE_BALANCE, 0},
    {V4L2_CID_FOCUS_AUTO, "autofocus", 0, 1, 1},
};
static int device = -1, streaming;
static unsigned buffers, queued, sequence;
static struct v4l2_fract interval = {1, 30};
static void *mapped[MAX_BUFFERS];

static int fail(int error) { errno = error; return -1; }

static FILE *in_folder(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("MOCK_CAMERA"), name);
    return fopen(path, mode);
}

static void note(const char *name, long long value) {
    FILE *log = in_folder("log", "a");
    fprintf(log, "%s %lld\n", name, value);
    fclose(log);
}

static struct control *find(unsigned id) {
    for (size_t i = 0; i < sizeof controls / sizeof *controls; i++)
        if (controls[i].id == id) return controls + i;
    return NULL;
}

static int set_control(struct v4l2_control *wanted) {
    struct control *control = find(wanted->id);
    if (!control) return fail(EINVAL);
    if (control->under && find(control->under)->value != control->manual) return fail(EACCES);
    if (wanted->value < control->low || wanted->value > control->high) return fail(ERANGE);
    if (control->id == V4L2_CID_EXPOSURE_AUTO && wanted->value % 2 == 0) return fail(EINVAL); /* not in its menu */
    note(control->name, control->value = wanted->value);
    return 0;
}

static int dequeue(struct v4l2_buffer *buffer) {
    if (!streaming || !queued) return fail(EINVAL);
    char name[32];
    snprintf(name, sizeof name, "%u.jpg", sequence);
    FILE *photo = in_folder(name, "rb");
    if (!photo) return fail(ENODEV);
    usleep(1000000ULL * interval.numerator / interval.denominator);
    buffer->index = __builtin_ctz(queued);
    queued &= queued - 1;
    buffer->bytesused = fread(mapped[buffer->index], 1, buffer->length = BUFFER_BYTES, photo);
    fclose(photo);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    buffer->flags = V4L2_BUF_FLAG_MAPPED | V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    buffer->sequence = sequence++;
    note("frame_us", now.tv_sec * 1000000LL + now.tv_nsec / 1000);
    return 0;
}

static int answer(unsigned request, void *argument) {
    struct v4l2_buffer *buffer = argument;
    struct v4l2_captureparm *timing = &((struct v4l2_streamparm *)argument)->parm.capture;
    struct control *control;
    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument = (struct v4l2_capability){
            .driver = "uvcvideo", .capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        sequence = streaming = buffers = queued = 0;
        return 0;
    case VIDIOC_S_FMT:
        if (buffers) return fail(EBUSY);
        /* fall through: a driver answers with the nearest format that it has */
    case VIDIOC_G_FMT:
    case VIDIOC_TRY_FMT:
        ((struct v4l2_format *)argument)->fmt.pix = (struct v4l2_pix_format){
            WIDTH, HEIGHT, V4L2_PIX_FMT_MJPEG, V4L2_FIELD_NONE, .sizeimage = BUFFER_BYTES};
        return 0;
    case VIDIOC_S_PARM:
        if (streaming) return fail(EBUSY);
        if (timing->timeperframe.denominator) interval = timing->timeperframe;
        /* fall through */
    case VIDIOC_G_PARM:
        *timing = (struct v4l2_captureparm){.capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = interval};
        return 0;
    case VIDIOC_REQBUFS:
        if (streaming) return fail(EBUSY);
        buffers = ((struct v4l2_requestbuffers *)argument)->count;
        return buffers > MAX_BUFFERS ? fail(ENOMEM) : 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return buffer->index < buffers ? 0 : fail(EINVAL);
    case VIDIOC_QBUF:
        if (buffer->index >= buffers || queued >> buffer->index & 1) return fail(EINVAL);
        queued |= 1u << buffer->index;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(buffer);
    case VIDIOC_STREAMON:
        streaming = buffers > 0;
        return streaming ? 0 : fail(EINVAL);
    case VIDIOC_STREAMOFF:
        streaming = queued = 0;
        return 0;
    case VIDIOC_QUERYCTRL:
        if (!(control = find(((struct v4l2_queryctrl *)argument)->id))) return fail(EINVAL);
        *(struct v4l2_queryctrl *)argument = (struct v4l2_queryctrl){
            control->id, V4L2_CTRL_TYPE_INTEGER, .minimum = control->low, .maximum = control->high, .step = 1};
        return 0;
    case VIDIOC_S_CTRL:
        return set_control(argument);
    default:
        return fail(ENOTTY);
    }
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) != 'V') {
        int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return real(descriptor, request, argument);
    }
    device = descriptor;
    return answer(request, argument);
}

void *mmap64(void *address, size_t length, int protection, int flags, int descriptor, off64_t offset) {
    void *(*real)(void *, size_t, int, int, int, off64_t) = dlsym(RTLD_NEXT, "mmap64");
    if (descriptor < 0 || descriptor != device || !buffers)
        return real(address, length, protection, flags, descriptor, offset);
    return mapped[offset / BUFFER_BYTES] = real(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset) {
    return mmap64(address, length, protection, flags, descriptor, offset);
}
