_base_ = "../_base_/cp_paper.py"

train_dataloader = dict(dataset=dict(runs=[1, 2]))
val_dataloader = dict(dataset=dict(runs=[3]))
test_dataloader = dict(dataset=dict(runs=[4]))
randomness = dict(seed=0)
