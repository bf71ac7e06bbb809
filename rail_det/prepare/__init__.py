"""From a survey to pieces: the plan, the PDAL pipelines, and datasets."""
