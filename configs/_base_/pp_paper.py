_base_ = ["./models/pointpillars.py", "./datasets/rail.py", "./schedules/paper.py", "./runtime.py"]
