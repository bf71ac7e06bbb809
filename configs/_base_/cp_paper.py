_base_ = ["./models/centerpoint.py", "./datasets/rail.py", "./schedules/paper.py", "./runtime.py"]
