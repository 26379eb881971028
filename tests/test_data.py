import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn.utils.data import DataLoader, Dataset, TensorDataset, random_split

NUMBERS = TensorDataset(tn.arange(10), np.arange(10) * 2)


def test_each_epoch_has_every_example_once_in_a_new_order():
    loader = DataLoader(NUMBERS, batch_size=4, shuffle=True)
    first, second = ([tn.cat(column).tolist() for column in zip(*loader)] for _ in range(2))
    assert first != second
    assert sorted(zip(*first)) == [(i, 2 * i) for i in range(10)]


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [4, 4, 2]), (True, [4, 4])])
def test_the_last_batch_is_short_or_dropped(drop_last, sizes):
    loader = DataLoader(NUMBERS, 4, drop_last=drop_last)
    assert [len(x) for x, _ in loader] == sizes
    assert len(loader) == len(sizes)


@pytest.mark.parametrize("lengths", [[7, 3], [0.65, 0.35]])
def test_a_split_deals_every_example_once(lengths):
    parts = random_split(NUMBERS, lengths)
    rows = [next(iter(DataLoader(part, 10)))[0].tolist() for part in parts]
    assert rows == [[part[i][0].item() for i in range(n)] for part, n in zip(parts, (7, 3))]
    assert sorted(rows[0] + rows[1]) == list(range(10))


def test_any_dataset_is_collated():
    class Records(Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, i):
            return {"x": np.full(2, i, np.float32), "pair": (i, f"row {i}")}

    (batch,) = DataLoader(Records(), 2)
    assert batch["x"].tolist() == [[0, 0], [1, 1]]
    assert (batch["pair"][0].dtype, batch["pair"][1]) == (tn.int64, ["row 0", "row 1"])


def test_a_subclass_of_tensor_dataset_keeps_its_own_getitem():
    class Doubled(TensorDataset):
        def __getitem__(self, i):
            return 2 * self.tensors[0][i]

    assert next(iter(DataLoader(Doubled(tn.arange(2)), 2))).tolist() == [0, 2]


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match=r"\(3,\), \(2,\)"):
        TensorDataset(tn.ones(3), tn.ones(2))
