# Added to runtime.yml for simulating, training and the checks. Pip packages go in without their
# dependencies, whose pins would undo conda's: what they import is listed here instead.
name: rail-det
channels:
  - conda-forge
dependencies:
  - python 3.10.* # with the next three, the one set that conda-forge's mmcv 2.1 is built for
  - numpy <2
  - pytorch 2.1.* # 2.6 and later refuse mmengine's checkpoints
  - mmcv ==2.1.0 # mmdet and mmdet3d reject 2.2
  - torchvision
  - mmengine ==0.10.7 # the version that the plug-in's hooks and loops are tested with
  - openmim ==0.3.7 # PyPI's build drags in old pins
  - onnx
  # imported by mmdet and mmdet3d
  - numba
  - pycocotools
  - terminaltables
  - tqdm
  - six
  - pyquaternion
  - cachetools
  - scikit-learn
  # checks and benchmarks
  - psutil
  - pytest
  - hypothesis
  - ruff
  - mypy
  - pip:
      - mmdet==3.3.0 # the last releases; mmdet3d 1.4 needs mmdet below 3.4
      - mmdet3d==1.4.0
      - nuscenes-devkit
      - lyft-dataset-sdk
      - opencv-python-headless<4.12 # 4.12 needs numpy 2
      - trimesh
      - embreex # the simulator's ray caster
      - import-linter
      - grimp
      - playwright
      - pyee
      - greenlet
