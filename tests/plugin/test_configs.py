from copy import deepcopy
from functools import cache
from itertools import permutations

import pytest
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.registry import init_default_scope

from tests.support import ROOT


@cache
def first_of(model):
    return Config.fromfile(ROOT / f"configs/rail/{model}_perm00.py")


@pytest.mark.parametrize("model", ["pp", "cp"])
def test_the_papers_models_have_its_grid_and_no_velocity(model):
    init_default_scope("mmdet3d")
    built = MODELS.build(deepcopy(first_of(model).model))
    assert built.data_preprocessor.voxel_layer.grid_shape[:2] == [736, 304]
    assert not any("vel" in name for name, _ in built.named_parameters())


@pytest.mark.parametrize("model", ["pp", "cp"])
@pytest.mark.parametrize(("number", "order"), list(enumerate(permutations([1, 2, 3, 4]))))
def test_each_permutation_builds_with_its_split(paper_data, model, number, order):
    config = Config.fromfile(ROOT / f"configs/rail/{model}_perm{number:02d}.py")
    init_default_scope("mmdet3d")
    assert config.model == first_of(model).model
    assert (config.randomness.seed, config.train_cfg.max_epochs, config.optim_wrapper.optimizer.type) == (
        number,
        3000,
        "SGD",
    )
    for loader, runs, passes in (("train", order[:2], 1), ("val", order[2:3], 10), ("test", order[3:], 10)):
        assert config[f"{loader}_dataloader"].dataset.data_root == "data/rail"
        dataset = DATASETS.build(config[f"{loader}_dataloader"].dataset | {"data_root": str(paper_data)})
        paths = [dataset.get_data_info(n)["path"] for n in range(len(dataset))]
        assert {int(path[-5]) for path in paths} == set(runs) and len(paths) == passes * len(set(paths))


def test_passes_differ_in_the_order_of_their_points(paper_data):
    init_default_scope("mmdet3d")
    dataset = DATASETS.build(
        Config.fromfile(ROOT / "configs/rail/pp_perm00.py").test_dataloader.dataset
        | {"data_root": str(paper_data)}
    )
    first, again, second = (dataset[n]["inputs"]["points"] for n in (0, 0, len(dataset) // 10))
    assert (
        first.equal(again)
        and not first.equal(second)
        and first.sort(dim=0).values.equal(second.sort(dim=0).values)
    )
