_base_ = "../_base_/pp_paper.py"

train_dataloader = dict(dataset=dict(runs=[1, 4]))
val_dataloader = dict(dataset=dict(runs=[2]))
test_dataloader = dict(dataset=dict(runs=[3]))
randomness = dict(seed=4)
