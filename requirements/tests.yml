# Added to runtime.yml, to run the tests that need no torch in the versions that surveyors get.
name: rail-det
channels:
  - conda-forge
dependencies:
  - pytest ==9.1.1
  - hypothesis ==6.170.1
  - onnx ==1.21.0
  - pip:
      - embreex==4.4.0.post1
      - playwright==1.64.1
      - pyee==13.0.1
      - greenlet==3.5.6
