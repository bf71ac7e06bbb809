"""What makes a register last: ids, decisions, and the changes against a reference."""
