_base_ = "./pillars.py"

model = dict(
    type="CenterPoint",
    data_preprocessor=_base_.pillars.data_preprocessor,
    pts_voxel_encoder=_base_.pillars.encoder,
    pts_middle_encoder=_base_.pillars.scatter,
    pts_backbone=_base_.pillars.backbone,
    pts_neck=_base_.pillars.neck,
    pts_bbox_head=dict(
        type="StillCenterHead",
        in_channels=384,
        tasks=[dict(class_names=["mast", "tension_rod", "signal", "relay_cabinet"])],
        common_heads=dict(reg=(2, 2), height=(1, 2), dim=(3, 2), rot=(2, 2)),
        bbox_coder=dict(
            type="CenterPointBBoxCoder",
            pc_range=_base_.point_cloud_range[:2],
            post_center_range=[-40, -18, -10, 40, 18, 20],
            max_num=500,
            score_threshold=0.05,
            out_size_factor=2,
            voxel_size=_base_.voxel_size[:2],
            code_size=7,
        ),
        separate_head=dict(type="SeparateHead", init_bias=-4.6, final_kernel=3),
        loss_bbox=dict(type="mmdet.L1Loss", reduction="mean", loss_weight=0.25),
    ),
    train_cfg=dict(
        pts=dict(
            grid_size=[736, 304, 1],
            point_cloud_range=_base_.point_cloud_range,
            voxel_size=_base_.voxel_size,
            out_size_factor=2,
            dense_reg=1,
            gaussian_overlap=0.1,
            max_objs=100,
            min_radius=2,
            code_weights=[1.0] * 8,
        )
    ),
    # min_radius is a squared distance: 0.9 m.
    test_cfg=dict(pts=dict(nms_type="circle", min_radius=[0.81], post_max_size=50)),
)
