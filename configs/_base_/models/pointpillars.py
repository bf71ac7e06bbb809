_base_ = "./pillars.py"

model = dict(
    type="VoxelNet",
    data_preprocessor=_base_.pillars.data_preprocessor,
    voxel_encoder=_base_.pillars.encoder,
    middle_encoder=_base_.pillars.scatter,
    backbone=_base_.pillars.backbone,
    neck=_base_.pillars.neck,
    bbox_head=dict(
        type="Anchor3DHead",
        num_classes=4,
        in_channels=384,
        feat_channels=384,
        assign_per_class=True,
        dir_offset=-0.7854,
        anchor_generator=dict(
            type="AlignedAnchor3DRangeGenerator",
            ranges=[[-36.8, -15.2, 0, 36.8, 15.2, 0]] * 4,
            sizes=[[1.4, 1.1, 8.9], [10.6, 1.2, 7.1], [2.4, 1.3, 6.2], [1.5, 0.8, 1.6]],
            rotations=[0, 1.5708],
            reshape_out=False,
        ),
        bbox_coder=dict(type="DeltaXYZWLHRBBoxCoder"),
        loss_cls=dict(type="mmdet.FocalLoss", use_sigmoid=True),
        loss_bbox=dict(type="mmdet.SmoothL1Loss", beta=1 / 9, loss_weight=2.0),
        loss_dir=dict(type="mmdet.CrossEntropyLoss", loss_weight=0.2),
    ),
    train_cfg=dict(
        assigner=[
            dict(
                type="Max3DIoUAssigner",
                iou_calculator=dict(type="BboxOverlapsNearest3D"),
                pos_iou_thr=0.5,
                neg_iou_thr=0.35,
                min_pos_iou=0.1,
            )
        ]
        * 4,
        allowed_border=0,
        pos_weight=-1,
    ),
    # All classes share nms_pre, and one rod alone excites hundreds of anchors.
    test_cfg=dict(use_rotate_nms=True, nms_thr=0.01, score_thr=0.05, nms_pre=2000, max_num=50),
)
