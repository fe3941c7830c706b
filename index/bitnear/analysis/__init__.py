"""What is computed on top of search: entropy, accuracy, Bayes error, clusters."""
