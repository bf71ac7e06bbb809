_base_ = "../_base_/cp_paper.py"

train_dataloader = dict(dataset=dict(runs=[2, 3]))
val_dataloader = dict(dataset=dict(runs=[4]))
test_dataloader = dict(dataset=dict(runs=[1]))
randomness = dict(seed=9)
