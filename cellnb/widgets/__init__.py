"""What a person works with inside a notebook: the outline editor and the labelling gallery."""
