# The small environment: everything but simulating and training.
name: rail-det
channels:
  - conda-forge
dependencies:
  - python >=3.10,<3.13 # the versions that the project is run on
  - pip
  - setuptools >=64,<80 # 64 brings editable installs; 80 may lack pkg_resources, which mim imports
  - numpy >=1.25 # a fast ufunc.at
  - scipy
  - pandas >=2 # mixed time formats
  - python-pdal
  - libpdal-e57 # E57 scans
  - laspy >=2.5 # selective decompression
  - lazrs-python
  - shapely >=2.0 # vectorised geometry
  - pyproj >=3.5 # the operation that a transform used
  - pyogrio
  - sqlite >=3.40 # older builds bring their own library, which overwrites the one that GDAL needs
  - geopandas-base >=1.0 # reads and writes through pyogrio
  - onnxruntime
  - distributed
  - matplotlib-base
  - contourpy
  - pillow
  - threadpoolctl
  - filelock >=3.32 # a lock whose file was deleted is taken anew
  - jinja2
  - typer
  - rich
  - ezdxf
  - ifcopenshell >=0.8 # IFC 4.3
  - lark # ifcopenshell complains on every import without it
