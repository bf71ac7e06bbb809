model = dict(type="LightDetector", data_preprocessor=dict(type="Det3DDataPreprocessor"))
