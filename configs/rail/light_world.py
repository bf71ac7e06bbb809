# The shipped model: the default detector on what projects/default_model/make_dataset.py simulates.
_base_ = "./light.py"

model = dict(bfloat16=True)
train_dataloader = dict(dataset=dict(data_root="data/world", runs=[1]))
val_dataloader = dict(dataset=dict(data_root="data/world", runs=[2]))
test_dataloader = val_dataloader
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2))  # the second stage starts from epoch 15
train_cfg = dict(max_epochs=16, val_interval=2)
