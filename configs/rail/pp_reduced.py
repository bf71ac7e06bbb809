# PointPillars for a CPU: 0.2 m pillars, half the channels, fewer layers and a short schedule.
_base_ = [
    "../_base_/models/pointpillars.py",
    "../_base_/datasets/rail.py",
    "../_base_/schedules/quick.py",
    "../_base_/runtime.py",
]

voxel_size = [0.2, 0.2, 16]
model = dict(
    data_preprocessor=dict(voxel_layer=dict(voxel_size=voxel_size, max_num_points=16)),
    voxel_encoder=dict(voxel_size=voxel_size, feat_channels=[32]),
    middle_encoder=dict(in_channels=32, output_shape=[152, 368]),
    backbone=dict(in_channels=32, layer_nums=[1, 2, 2], out_channels=[32, 64, 96]),
    neck=dict(in_channels=[32, 64, 96], out_channels=[32, 32, 32]),
    bbox_head=dict(in_channels=96, feat_channels=96),
)
train_cfg = dict(max_epochs=60, val_interval=20)
