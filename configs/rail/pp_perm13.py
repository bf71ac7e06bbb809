_base_ = "../_base_/pp_paper.py"

train_dataloader = dict(dataset=dict(runs=[3, 1]))
val_dataloader = dict(dataset=dict(runs=[4]))
test_dataloader = dict(dataset=dict(runs=[2]))
randomness = dict(seed=13)
