"""What is stored of each shot, and the features and scores that follow from it."""
