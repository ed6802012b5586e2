"""Decoding and preprocessing give the pixels that transformers gives, read through a graph that
returns its input."""

import io
import json
import struct
import zlib

import numpy as np
import onnx
import pytest
import transformers
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import ingot
from tiny_image_models import encoded, photograph, pixel_values

SMALL = photograph().resize((97, 61))


def echo(folder, settings):
    text = """<ir_version: 9, opset_import: ["" : 17]>
        g (float[n, 3, h, w] x) => (float[n, k] y) { y = Flatten(x) }"""
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return ingot.load(folder, "image-feature-extraction")


def assert_same_pixels(folder, kind, settings, files):
    model = echo(folder, {"image_processor_type": f"{kind}ImageProcessor"} | settings)
    expected = pixel_values(getattr(transformers, f"{kind}ImageProcessorPil")(**settings), files)
    np.testing.assert_allclose(model.embed(files), expected.flatten(1), 0, 1e-6)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(width, height, depth, colour, rows, interlaced=0):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*one) for one in chunks)


def wide_png(colour, channels):
    values = np.random.default_rng(0).integers(0, 2 ** np.arange(6, 17, 2), (9, 3 * channels, 6))
    return png(18, 9, 16, colour, b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))


def interlaced_png():
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    parts = [
        np.asarray(SMALL)[y::down, x::across] for y, x, down, across in [*passes, (1, 0, 2, 1)]
    ]
    return png(*SMALL.size, 8, 2, b"".join(b"\0" + r.tobytes() for p in parts for r in p), 1)


def turned(kind, orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x10F: "A camera", 0x112: orientation})
    return encoded(SMALL, kind, exif=exif)


def see_through():
    image = SMALL.copy()
    image.putalpha(Image.linear_gradient("L").resize(SMALL.size))
    return image


def turned_by_xmp():
    xmp, text = b'<rdf:Description tiff:Orientation="8"/>', PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    return [encoded(SMALL, kind, xmp=xmp, pnginfo=text) for kind in ["JPEG", "WEBP", "PNG"]]


def turned_in_text():
    exif, text = Image.Exif(), PngInfo()
    exif[0x112] = 6
    digits = exif.tobytes().hex("\n", 16)
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif.tobytes()):8}\n{digits}\n", zip=True)
    return encoded(SMALL, "PNG", pnginfo=text)


JPEG = encoded(SMALL, "JPEG")
CMYK = encoded(Image.frombytes("CMYK", SMALL.size, see_through().tobytes()), "JPEG")
FILES = {
    "JPEG": [encoded(SMALL, "JPEG", subsampling=s, progressive=s == 1) for s in range(3)],
    "grey JPEG": [encoded(SMALL.convert("L"), "JPEG")],
    "CMYK JPEG": [CMYK],
    "stray bytes": [JPEG.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1), JPEG + b"more"],
    "PNG": [encoded(SMALL.convert(mode), "PNG") for mode in ["RGB", "L", "1", "P"]],
    "interlaced PNG": [interlaced_png()],
    "16-bit colour": [wide_png(2, 3)],
    "WebP": [encoded(SMALL, "WEBP", lossless=lossless) for lossless in [False, True]],
    "animated": [
        encoded(SMALL, kind, save_all=True, append_images=[SMALL.rotate(9)])
        for kind in ["WEBP", "PNG"]
    ],
    "EXIF": [turned("JPEG", orientation) for orientation in range(10)]
    + [turned("JPEG", 6, ">"), turned("PNG", 6), turned("WEBP", 5), turned_in_text()],
    "XMP": turned_by_xmp(),
}


@pytest.mark.parametrize("files", FILES.values(), ids=FILES)
def test_files_decode_as_in_pillow(tmp_path, files):
    assert_same_pixels(tmp_path, "ViT", {"size": {"height": 61, "width": 97}}, files)


def test_transparent_parts_lie_over_white_as_in_the_processors(tmp_path):
    ramp = Image.linear_gradient("L")
    every_pair = Image.merge("LA", [ramp, ramp.rotate(90)])
    files = [
        *(encoded(image, "PNG") for image in [every_pair, see_through()]),
        *(encoded(see_through(), "WEBP", lossless=lossless) for lossless in [False, True]),
        encoded(see_through().quantize(16), "PNG"),
        encoded(SMALL.quantize(4), "PNG", transparency=1),
        encoded(SMALL, "PNG", transparency=SMALL.getpixel((0, 0))),
        *(wide_png(colour, channels) for colour, channels in [(4, 2), (6, 4)]),
    ]
    settings = {"size": {"height": 256, "width": 256}}
    model = echo(tmp_path, {"image_processor_type": "ViTImageProcessor"} | settings)
    processor = transformers.ViTImageProcessorPil(do_convert_rgb=True, **settings)
    expected = processor([Image.open(io.BytesIO(file)) for file in files])["pixel_values"]
    np.testing.assert_allclose(model.embed(files), np.reshape(expected, (len(files), -1)), 0, 1e-6)


def test_16_bit_grey_is_the_same_picture(tmp_path):
    """Pillow clips it, which leaves little but white."""
    grey = SMALL.convert("L")
    wide = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    model = echo(tmp_path, {"image_processor_type": "ViTImageProcessor", "size": 64})
    np.testing.assert_array_equal(*model.embed([encoded(grey, "PNG"), encoded(wide, "PNG")]))


def shapes():
    sizes = [(640, 427), (301, 500), (40, 33), (1, 1), (3, 900), (900, 4)]
    return [encoded(photograph().resize(size), "PNG", compress_level=0) for size in sizes]


@pytest.mark.parametrize("resample", range(6))
def test_filters_resize_as_in_pillow(tmp_path, resample):
    settings = {"size": {"height": 50, "width": 71}, "resample": resample}
    assert_same_pixels(tmp_path, "ViT", settings, shapes())


KINDS = [
    "Beit",
    "Bit",
    "CLIP",
    "ConvNext",
    "DeiT",
    "MobileNetV1",
    "MobileNetV2",
    "MobileViT",
    "ViT",
]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(kind, {}) for kind in [*KINDS, "Siglip"]]
    + [(kind, {"size": 45}) for kind in KINDS]
    + [
        ("ConvNext", {"size": 40, "crop_pct": 0.7, "do_normalize": False}),
        ("Bit", {"do_resize": False, "crop_size": {"height": 37, "width": 44}}),
        ("ViT", {"size": [20, 30], "do_rescale": False, "image_mean": 128, "image_std": [64] * 3}),
    ],
    ids=str,
)
def test_processors_match_transformers(tmp_path, kind, settings):
    assert_same_pixels(tmp_path, kind, settings, shapes()[:4])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "the image is empty"),
        (encoded(SMALL, "GIF"), "not a JPEG, PNG or WebP"),
        (JPEG[:-200], "JPEG cannot be read: Premature end"),
        (CMYK.replace(b"Adobe", b"Other"), "CMYK with no Adobe marker"),
        (JPEG[:3] + bytes(50), "JPEG cannot be read"),
        (encoded(SMALL, "PNG")[:-200], "PNG cannot be read: the file is cut off"),
        (encoded(SMALL, "WEBP")[:-200], "WebP cannot be read"),
        (png(20000, 20000, 8, 2, b"\0"), "20000 by 20000 pixels, but the limits are"),
        (png(2**31 - 1, 1, 8, 2, b"\0"), "but the limits are"),
        (io.BytesIO(JPEG), "not a path, nor the bytes"),
        ("absent.jpg", "absent.jpg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_named(tmp_path, file, message):
    model = echo(tmp_path, {"image_processor_type": "ViTImageProcessor"})
    with pytest.raises(ingot.Error, match=f"input 1: .*{message}"):
        model.embed([JPEG, file])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_processor_type": "LevitImageProcessor"}, '"LevitImageProcessor" is not supported'),
        ({"image_processor_type": None}, "no .image_processor_type"),
        ({"size": {"shortest_edge": 9}}, "to one size"),
        ({"size": 0}, "a size must be from 1"),
        ({"image_std": [1, 0, 1]}, "cannot be 0"),
        ({"image_mean": [1]}, "image_mean"),
        ({"resample": 9}, "filter 9"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(ingot.DataError, match=f"preprocessor_config.json: .*{message}"):
        echo(tmp_path, {"image_processor_type": "ViTImageProcessor"} | settings)
