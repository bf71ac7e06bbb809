"""The stages of detection, in order, and the commands that write a register."""
