# The full-size PointPillars on a schedule of minutes: enough for the benchmark to time it at work.
_base_ = [
    "../_base_/models/pointpillars.py",
    "../_base_/datasets/rail.py",
    "../_base_/schedules/quick.py",
    "../_base_/runtime.py",
]

# The stock momentum of 0.01 would leave the statistics unsettled after so few steps.
norm = dict(type="BN", eps=1e-3, momentum=0.1)
model = dict(
    voxel_encoder=dict(norm_cfg=dict(norm, type="BN1d")),
    backbone=dict(norm_cfg=norm),
    neck=dict(norm_cfg=norm),
)
train_cfg = dict(max_epochs=5, val_interval=5)
val_dataloader = dict(dataset=dict(passes=1))
