# What PointPillars and CenterPoint share: 736 × 304 pillars of 0.1 m and the SECOND backbone.
# A config that changes one of these must change each place that uses it; see the reduced configs.
point_cloud_range = [-36.8, -15.2, -3, 36.8, 15.2, 13]
voxel_size = [0.1, 0.1, 16]
pillars = dict(
    data_preprocessor=dict(
        type="Det3DDataPreprocessor",
        voxel=True,
        voxel_layer=dict(
            max_num_points=32,
            point_cloud_range=point_cloud_range,
            voxel_size=voxel_size,
            max_voxels=(40000, 60000),
        ),
    ),
    encoder=dict(
        type="PillarFeatureNet",
        in_channels=3,
        feat_channels=[64],
        voxel_size=voxel_size,
        point_cloud_range=point_cloud_range,
        legacy=False,
    ),
    scatter=dict(type="PointPillarsScatter", in_channels=64, output_shape=[304, 736]),
    backbone=dict(
        type="SECOND",
        in_channels=64,
        layer_nums=[3, 5, 5],
        layer_strides=[2, 2, 2],
        out_channels=[64, 128, 256],
    ),
    neck=dict(
        type="SECONDFPN", in_channels=[64, 128, 256], upsample_strides=[1, 2, 4], out_channels=[128, 128, 128]
    ),
)
