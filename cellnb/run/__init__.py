"""Parameters, a notebook's outputs, the report, workflows and the command."""
