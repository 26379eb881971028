import colorsys

import numpy as np
import pytest
from PIL import Image

import tinygrad_nn as tn
from tinygrad_nn.vision import transforms as T
from tinygrad_nn.vision.transforms import functional as F
from tinygrad_nn.vision.transforms import v2

PIXELS = np.random.default_rng(0).integers(256, size=(11, 14, 3), dtype="u1")
SMALL = np.array([[1, 2, 3], [4, 5, 6]], "u1")
SQUARE = np.arange(1, 10, dtype="u1").reshape(3, 3)


def plane(image):
    return np.asarray(image).squeeze().tolist()


@pytest.fixture(params=["pil", "tensor"])
def image(request):
    return Image.fromarray if request.param == "pil" else F.pil_to_tensor


def test_to_tensor_scales_bytes_and_puts_channels_first():
    expected = PIXELS.transpose(2, 0, 1) / np.float32(255)
    modern = v2.Compose([v2.ToImage(), v2.ToDtype(tn.float32, scale=True)])
    for convert in (T.ToTensor(), modern):
        for source in (PIXELS, Image.fromarray(PIXELS)):
            np.testing.assert_array_equal(convert(source).numpy(), expected, strict=True)
    assert plane(T.ToTensor()(SMALL.astype("f4"))) == SMALL.tolist()
    assert plane(T.ToTensor()(Image.fromarray(SMALL > 3))) == [[0, 0, 0], [1, 1, 1]]
    assert plane(T.ToPILImage()(T.ToTensor()(PIXELS))) == PIXELS.tolist()


def test_normalize_works_by_channel_and_passes_gradients():
    x = tn.ones(2, 1, 1, requires_grad=True)
    y = tn.nn.Sequential(T.Normalize((0.5, 3), tn.tensor([0.25, 2])))(x)
    y.sum().backward()
    assert (plane(y.detach()), plane(x.grad)) == ([2, -1], [4, 0.5])


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (T.RandomHorizontalFlip(1), [[3, 2, 1], [6, 5, 4]]),
        (T.RandomVerticalFlip(1), [[4, 5, 6], [1, 2, 3]]),
        (T.RandomApply([T.RandomInvert(1)], 0), [[1, 2, 3], [4, 5, 6]]),
        (T.RandomChoice([None, T.RandomInvert(1)], [0, 2]), (255 - SMALL).tolist()),
        (T.Pad((1, 0), 9), [[9, 1, 2, 3, 9], [9, 4, 5, 6, 9]]),
        (T.Pad((2, 0, 0, 0), padding_mode="reflect"), [[3, 2, 1, 2, 3], [6, 5, 4, 5, 6]]),
        (T.Pad((-1, 0, 1, 0), padding_mode="edge"), [[2, 3, 3], [5, 6, 6]]),
        (T.CenterCrop((3, 1)), [2, 5, 0]),
        (T.Resize(4, T.InterpolationMode.NEAREST), SMALL.repeat(2, 0).repeat(2, 1).tolist()),
        (T.RandomAffine(0, scale=(1, 1)), SMALL.tolist()),
        (T.RandomRotation((180, 180)), [[6, 5, 4], [3, 2, 1]]),
        (T.ColorJitter(brightness=(2, 2)), (2 * SMALL).tolist()),
        (T.RandomResizedCrop((2, 3), (1, 1), (1.5, 1.5)), SMALL.tolist()),
    ],
    ids=lambda x: type(x).__name__,
)
def test_pictures_and_tensors_get_the_right_pixels(transform, expected, image):
    assert plane(transform(image(SMALL))) == expected


def test_rotate_turns_anticlockwise_and_affine_clockwise(image):
    assert plane(F.rotate(image(SQUARE), 90)) == np.rot90(SQUARE).tolist()
    assert plane(F.affine(image(SQUARE), 90, (0, 0), 1, 0)) == np.rot90(SQUARE, -1).tolist()
    assert plane(F.affine(image(SMALL), 0, (1, 0), 1, 0, fill=9)) == [[9, 1, 2], [9, 4, 5]]


@pytest.mark.parametrize("size", [(5, 6), (20, 9)])
@pytest.mark.parametrize("method", [Image.BILINEAR, Image.BICUBIC])
def test_a_tensor_is_resized_as_pillow_resizes_floats(size, method):
    values = PIXELS[..., 0] / np.float32(255)
    expected = F.resize(Image.fromarray(values), size, method)
    np.testing.assert_allclose(F.resize(F.to_tensor(values), size, method)[0], expected, atol=1e-6)


def test_hue_turns_as_in_colorsys():
    colours = [colorsys.rgb_to_hsv(*rgb) for rgb in PIXELS[0] / 255]
    expected = [colorsys.hsv_to_rgb((h - 0.3) % 1, s, v) for h, s, v in colours]
    turned = F.adjust_hue(F.to_tensor(PIXELS), -0.3)
    np.testing.assert_allclose(turned[:, 0].T, expected, atol=1e-5)


def test_random_crops_reach_every_place_and_repeat_with_the_seed(image):
    def corners():
        tn.manual_seed(1)
        return [plane(T.RandomCrop(2)(image(SQUARE)))[0][0] for _ in range(40)]

    assert corners() == corners()
    assert set(corners()) == {1, 2, 4, 5}


def test_flips_happen_as_often_as_asked():
    flip, picture = T.RandomHorizontalFlip(0.2), Image.fromarray(SMALL)
    assert 160 < sum(flip(picture) is not picture for _ in range(1000)) < 240


def test_erasing_covers_a_rectangle_of_a_copy():
    x = tn.ones(3, 10, 10)
    erased = T.RandomErasing(1, (0.16, 0.16), (1, 1), (2, 3, 4))(x)
    assert (erased.sum((1, 2)).tolist(), x.sum().item()) == ([116, 132, 148], 300)


def test_trivial_augment_keeps_the_size_and_varies(image):
    results = [np.asarray(T.TrivialAugmentWide()(image(PIXELS))) for _ in range(100)]
    assert {x.shape for x in results} == {np.shape(image(PIXELS))}
    assert len({x.tobytes() for x in results}) > 50


@pytest.mark.parametrize(
    ("transform", "given", "message"),
    [
        (T.Normalize(0, 1), Image.fromarray(SMALL), "put ToTensor first"),
        (T.Normalize(0, 0), tn.ones(1, 2, 2), "std of 0"),
        (T.Normalize((0, 0, 0), (1, 1, 1)), tn.ones(1, 2, 2), "3 channels, but the image has 1"),
        (T.ToTensor(), tn.ones(1, 2, 2), "not Tensor"),
        (T.Resize(4), SMALL, "not ndarray"),
        (T.RandomCrop(4), tn.ones(1, 2, 2), "pad_if_needed"),
        (T.RandomRotation(-5), tn.ones(1, 2, 2), "degrees"),
    ],
)
def test_mistakes_are_named(transform, given, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        transform(given)


CALLS = [
    ("resize", (7,), {}),
    ("resize", (20,), {"max_size": 22}),
    ("resize", ((5, 23),), {"interpolation": 0}),
    ("resize", ((5, 23),), {"interpolation": 3}),
    ("resize", ((5, 23),), {"interpolation": 3, "antialias": False}),
    ("resize", ((5, 23),), {"antialias": False}),
    ("center_crop", (6,), {}),
    ("center_crop", ((14, 9),), {}),
    ("crop", (-2, 3, 8, 15), {}),
    ("pad", ([1, 2, 3, 4],), {"fill": 1}),
    ("pad", ([1, 2],), {"padding_mode": "symmetric"}),
    ("rotate", (25,), {}),
    ("rotate", (25,), {"expand": True}),
    ("rotate", (-70,), {"interpolation": 2, "center": [3, 4], "fill": 1}),
    ("affine", (20, [1, -2], 1.2, [10, 5]), {}),
    ("affine", (20, [1, -2], 0.8, 7), {"interpolation": 2, "center": [3, 4]}),
    ("rgb_to_grayscale", (3,), {}),
    ("adjust_brightness", (1.3,), {}),
    ("adjust_contrast", (0.6,), {}),
    ("adjust_saturation", (1.7,), {}),
    ("adjust_hue", (-0.2,), {}),
    ("gaussian_blur", ([3, 5],), {}),
    ("invert", (), {}),
]


@pytest.mark.filterwarnings("ignore:Anti-alias")
@pytest.mark.parametrize("kind", ["pil", "to_tensor", "pil_to_tensor"])
@pytest.mark.parametrize(("name", "args", "options"), CALLS)
def test_functions_match_torchvision(name, args, options, kind):
    theirs = pytest.importorskip("torchvision.transforms.functional")
    results = []
    for library in (F, theirs):
        given = getattr(library, kind, lambda x: x)(Image.fromarray(PIXELS))
        results.append(np.asarray(getattr(library, name)(given, *args, **options)))
    tolerance = {"pil": 0, "to_tensor": 1e-5, "pil_to_tensor": 1}[kind]  # bytes may round apart
    assert results[0].dtype == results[1].dtype
    np.testing.assert_allclose(*(x.astype(float) for x in results), atol=tolerance, rtol=0)
