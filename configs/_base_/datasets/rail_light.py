# The same for the light model. It keeps the ground, and the order of the points means nothing to it,
# so one pass gives what ten would.
_base_ = "./rail.py"

train_pipeline = [
    dict(type="LoadPiece"),
    dict(type="AugmentPiece", turn=0.05, shift=(8.0, 3.0), drop=0.7),
    dict(type="PackPiece"),
]
test_pipeline = [dict(type="LoadPiece"), dict(type="PackPiece")]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(passes=1, pipeline=test_pipeline))
test_dataloader = val_dataloader
