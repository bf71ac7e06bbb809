# The shipped model's second stage: it goes on from the first, with more rows of cabinets and their look-alikes.
_base_ = "./light_world.py"

model = dict(start_from=None)
load_from = "work_dirs/light_world/epoch_14.pth"
train_dataloader = dict(dataset=dict(runs=[1, 5]))
param_scheduler = [dict(_base_.param_scheduler[0], eta_max=1.2e-3)]
train_cfg = dict(max_epochs=10, val_interval=10)
