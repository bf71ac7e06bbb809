# The shipped model: the default detector on what projects/default_model/make_dataset.py simulates.
_base_ = "./light.py"

model = dict(bfloat16=True, start_from="tests/released/model.onnx")
train_dataloader = dict(dataset=dict(data_root="data/world", runs=[1]))
val_dataloader = dict(dataset=dict(data_root="data/world", runs=[2]))
test_dataloader = val_dataloader
optim_wrapper = dict(optimizer=dict(_delete_=True, type="Muon", lr=2e-3, weight_decay=0.05, bfloat16=True))
param_scheduler = [dict(_base_.param_scheduler[0], eta_max=2e-3, pct_start=0.03, final_div_factor=8)]
train_cfg = dict(max_epochs=14, val_interval=14)
