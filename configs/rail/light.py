# The default detector, on a prepared survey.
_base_ = [
    "../_base_/models/light.py",
    "../_base_/datasets/rail_light.py",
    "../_base_/schedules/quick.py",
    "../_base_/runtime.py",
]
