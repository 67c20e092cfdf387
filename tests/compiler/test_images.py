"""Translated kernels read and write images as a real OpenCL driver does, in every format and with every sampler."""

import itertools
import re
import warnings
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import scops
from host_cuda import HostProgram
from scops.compiler import passing
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.hip import compile_for_hip
from scops.compiler.source import Parameter, Source

TEXT = """
    constant sampler_t EDGE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    const sampler_t BORDER = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    int2 place(void) { return (int2)(get_global_id(0), get_global_id(1)); }
    #define KERNELS(T, suffix) \\
      T##4 near_##suffix(image2d_t image, int2 at) { \\
        return read_image##suffix(image, EDGE, at) / 4 + read_image##suffix(image, BORDER, at) / 2; \\
      } \\
      kernel void read_##suffix(read_only image2d_t image, sampler_t sampler, global float2 *at, global T##4 *out) { \\
        const int t = get_global_id(0); \\
        out[4 * t] = read_image##suffix(image, sampler, at[t]); \\
        out[4 * t + 1] = near_##suffix(image, convert_int2(at[t] * 4)); \\
        out[4 * t + 2] = read_image##suffix(image, (int2)(t % get_image_width(image), t % get_image_height(image))); \\
        out[4 * t + 3] = convert_##T##4((int4)(get_image_dim(image), get_image_channel_order(image) - CLK_R, \\
                                               get_image_channel_data_type(image) - CLK_SNORM_INT8)); \\
      } \\
      kernel void write_##suffix(write_only image2d_t image, global T##4 *in) { \\
        write_image##suffix(image, place(), in[place().y * get_image_width(image) + place().x]); \\
      }
    KERNELS(float, f) KERNELS(int, i) KERNELS(uint, ui)"""
WIDTH, HEIGHT, READS = 5, 3, 200
CHANNELS = {"R": 1, "A": 1, "RG": 2, "RA": 2, "RGBA": 4, "BGRA": 4, "ARGB": 4, "INTENSITY": 1, "LUMINANCE": 1}
DTYPES = dict(zip(passing.CHANNEL_TYPES, "i1 i2 u1 u2 i1 i2 i4 u1 u2 u4 f2 f4".split(), strict=True))  # noqa: SIM905


class EveryFormat(HostProgram):
    """One build that heeds its arguments, in place of one for each format and sampler."""

    formats = tuple(itertools.product(CHANNELS, DTYPES))

    def _cpp(self, translation):
        codes = ", ".join(str(passing.image_format(*names)) for names in self.formats)
        text = re.sub(r"(#define OCL_\w+_FORMATS) .*", rf"\1 {codes}", translation.text)
        return text.replace("{ return constant; }", "{ return given; }")


@pytest.fixture(scope="module")
def host():
    return EveryFormat(TEXT, optimise=False)


@pytest.fixture(scope="module")
def driver(cpu):
    """pyopencl itself, because it makes formats that scops does not."""
    devices = [d for p in cl.get_platforms() for d in p.get_devices() if d.name.strip() == cpu.name and d.image_support]
    context = cl.Context(devices[:1] or pytest.skip("the CPU's driver has no images"))
    with warnings.catch_warnings(action="ignore"):  # that the build has a log
        kernels = {k.function_name: k for k in cl.Program(context, TEXT).build("-w", cache_dir=False).all_kernels()}
    return context, cl.CommandQueue(context), kernels


def formats(context, flags):
    """Each that the driver has too: its numbers, random pixels, and the suffix and type of its functions."""
    offered = cl.get_supported_image_formats(context, flags, cl.mem_object_type.IMAGE2D)
    offered, random = {(f.channel_order, f.channel_data_type) for f in offered}, np.random.default_rng(4)
    assert len(offered) >= 10
    for order, type in itertools.product(CHANNELS, DTYPES):
        if (numbers := (passing.CHANNEL_ORDERS[order], passing.CHANNEL_TYPES[type])) in offered:
            shape = (HEIGHT, WIDTH, CHANNELS[order])
            pixels = random.uniform(-2, 2, shape) if "FLOAT" in type else random.integers(0, 2**32, shape)
            suffix, colour = {"SIGNED": ("i", "i4"), "UNSIGNED": ("ui", "u4")}.get(type.split("_")[0], ("f", "f4"))
            yield numbers, pixels.astype(DTYPES[type]), suffix, colour


def descriptor(pixels, numbers):
    return passing.image_argument(pixels.ctypes.data, (WIDTH, HEIGHT), numbers[0] << 16 | numbers[1])


def buffer(context, data):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)


def test_every_sampler_reads_every_format_alike(host, driver):
    (context, queue, kernels), flags = driver, cl.mem_flags.READ_ONLY
    places = np.random.default_rng(5).uniform(-1.6, 2.6, (READS, 2)).astype(np.float32)
    for numbers, pixels, suffix, colour in formats(context, flags):
        image = cl.create_image(
            context, flags | cl.mem_flags.COPY_HOST_PTR, cl.ImageFormat(*numbers), (WIDTH, HEIGHT), hostbuf=pixels
        )
        for normalized, address, filter in itertools.product((False, True), passing.ADDRESS_MODES, passing.FILTERS):
            if ("repeat" in address and not normalized) or (filter == "linear" and suffix != "f"):
                continue
            at = (places % 0.6 + 0.2 if address == "none" else places) * np.float32(1 if normalized else 3)
            ours, theirs = np.zeros((2, READS, 4, 4), colour)
            sampler = passing.sampler_argument(normalized, address, filter)
            host.launch(f"read_{suffix}", [descriptor(pixels, numbers), sampler, at, ours], READS)
            modes = getattr(cl.addressing_mode, address.upper()), getattr(cl.filter_mode, filter.upper())
            arguments = image, cl.Sampler(context, normalized, *modes), buffer(context, at), buffer(context, theirs)
            kernels[f"read_{suffix}"](queue, (READS,), None, *arguments)
            cl.enqueue_copy(queue, theirs, arguments[-1])
            message = f"{cl.ImageFormat(*numbers)} {normalized} {address} {filter}"
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, err_msg=message)


def test_every_format_is_written_alike_with_rounding_and_saturation(host, driver):
    (context, queue, kernels), flags = driver, cl.mem_flags.WRITE_ONLY
    random, shape = np.random.default_rng(6), (HEIGHT, WIDTH, 4)
    for numbers, ours, suffix, colour in formats(context, flags):
        whole = random.integers(-(2**31), 2**31, shape) >> random.integers(0, 32, shape)
        colours = (
            random.uniform(-1.3, 1.3, shape) if suffix == "f" else abs(whole) if suffix == "ui" else whole
        ).astype(colour)
        host.launch(f"write_{suffix}", [descriptor(ours, numbers), colours], (WIDTH, HEIGHT))
        image, theirs = cl.create_image(context, flags, cl.ImageFormat(*numbers), (WIDTH, HEIGHT)), np.zeros_like(ours)
        kernels[f"write_{suffix}"](queue, (WIDTH, HEIGHT), None, image, source := buffer(context, colours))
        cl.enqueue_copy(queue, theirs, image, origin=(0, 0), region=(WIDTH, HEIGHT))
        source.release()
        np.testing.assert_array_equal(ours, theirs, err_msg=str(cl.ImageFormat(*numbers)))


KINDS = {"1d": (5,), "1d_array": (3, 5), "2d": (3, 5), "2d_array": (2, 3, 5), "3d": (4, 3, 5)}
EACH_KIND = """
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    kernel void blend(read_only IMAGE in, sampler_t sampler, global float4 *at, global float4 *out) {
      const int t = get_global_id(0);
      out[t] = read_imagef(in, sampler, at[t].LANES) + 8 * read_imagef(in, (int4)(t % 5, 1, 1, 0).LANES) + SIZE(in);
    }
    kernel void paint(IMAGE in, write_only IMAGE out, sampler_t sampler, global float4 *at, global float4 *x) {
      const int4 to = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
      if (get_global_id(0) > 9) blend(in, sampler, at, x);
      write_imagef(out, to.LANES, read_imagef(in, to.LANES).wzyx / 2);
    }"""


def macros(kind):
    sizes = {"1d": "get_image_width", "2d": "get_image_height", "3d": "get_image_depth"}
    lanes = {1: "x", 2: "xy", 3: "xyzw"}[len(KINDS[kind])]
    return {"IMAGE": f"image{kind}_t", "LANES": lanes, "SIZE": sizes.get(kind, "get_image_array_size")}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", ["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_kernel_built_for_its_formats_reads_and_writes_each_kind_of_image_as_the_driver_does(cpu, kind, way):
    random, shape, name = np.random.default_rng(7), (*KINDS[kind], 4), list(KINDS).index(kind) % 3
    pixels, sampler = random.integers(0, 256, shape, np.uint8), (name == 2, ["clamp", "clamp_to_edge", "repeat"][name])
    at = random.uniform(-1, 5, (READS, 4)).astype(np.float32)

    def on_device(device):
        program, chosen = device.compile(EACH_KIND, macros(kind)), {"normalized": sampler[0], "address": sampler[1]}
        image, painted = (
            device.image(pixels, normalized=True, kind=kind),
            device.image(np.zeros(shape, "f4"), kind=kind),
        )
        rest = scops.Sampler(**chosen, filter="linear"), device.array(at), device.zeros(at.shape, "f4")
        program["blend"](image, *rest, global_size=READS)
        program["paint"](image, painted, *rest, global_size=KINDS[kind][::-1])
        return rest[-1].get(), painted.get()

    def on_host():
        blended, painted = np.zeros_like(at), np.zeros(shape, "f4")
        images = [
            passing.image_argument(data.ctypes.data, KINDS[kind][::-1], passing.image_format("RGBA", type))
            for data, type in ((pixels, "UNORM_INT8"), (painted, "FLOAT"))
        ]
        bits = passing.sampler_argument(*sampler, "linear")
        for kernel, coded, size in (("blend", images[:1], READS), ("paint", images, KINDS[kind][::-1])):
            variant = kernel, tuple(map(passing.code_of, [*coded, bits]))
            program = HostProgram(Source(EACH_KIND, defines=macros(kind), variant=variant), optimise=False)
            program.launch(kernel, [*coded, bits, at, blended], size)
        return blended, painted

    ours = on_host() if way == "host" else on_device(scops.device(api="cuda"))
    np.testing.assert_allclose(ours[0], on_device(cpu)[0], rtol=0, atol=1e-5)
    assert np.array_equal(ours[1], pixels[..., ::-1] / np.float32(255) / 2)
    np.testing.assert_allclose(ours[1], on_device(cpu)[1], rtol=0, atol=1e-6)


class ThreeFormats(EveryFormat):
    formats = ("RGBA", "UNORM_INT8"), ("R", "FLOAT"), ("RGBA", "SIGNED_INT16")


def test_every_sampler_reads_each_kind_of_image_alike(intel):
    kernel = """kernel void {suffix}{kind}(read_only {IMAGE} in, sampler_t s, global float4 *at, global float4 *out) {{
          out[get_global_id(0)] = convert_float4(read_image{suffix}(in, s, at[get_global_id(0)].{LANES})); }}"""
    text = "".join(kernel.format(suffix=suffix, kind=kind, **macros(kind)) for kind in KINDS for suffix in "fi")
    host, program, random = ThreeFormats(text, optimise=False), intel.compile(text), np.random.default_rng(10)
    for (kind, sides), (order, type) in itertools.product(KINDS.items(), host.formats):
        pixels = random.uniform(0, 200 if "INT" in type else 1, (*sides, CHANNELS[order])).astype(DTYPES[type])
        name, image = "fi"["SIGNED" in type] + kind, intel.image(pixels, normalized="NORM" in type, kind=kind)
        argument = passing.image_argument(pixels.ctypes.data, sides[::-1], passing.image_format(order, type))
        for normalized, address, filter in itertools.product((False, True), passing.ADDRESS_MODES, passing.FILTERS):
            if address == "none" or ("repeat" in address and not normalized) or (filter, name[0]) == ("linear", "i"):
                continue
            at = random.uniform(-1.6, 2.6, (READS, 4)).astype("f4") * np.float32(1 if normalized else 3)
            ours, theirs = np.zeros_like(at), intel.zeros(at.shape, "f4")
            host.launch(name, [argument, passing.sampler_argument(normalized, address, filter), at, ours], READS)
            sampler = scops.Sampler(normalized=normalized, address=address, filter=filter)
            program[name](image, sampler, intel.array(at), theirs, global_size=READS)
            np.testing.assert_allclose(ours, theirs.get(), rtol=0, atol=1e-5, err_msg=f"{kind} {type} {sampler}")


FILTERED = """kernel void test(read_only image2d_t image, sampler_t sampler, global float2 *at, global float4 *out) {
      out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]);
      if (!get_global_id(0)) *out = (float4)(get_image_channel_data_type(image) - CLK_SNORM_INT8);
    }"""


def bilinear(pixels, at, address):
    """The formula of OpenCL's specification, for normalized coordinates."""
    mode = {"clamp": "constant", "clamp_to_edge": "edge", "repeat": "wrap", "mirrored_repeat": "symmetric"}[address]
    padded = np.pad(pixels, [(2 * side, 2 * side) for side in pixels.shape[:2]] + [(0, 0)], mode)
    whole, part = np.divmod((at + 2.0) * pixels.shape[1::-1] - 0.5, 1)
    (x, y), (a, b) = whole.astype(int).T, part.T[..., None]
    return sum(
        (a if i else 1 - a) * (b if j else 1 - b) * padded[y + j, x + i] for i, j in itertools.product((0, 1), (0, 1))
    )


class WithTextureUnit(HostProgram):
    """The texture instruction becomes a read in software, with the sampler that scops gives its textures."""

    def _cpp(self, translation):
        read = "v = sample<float, Format<OCL_READ_FORMATS>, 2, true>(image, TO_EDGE | LINEAR, 0, at);"
        text, count = re.subn(r'#if .*\n  asm\("tex\.2d[^#]*#endif', read, translation.text)
        assert count == 1
        return text


@pytest.mark.parametrize("address", ["clamp", "mirrored_repeat"])
def test_a_texture_that_clamps_to_the_edge_serves_other_samplers_too(address):
    random, out = np.random.default_rng(8), np.zeros((READS, 4), "f4")
    pixels, at = random.random((3, 4, 2), "f4"), random.uniform(-0.5, 1.5, (READS, 2)).astype("f4")
    image = passing.image_argument(pixels.ctypes.data, (4, 3), passing.image_format("RG", "FLOAT"), texture=1)
    coded = [image, passing.sampler_argument(True, address, "linear")]
    source = Source(FILTERED, variant=("test", tuple(map(passing.code_of, coded))))
    WithTextureUnit(source, optimise=False).launch("test", [*coded, at, out], READS)
    np.testing.assert_allclose(out[1:], np.c_[bilinear(pixels, at, address), [[0, 1]] * READS][1:], atol=1e-5)
    assert out[0, 0] == passing.CHANNEL_TYPES["FLOAT"] - passing.CHANNEL_TYPES["SNORM_INT8"]


def test_a_filtered_read_of_a_texture_is_one_instruction(nvrtc):
    sampler = passing.code_of(passing.sampler_argument(False, "clamp_to_edge", "linear"))
    codes = passing.image_format("RGBA", "UNORM_INT8") | passing.WITH_TEXTURE, sampler
    ptx = compile_for_cuda(Source(FILTERED, variant=("test", codes)), nvrtc, 90).ptx.decode()
    assert re.findall(r"ld\.global|tex\.2d", ptx) == ["ld.global", "tex.2d"]


@pytest.mark.gpu
@pytest.mark.parametrize("width", [32, 33], ids=["texture", "software"])
@pytest.mark.parametrize(
    ("type", "channels", "address"),
    [
        ("u1", 4, "clamp_to_edge"),
        ("i1", 2, "clamp"),
        ("u2", 1, "mirrored_repeat"),
        ("i2", 4, "repeat"),
        ("f2", 4, "clamp"),
        ("f4", 1, "clamp_to_edge"),
    ],
)
def test_a_card_filters_to_within_the_rounding_of_its_weights_and_sees_new_pixels(type, channels, address, width):
    device, random, shape = scops.device(api="cuda"), np.random.default_rng(9), (5, width, channels)
    scale = 1 if type[0] == "f" else np.iinfo(type).max
    image = device.image(np.zeros(shape, type), normalized=scale > 1)
    at, out = random.uniform(-0.5, 1.5, (READS, 2)).astype("f4"), device.zeros((READS, 4), "f4")
    kernel, sampler = device.compile(FILTERED)["test"], scops.Sampler(normalized=True, address=address, filter="linear")
    for _ in range(2):
        image.set(pixels := (random.uniform(-0.5 * (type[0] != "u"), 0.5, shape) * scale).astype(type))
        kernel(image, sampler, device.array(at), out, global_size=READS)
        expected = np.c_[bilinear(pixels.astype(float) / scale, at, address), [[0, 0, 0, 1][channels:]] * READS]
        np.testing.assert_allclose(
            out.get()[1:], expected[1:], rtol=0, atol=2**-7 if width == 32 or type == "f4" else 1e-4
        )


TILED = """kernel void test(read_only image2d_t in, read_write image2d_t both) {
      const int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imagef(both, at, read_imagef(both, at) + 1);
      const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
      write_imagef(both, at, 2 * read_imagef(both, at) + read_imagef(in, border, at - 1));
    }"""


def test_a_tiled_image_that_is_also_written_is_read_through_its_surface(nvrtc):
    ptx = compile_for_cuda(Source(TILED, options="-cl-std=CL2.0"), nvrtc, 90).ptx
    assert [ptx.count(word) for word in (b"tex.2d", b"suld", b"sust", b"ld.global")] == [1, 8, 2, 0]


@pytest.mark.gpu
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_a_card_reads_writes_and_copies_tiled_images(channels):
    device, pixels = scops.device(api="cuda"), np.random.default_rng(2).integers(0, 999, (2, 37, 51, channels))
    arrays = device.array(pixels := pixels.astype("f4"))
    first, second = device.image(pixels[0]), device.image(arrays[1])
    device.compile(TILED, options="-cl-std=CL2.0")["test"](first, second, global_size=(51, 37))
    first.copy_from(second)
    arrays[1].copy_from(first)
    expected = 2 * pixels[1] + 2 + np.pad(pixels[0], [(1, 0), (1, 0), (0, 0)])[:-1, :-1]
    assert np.array_equal(second.get(), expected)
    assert np.array_equal(arrays.get(), [pixels[0], expected])


def test_a_read_of_a_known_format_is_one_load_and_no_branch(nvrtc):
    text = """constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        float4 at(read_only image2d_t image, int2 place) { return read_imagef(image, EDGE, place); }
        kernel void other(void) {}
        kernel void test(read_only image2d_t a, read_only image2d_t b, global float4 *x, int2 p) {
          *x = at(a, p) + at(b, p);
        }"""
    codes = passing.image_format("RGBA", "UNORM_INT8"), passing.image_format("R", "FLOAT")
    binary = compile_for_cuda(Source(text, variant=("test", codes)), replace(nvrtc, architectures=(90,)), 100)
    ptx = binary.image.decode()
    assert re.findall(r"\.entry (\w+)|(ld\.global\S*|bra|call)", ptx) == [("test", ""), *[("", "ld.global.nc.u32")] * 2]


def test_a_pixel_with_a_channel_that_was_never_set_is_still_one_store(nvrtc):
    text = """kernel void test(write_only image2d_t image, int2 p) {
        float4 v; v.x = p.x, v.y = p.y, v.z = p.x * p.y; write_imagef(image, p, v); }"""
    source = Source(text, variant=("test", (passing.image_format("RGBA", "FLOAT"),)))
    assert re.findall(rb"st\.global\.(\w+)", compile_for_cuda(source, nvrtc, 90).ptx) == [b"v4"]


@pytest.mark.parametrize(("order", "store"), [("R", b"u16"), ("RG", b"v2"), ("RGBA", b"v4")])
def test_a_pixel_of_any_number_of_channels_is_one_store(nvrtc, order, store):
    text = "kernel void test(write_only image2d_t image, int2 p, uint4 v) { write_imageui(image, p, v); }"
    source = Source(text, variant=("test", (passing.image_format(order, "UNSIGNED_INT16"),)))
    assert re.findall(rb"st\.global\.(\w+)", compile_for_cuda(source, nvrtc, 90).ptx) == [store]


def test_images_and_samplers_are_described_and_need_no_stack_on_cuda(nvrtc):
    binary = compile_for_cuda(Source(TEXT), nvrtc, 90)
    image, sampler, *_ = binary.kernels["read_f"]
    assert (image, sampler) == (
        Parameter("image", "read_only", "image2d_t"),
        Parameter("sampler", "sampler", "sampler_t"),
    )
    assert binary.kernels["write_i"][0] == Parameter("image", "write_only", "image2d_t")
    assert not any(usage.stack_bytes for usage in binary.usage.values())


def every_image_function():
    """A kernel that calls each function of each kind of image, in each of its forms."""
    lines, parameters = [], []
    for kind, sides in {**KINDS, "1d_buffer": (5,)}.items():
        lanes = {1: "x", 2: "xy", 3: "xyzw"}[len(sides)]
        parameters += [f"read_only image{kind}_t in{kind}", f"write_only image{kind}_t out{kind}"]
        places = [f"i.{lanes}"] + [f"s, i.{lanes}", f"s, f.{lanes}"] * (kind != "1d_buffer")
        for suffix in ("f", "i", "ui"):
            reads = " + ".join(f"read_image{suffix}(in{kind}, {place})" for place in places)
            lines.append(f"write_image{suffix}(out{kind}, i.{lanes}, {reads});")
    return f"""#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
        kernel void test({", ".join(parameters)}, sampler_t s, int4 i, float4 f) {{ {" ".join(lines)} }}"""


@pytest.mark.parametrize("texture", [None, 0, passing.WITH_TEXTURE], ids=["general", "software", "texture"])
def test_every_kind_of_image_compiles_for_cuda_and_only_a_2d_one_takes_the_texture(nvrtc, texture):
    format, sampler = passing.image_format("RG", "UNORM_INT8"), passing.sampler_argument(True, "clamp", "linear")
    variant = None if texture is None else ("test", (*[format | texture] * 12, passing.code_of(sampler)))
    source = Source(every_image_function(), variant=variant)
    ptx = compile_for_cuda(source, replace(nvrtc, architectures=(90,)), 100).image.decode()
    expected = (5, 3) if texture is None else (6, bool(texture))  # the usual 2-D image is tiled
    assert (ptx.count("st.global"), ptx.count("tex.2d")) == expected


def test_images_compile_for_hip(hiprtc):
    assert compile_for_hip(Source(every_image_function()), hiprtc, "gfx1100").usage["test"].registers
    assert len(compile_for_hip(Source(TEXT), hiprtc, "gfx1100").usage) == 6
