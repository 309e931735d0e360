"""Playing games for a learner, and keeping its decisions."""
