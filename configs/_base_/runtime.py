custom_imports = dict(imports=["rail_det.plugin"])
default_scope = "mmdet3d"
runner_type = "RailRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(
        type="CheckpointHook", interval=1, max_keep_ckpts=1, save_best="rail/mAP@0.5", rule="greater"
    ),
    visualization=dict(type="ShowHook"),
    sanity=dict(type="SanityHook"),
)
visualizer = dict(type="PieceVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
custom_hooks = [dict(type="KeepCheckpointsHook"), dict(type="PictureHook"), dict(type="MapDetectionsHook")]
randomness = dict(seed=0)
