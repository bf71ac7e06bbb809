"""The default detector's inputs and outputs in NumPy, shared by training and by detection."""
