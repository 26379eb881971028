"""The runner changes the whole process, so each case has a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, cwd=ROOT)


@pytest.fixture
def run(tmp_path):
    def run(source, *args):
        (tmp_path / "script.py").write_text(source)
        return python("-m", "tinygrad_nn", str(tmp_path / "script.py"), *args)

    return run


def test_a_script_gets_its_arguments_its_folder_and_its_exit_code(run, tmp_path):
    (tmp_path / "beside.py").write_text("import torch")
    source = "import sys, beside; print(__name__, sys.argv[1:], beside.torch.__name__); sys.exit(3)"
    done = run(source, "--help", "-m")
    assert (done.stdout, done.returncode) == ("__main__ ['--help', '-m'] tinygrad_nn\n", 3)


def test_a_module_runs_and_a_missing_file_is_named():
    assert "2030" in python("-m", "tinygrad_nn", "-m", "calendar", "2030").stdout
    assert "there is no file absent.py" in python("-m", "tinygrad_nn", "absent.py").stderr


SCRIPT = """
import sys
import numpy as np, pytest
import torch.nn.functional as F, torch.backends.cudnn as cudnn, torch.multiprocessing as mp
import torch.utils.data.distributed, torch.onnx, torchvision.transforms.functional
import tinygrad_nn as tn
from torch.autograd import Variable
from torch.cuda.amp import GradScaler, autocast
from torch.nn.modules.module import Module
from torch.nn.parallel import DataParallel
from torch.nn.parameter import Parameter
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import StepLR, _LRScheduler
from torch.autograd.functional import jacobian
from torch.utils.data.sampler import SubsetRandomSampler
from torch.utils.tensorboard import SummaryWriter
from torchvision import datasets, models

tn.replace_torch()
assert (Module, Parameter, datasets) == (tn.nn.Module, tn.nn.Parameter, tn.vision.datasets)
assert not [m for m in sys.modules.values() if getattr(m, "__name__", "").startswith("torch")]
assert torch.__version__ >= "2.2" and (1, 13) < torch.__version__ < "10.0"

assert repr(torch.Tensor(16).shape) == "torch.Size([16])"
assert torch.Tensor(np.arange(3)).dtype == torch.float32 and type(torch.ones(1)) is torch.Tensor
assert torch.utils.data.default_collate([1, 2]).dtype == torch.int64
assert repr(torch.range(0, 4, 2)) == "tensor([0., 2., 4.])"
assert F.relu(input=torch.tensor([-1.0])).item() == 0

with pytest.raises(ImportError, match="torch.fx is not available"):
    import torch.fx
with pytest.raises(AttributeError, match="ONNX is left out"):
    torch.onnx.export
with pytest.raises(AttributeError, match="no ready-made models"):
    models.resnet18
with pytest.raises(ImportError, match="models.resnet18 is not available: there are no ready-made"):
    from torchvision.models import resnet18
with pytest.raises(ImportError, match="sparse tensors are left out"):
    from torch import sparse_coo_tensor
with pytest.raises(ImportError, match="datasets.SVHN is not available"):
    from torchvision.datasets import SVHN
with pytest.raises(ImportError, match="several processes is left out"):
    from torch.nn.parallel import DistributedDataParallel
with pytest.raises(NotImplementedError, match="TensorBoard is left out"):
    SummaryWriter(log_dir="runs")
"""


def test_torch_and_its_submodules_mean_ours(run):
    done = run(SCRIPT)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("matplotlib", "from matplotlib.figure import Figure; Figure().subplots().plot(x, x)"),
        ("scipy", "import scipy.stats; assert scipy.stats.sem(x) > 0"),
        ("sklearn", "from sklearn.model_selection import train_test_split as split; split(x, x)"),
    ],
)
def test_libraries_that_look_for_torch_keep_working(run, library, use):
    pytest.importorskip(library)
    done = run(f"import torch; x = torch.arange(8.0)\n{use}")
    assert done.returncode == 0, done.stderr


def test_replacing_an_imported_pytorch_is_refused():
    source = "import sys, json, tinygrad_nn as tn; sys.modules['torch'] = json; tn.replace_torch()"
    assert "PyTorch is already imported" in python("-c", source).stderr
