import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn.vision.io import ImageReadMode, decode_image, read_image
from tinygrad_nn.vision.utils import make_grid, save_image


def test_a_grid_has_rows_borders_and_three_channels():
    grid = make_grid(tn.arange(1.0, 4).view(3, 1, 1, 1), nrow=2, padding=1, pad_value=9)
    border = [9] * 5
    assert grid.tolist() == 3 * [[border, [9, 1, 9, 2, 9], border, [9, 3, 9, 9, 9], border]]


def test_a_grid_is_stretched_as_a_whole_or_by_image():
    images = [tn.tensor([[[0.0, 1]]]), tn.tensor([[[2.0, 4]]])]

    def row(**options):
        return make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist()

    assert row() == [0, 0.25, 0.5, 1]
    assert row(scale_each=True) == [0, 1, 0, 1]
    assert row(value_range=(1, 3)) == [0, 0, 0.5, 1]


def test_a_saved_image_is_rounded_clipped_and_read_back(tmp_path):
    path = tmp_path / "image.png"
    save_image(tn.tensor([[-1, 0.5, 2]], requires_grad=True), path)
    assert read_image(path).tolist() == 3 * [[[0, 128, 255]]]
    assert decode_image(str(path), ImageReadMode.GRAY).tolist() == [[[0, 128, 255]]]
    assert decode_image(tn.tensor(np.fromfile(path, "u1")), "RGBA").shape == (4, 1, 3)


@pytest.mark.parametrize("shape", [(5, 1, 4, 3), (1, 3, 4, 3), (3, 4, 3), (4, 3)])
def test_grids_match_torchvision(shape, torch):
    theirs, x = pytest.importorskip("torchvision.utils"), torch.randn(shape)
    for options in ({}, {"nrow": 2, "normalize": True, "scale_each": True, "pad_value": 1}):
        ours = make_grid(tn.tensor(x.numpy()), **options)
        np.testing.assert_allclose(ours, theirs.make_grid(x, **options), atol=1e-6, strict=True)
