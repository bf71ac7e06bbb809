# CenterPoint for a CPU: 0.2 m pillars, half the channels, fewer layers and a short schedule.
_base_ = [
    "../_base_/models/centerpoint.py",
    "../_base_/datasets/rail.py",
    "../_base_/schedules/quick.py",
    "../_base_/runtime.py",
]

voxel_size = [0.2, 0.2, 16]
model = dict(
    data_preprocessor=dict(voxel_layer=dict(voxel_size=voxel_size, max_num_points=16)),
    pts_voxel_encoder=dict(voxel_size=voxel_size, feat_channels=[32]),
    pts_middle_encoder=dict(in_channels=32, output_shape=[152, 368]),
    pts_backbone=dict(in_channels=32, layer_nums=[1, 2, 2], out_channels=[32, 64, 96]),
    pts_neck=dict(in_channels=[32, 64, 96], out_channels=[32, 32, 32]),
    pts_bbox_head=dict(
        in_channels=96,
        share_conv_channel=32,
        separate_head=dict(head_conv=32, final_kernel=1),
        bbox_coder=dict(voxel_size=voxel_size[:2]),
    ),
    train_cfg=dict(pts=dict(grid_size=[368, 152, 1], voxel_size=voxel_size)),
)
train_cfg = dict(max_epochs=60, val_interval=20)
