"""The default detector in plain torch: networks, targets and losses. No mm package is needed."""
