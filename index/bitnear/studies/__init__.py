"""Studies of measures and bits: entropy, accuracy and the Bayes error."""
