# The dataset of `rail-det prepare`, split as permutation 00, for the pillar models.
# The names of the classes to learn, in the order of the model's heads. None is all of the dataset's.
classes = None
train_pipeline = [
    dict(type="LoadPiece"),
    dict(type="AugmentPiece", turn=0.02, shift=(1.0, 0.5), drop=0.2),
    dict(type="PillarPoints"),
    dict(type="PackPiece"),
]
test_pipeline = [dict(type="LoadPiece"), dict(type="PillarPoints"), dict(type="PackPiece")]
train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="RailDataset", data_root="data/rail", runs=[1, 2], pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="RailDataset", data_root="data/rail", runs=[3], passes=10, test_mode=True, pipeline=test_pipeline
    ),
)
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader["dataset"], runs=[4]))
val_evaluator = dict(type="RailMetric")
test_evaluator = dict(type="RailMetric")
