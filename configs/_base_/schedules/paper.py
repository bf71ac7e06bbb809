optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [dict(type="MultiStepLR", milestones=[1500], gamma=0.1)]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=3000, val_interval=50)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
