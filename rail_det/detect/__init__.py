"""From a survey to a register: inference, merging and scheduling."""
