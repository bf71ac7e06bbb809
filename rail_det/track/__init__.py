"""Where the line runs: trips from a log or from the points, and the routes that chainage is counted on."""
