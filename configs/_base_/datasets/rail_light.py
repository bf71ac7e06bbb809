# The same for the light model. It keeps the ground, and the order of the points means nothing to it,
# so one pass gives what ten would. Without a metainfo it learns every class of the catalogue.
_base_ = "./rail.py"

train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        metainfo=None,
        pipeline=[
            dict(type="LoadPiece"),
            dict(type="AugmentPiece", turn=0.05, shift=(8.0, 3.0), drop=0.7),
            dict(type="PackPiece"),
        ],
    ),
)
val_dataloader = dict(
    dataset=dict(metainfo=None, passes=1, pipeline=[dict(type="LoadPiece"), dict(type="PackPiece")])
)
test_dataloader = val_dataloader
