"""What stands in a clearance profile that is swept along the tracks."""
