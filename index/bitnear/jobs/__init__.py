"""Jobs on all the rows at once: clusters and diverse picks."""
