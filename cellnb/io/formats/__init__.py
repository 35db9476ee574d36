"""One module per image format. Each gives `scenes` (the header) and `planes` (the pixels)."""
