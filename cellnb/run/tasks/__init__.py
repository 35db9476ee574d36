"""What notebooks do per image or per comparison, and the files that they hand over."""
