"""The overhead line: contact wires, and the limits that users set."""
