"""The largest inputs that cellnb accepts. Each is set well above real use."""

MAX_PLANE_PIXELS = 100_000_000  # one 2-D plane: 10,000 × 10,000
MAX_IMAGE_PIXELS = 2_000_000_000  # all that is decoded at once, or projected into one field
MAX_FIELDS = 100_000  # scenes × time points in a study
MAX_LABELS = 100_000  # cells in one mask or ROI set
MAX_ROWS = 20_000_000  # an outline table has a row per point
MAX_COLUMNS = 10_000
MAX_TABLE_VALUES = 200_000_000  # rows × columns
MAX_TABLE_BYTES = 4_000_000_000  # of text, after any decompression
MAX_WORKBOOK_BYTES = 500_000_000  # an xlsx file, unzipped
