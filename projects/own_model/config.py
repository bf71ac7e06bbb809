# PointPillars for a CPU, with the backbone of dilated_backbone.py and no neck.
_base_ = "../../configs/rail/pp_reduced.py"

custom_imports = dict(imports=["rail_det.plugin", "dilated_backbone"])
model = dict(
    backbone=dict(_delete_=True, type="DilatedBackbone", in_channels=32, channels=48, dilations=[1, 2, 4, 8]),
    neck=None,
    bbox_head=dict(in_channels=48, feat_channels=48),
)
work_dir = "work_dirs/own_model"
