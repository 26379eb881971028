import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tinygrad_nn.datasets import mnist_sample, read_picture

WORDS = "the gradient of the loss tells each of 784 weights which way to move, and how far; "


@pytest.fixture
def read(tmp_path):
    def read(picture, name="picture.png", **options):
        picture.save(tmp_path / name, **options)
        return read_picture(tmp_path / name).numpy()

    return read


def seven(mode="L", paper=255, ink=0, scale=1):
    picture = Image.new(mode, (400 * scale, 300 * scale), paper)
    corners = [(x * scale, y * scale) for x, y in [(150, 60), (250, 60), (180, 240)]]
    ImageDraw.Draw(picture).line(corners, ink, 20 * scale)
    return picture


def page(lines, letters, size, spacing=1.4):
    picture, font = Image.new("L", (1240, 1754), 255), ImageFont.load_default(size)
    for i in range(lines):
        text = (WORDS * 4)[7 * i % 80 :][:letters]
        ImageDraw.Draw(picture).text((80, 80 + i * size * spacing), text, 0, font)
    return picture


def assert_alike(image, expected):
    assert np.abs(image - expected).sum() < 0.15 * expected.sum()


@pytest.mark.parametrize("paper", [(255, 255, 255, 255), (0, 0, 0, 0)])
def test_a_blank_picture_is_refused(read, paper):
    with pytest.raises(ValueError, match="is blank"):
        read(Image.new("RGBA", (50, 50), paper))


@pytest.mark.parametrize("angle", [0, 15, 90])
@pytest.mark.parametrize(
    "layout", [(80, 170, 13), (45, 90, 24), (20, 60, 36, 2), (8, 25, 80), (4, 60, 30), (1, 40, 50)]
)
def test_text_is_refused(read, layout, angle):
    with pytest.raises(ValueError, match="crop it to one digit"):
        read(page(*layout).rotate(angle, Image.Resampling.BILINEAR, True, fillcolor=255))


@pytest.mark.parametrize("number", ["42", "100", "2026"])
def test_a_number_of_several_digits_is_refused(read, number):
    picture = Image.new("L", (600, 300), 255)
    ImageDraw.Draw(picture).text((50, 50), number, 0, ImageFont.load_default(150))
    with pytest.raises(ValueError, match="crop it to one digit"):
        read(picture)


def test_a_grainy_stroke_is_still_one_digit(read):
    random = np.random.default_rng(0)
    for image in mnist_sample()[1].images.numpy()[:30]:
        large = np.asarray(Image.fromarray(image).resize((280, 280), Image.Resampling.BILINEAR))
        pencil = (large > 0.6) & (random.random(large.shape) < 0.7)
        assert np.corrcoef(read(Image.fromarray(~pencil)).ravel(), image.ravel())[0, 1] > 0.5


@pytest.mark.parametrize(
    "ink", [(0, 0, 0, 255), (128, 128, 128, 255), (255, 255, 255, 255), (0, 200, 90, 100)]
)
def test_any_ink_shows_on_a_transparent_ground(read, ink):
    picture = seven("RGBA", (*ink[:3], 0), ink)
    assert_alike(read(picture), read(seven()))
    assert_alike(read(picture.quantize()), read(seven()))


def test_a_transparent_margin_round_the_paper_is_not_ink(read):
    picture = Image.new("RGBA", (440, 340))
    picture.paste(seven(), (20, 20))
    assert_alike(read(picture), read(seven()))


@pytest.mark.parametrize("name", ["photo.jpg", "scan.png"])
def test_48_megapixels_held_sideways_take_little_memory(read, name):
    expected, exif = read(seven()), Image.Exif()
    exif[0x0112] = 6  # the orientation: to be turned clockwise
    photo = seven(scale=20).transpose(Image.Transpose.ROTATE_90)
    tracemalloc.start()
    try:
        assert_alike(read(photo, name, exif=exif, compress_level=1), expected)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("brand", [b"heic", b"mif1"])
def test_a_heic_photo_is_named_whatever_its_suffix(tmp_path, brand):
    (tmp_path / "photo.jpg").write_bytes(
        b"\0\0\0\x18ftyp" + brand + b"\0\0\0\0mif1heic" + bytes(99)
    )
    with pytest.raises(ValueError, match=r"HEIC.*JPEG"):
        read_picture(tmp_path / "photo.jpg")
