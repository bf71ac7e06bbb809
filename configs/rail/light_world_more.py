# The shipped model's second stage: a second, gentler cycle on fresh scenes and a third of the first ones.
_base_ = "./light_world.py"

load_from = "work_dirs/light_world/epoch_15.pth"
pieces = _base_.train_dataloader.dataset
train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[dict(pieces, data_root="data/world_more"), dict(pieces, indices=1800)],
    )
)
val_dataloader = dict(dataset=dict(data_root="data/world_more"))
test_dataloader = val_dataloader
param_scheduler = [dict(_base_.param_scheduler[0], eta_max=1.5e-3)]
train_cfg = dict(max_epochs=7, val_interval=7)
