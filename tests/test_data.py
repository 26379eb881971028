import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn.utils import data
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


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(5))


@pytest.mark.parametrize(
    "arguments",
    [
        lambda d: (3, False, [4, 0, 2, 9]),
        lambda d: (1, False, None, [[1, 2], [0]]),
        lambda d: (1, False, None, d.BatchSampler(d.SequentialSampler(range(7)), 3, True)),
        lambda d: (None,),
        lambda d: (2, False, d.WeightedRandomSampler([0, 0, 1], 3)),
    ],
)
def test_samplers_give_pytorchs_batches(torch, arguments):
    def batches(lib):
        d = lib.utils.data
        first, second = d.TensorDataset(lib.arange(6)), d.TensorDataset(-lib.arange(9))
        loader = d.DataLoader(first + d.Subset(second, [8, 1, 3, 5]), *arguments(d))
        return len(loader), [x.tolist() for (x,) in loader]

    assert batches(tn) == batches(torch)


def test_random_samplers_draw_what_they_are_asked_for():
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]
    assert sorted(data.RandomSampler(range(3), num_samples=6)) == [0, 0, 1, 1, 2, 2]
    endless = iter(data.RandomSampler(range(3), True, 10**10))
    assert {next(endless) for _ in range(2000)} == {0, 1, 2}


def test_a_stream_is_batched_whatever_is_said_of_workers():
    loader = DataLoader(Stream(), 2, num_workers=4, pin_memory=True, persistent_workers=True)
    assert [x.tolist() for x in list(loader)] == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("dataset", "options"),
    [(Stream(), {}), (NUMBERS, {"sampler": [0]}), (NUMBERS, {"batch_sampler": [[0]]})],
)
def test_two_orders_are_refused(dataset, options):
    with pytest.raises(ValueError, match="order"):
        DataLoader(dataset, shuffle=True, **options)


def test_a_whole_batch_is_loaded_where_the_dataset_can():
    class Marked(Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, i):
            return (i,)

        def load_batch(self, rows):
            return None if 0 in rows else [tn.tensor(-rows)]

    both = data.Subset(Marked(), [3, 2]) + Marked()
    loader = DataLoader(both, batch_sampler=[[5, 0, 3], [1, 2]])
    assert [x.tolist() for (x,) in loader] == [[-3, -3, -1], [2, 0]]
    assert next(iter(DataLoader(both, collate_fn=list))) == [(3,)]


def test_a_subset_follows_its_list_and_takes_a_tensor_of_positions():
    pool = [7, 3]
    subset = data.Subset(data.TensorDataset(tn.arange(10)), pool)
    pool.append(5)
    assert next(iter(data.DataLoader(subset, 4)))[0].tolist() == [7, 3, 5]
    assert subset[tn.tensor([2, 0])][0].tolist() == [5, 7]
