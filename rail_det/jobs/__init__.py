"""Run tasks on all cores or on a cluster, and keep their results so that a stopped run goes on."""
