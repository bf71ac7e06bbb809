# The whole environment, for simulating, training and the checks. It has the packages of runtime.yml in the older
# versions that mmcv needs. Pip packages go in without their dependencies, whose pins would undo conda's: what they
# import is listed here instead.
name: rail-det
channels:
  - conda-forge
dependencies:
  - python 3.10.* # with numpy 1 and pytorch 2.1, the one set that conda-forge's mmcv 2.1 is built for
  - pip
  - setuptools ==79.0.1
  - numpy ==1.26.4
  - scipy ==1.15.2
  - pandas ==2.3.3
  - python-pdal ==3.5.3
  - libpdal-core ==2.9.2
  - libpdal-e57 ==2.9.2
  - laspy ==2.7.0
  - lazrs-python ==0.8.1
  - shapely ==2.1.2
  - pyproj ==3.7.1
  - proj ==9.6.2
  - pyogrio ==0.11.1
  - libgdal-core ==3.11.4
  - sqlite ==3.53.4
  - geopandas-base ==1.1.4
  - onnxruntime ==1.24.2
  - distributed ==2026.8.0
  - matplotlib-base ==3.10.9
  - contourpy ==1.3.2
  - pillow ==12.3.0
  - threadpoolctl ==3.6.0
  - filelock ==3.32.5
  - charset-normalizer ==3.5.2
  - requests ==2.34.2
  - urllib3 ==2.5.0
  - pynmea2 ==1.19.0
  - pyquaternion ==0.9.9
  - jinja2 ==3.1.6
  - typer ==0.27.2
  - rich ==15.0.0
  - ezdxf ==1.4.2
  - ifcopenshell ==0.8.3.post1
  - lark ==1.3.1
  # training
  - pytorch ==2.1.2 # 2.6 and later refuse mmengine's checkpoints
  - mmcv ==2.1.0 # mmdet and mmdet3d reject 2.2
  - torchvision ==0.16.1
  - mmengine ==0.10.7
  - openmim ==0.3.7 # PyPI's build drags in old pins
  - onnx ==1.16.2
  - ml_dtypes ==0.5.1 # imported by onnxruntime's quantiser
  # imported by mmdet and mmdet3d
  - numba ==0.65.1
  - pycocotools ==2.0.11
  - terminaltables ==3.1.10
  - tqdm ==4.70.0
  - six ==1.17.0
  - cachetools ==7.1.4
  - scikit-learn ==1.7.2
  # checks and benchmarks
  - psutil ==7.2.2
  - pytest ==9.1.1
  - hypothesis ==6.152.9
  - ruff ==0.16.9
  - mypy ==1.20.0
  - biome ==2.4.10 # lints and formats the pages' scripts
  - pip:
      - pye57==0.4.19
      - mmdet==3.3.0 # the last releases; mmdet3d 1.4 needs mmdet below 3.4
      - mmdet3d==1.4.0
      - nuscenes-devkit==1.2.0
      - lyft-dataset-sdk==0.0.8
      - opencv-python-headless==4.11.0.86 # 4.12 needs numpy 2
      - trimesh==5.2.6
      - embreex==4.4.0.post1 # the simulator's ray caster
      - import-linter==2.15
      - grimp==3.18
      - playwright==1.64.1 # later ones ask Firefox for a command that it lacks
      - pyee==13.0.1
      - greenlet==3.5.6
